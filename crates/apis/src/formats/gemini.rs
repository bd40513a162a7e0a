//! Gemini's `generateContent`, also inside the envelope that a Google login uses.

use governor_core::input::{Role, Usage};
use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::string;
use crate::api::{Api, ApiFacts, Endpoint, Layout};
use crate::block::{Call, Content, Element, ToolOutput};
use crate::hosted::Hosted;
use crate::json::{Json, Object, Unreadable, span_of};
use crate::reply::Reply;
use crate::usage::{self, GeminiUsage};

/// The parts for tools that the provider runs: the member, the tool's name, and whether it is the call or the result.
const HOSTED: [(&str, &str, bool); 6] = [
    ("executableCode", "code_execution", true),
    ("executable_code", "code_execution", true),
    ("codeExecutionResult", "code_execution", false),
    ("code_execution_result", "code_execution", false),
    ("toolCall", "built_in_tool", true),
    ("toolResponse", "built_in_tool", false),
];

pub(super) struct Gemini;

impl Api for Gemini {
    fn facts(&self) -> ApiFacts {
        ApiFacts {
            name: "gemini",
            provider: "google",
            effort_path: &["generationConfig", "thinkingConfig", "thinkingLevel"],
            content: "parts",
            text_type: None,
            assistant: "model",
            ..ApiFacts::USUAL
        }
    }

    fn endpoint(&self, path: &str) -> Option<Endpoint> {
        match path.rsplit_once(':')?.1 {
            "generateContent" | "streamGenerateContent" => Some(Endpoint::Generate),
            "countTokens" => Some(Endpoint::Auxiliary),
            _ => None,
        }
    }

    fn error_body(&self, status: u16, message: &str) -> Value {
        let kind = if status < 500 { "INVALID_ARGUMENT" } else { "UNAVAILABLE" };
        json!({"error": {"code": status, "message": message, "status": kind}})
    }

    fn layout<'a>(&self, path: &str, outer: Object<'a>) -> Result<Layout<'a>, Unreadable> {
        let in_path = || Some(path.rsplit_once("/models/")?.1.split(':').next()?.to_owned());
        let model = in_path().or_else(|| outer.string("model")).unwrap_or_default();
        let inner = outer.get("request").or(outer.get("generateContentRequest"));
        let mut body = inner.map_or(Ok(outer), Json::object)?;
        let mut system = Vec::new();
        for instruction in
            [body.take_elements("systemInstruction")?, body.take_elements("system_instruction")?].concat()
        {
            system.extend(if instruction.is_string() {
                vec![instruction]
            } else {
                instruction.object()?.elements("parts")?
            });
        }
        Ok(Layout {
            is_fixed: !body.require("contents")?.is_list(),
            max_output: body
                .get("generationConfig")
                .and_then(|config| config.object().ok()?.number(&["maxOutputTokens"])),
            tools: body.take_elements("tools")?,
            messages: body.take_elements("contents")?,
            stored_history: None,
            settings: body,
            model,
            system,
        })
    }

    fn read_message(&self, json: &str) -> Result<Element, Unreadable> {
        let content = Json(json).object()?;
        let is_model = content.string("role").is_some_and(|role| role == "model");
        let mut element = Element::new(if is_model { Role::Assistant } else { Role::User });
        let is_list = content.get("parts").is_some_and(Json::is_list);
        for json_part in content.elements("parts")? {
            let part = json_part.object()?;
            let span = is_list.then(|| span_of(json_part.0, json));
            // The API takes each name in either spelling.
            let either = |camel, snake| part.get(camel).or(part.get(snake));
            for name in ["thoughtSignature", "thought_signature"] {
                element.reasoning_members.extend(part.member_span(name, json));
                element.reasoning_bytes += part.get(name).map_or(0, |signature| signature.0.len() as u64);
            }
            if let Some(call) = either("functionCall", "function_call") {
                let call = call.object()?;
                let input = call.get("args").map_or(Ok(json!({})), Json::value)?;
                let id = call.string("id");
                let tool = call.string("name").unwrap_or_default();
                // Older models give a call no id, and the host then makes one up.
                element.push(
                    span,
                    Content::Call(Call { id, tool, input, has_stable_id: false, by_program: false }),
                );
            } else if let Some(result) = either("functionResponse", "function_response") {
                element.push(span, Content::Result(read_result(&result.object()?, json)?));
            } else if let Some((member, tool, is_call)) =
                HOSTED.into_iter().find(|(name, ..)| part.get(name).is_some())
            {
                let arguments = if is_call { &[member][..] } else { &[] };
                element.push(span, Content::Hosted(Hosted::read(json_part, tool, arguments)?.into()));
            } else if part.0.iter().all(|(name, _)| name.0.contains("thought")) {
                element.push(span, Content::Reasoning(String::new()));
            } else if let Some(text) = part.string("text") {
                if part.get("thought").is_some_and(|flag| flag.0 == "true") {
                    element.push(span, Content::Reasoning(text))
                } else {
                    element.push_text(span, text)
                }
            } else {
                element.push(span, Content::opaque(json_part)?);
            }
        }
        Ok(element)
    }

    fn read_reply(&self, documents: Vec<Value>) -> Reply {
        let mut reply = Reply::default();
        let mut parts = Vec::new();
        let mut counts = Value::Null;
        let mut searches = 0;
        for document in &documents {
            let chunk = document.get("response").unwrap_or(document);
            reply.id = reply.id.or_else(|| string(&chunk["responseId"]));
            reply.model = reply.model.or_else(|| string(&chunk["modelVersion"]));
            usage::update(&mut counts, &chunk["usageMetadata"]);
            let candidate = &chunk["candidates"][0];
            searches = searches
                .max(candidate["groundingMetadata"]["webSearchQueries"].as_array().map_or(0, Vec::len));
            reply.is_complete |=
                candidate["finishReason"].is_string() || chunk["promptFeedback"]["blockReason"].is_string();
            parts.extend(candidate["content"]["parts"].as_array().into_iter().flatten());
        }
        reply.usage =
            GeminiUsage::deserialize(counts).ok().map(Usage::from).filter(|usage| usage.prompt().0 > 0);
        if let Some(usage) = &mut reply.usage {
            usage.web_searches = searches as u32;
        }
        Reply { messages: vec![json!({"role": "model", "parts": parts})], ..reply }
    }

    fn with_model(&self, path: &str, body: &str, model: &str) -> Option<(String, String)> {
        let (before, rest) = path.rsplit_once("/models/")?;
        Some((format!("{before}/models/{model}:{}", rest.split_once(':')?.1), body.to_owned()))
    }
}

/// A response is any object. Most have one field with the text, and that field is what gets replaced.
fn read_result(result: &Object<'_>, whole: &str) -> Result<ToolOutput, Unreadable> {
    let id = result.string("id");
    let response = result.require("response")?;
    let fields = response.object()?;
    let mut output = match &fields.0[..] {
        [(_, text)] if text.is_string() => ToolOutput::read(id, Some(*text), whole)?,
        _ => {
            let text = response.canonical_without(|_| false)?;
            let slot = span_of(response.0, whole);
            ToolOutput { id, text, slot, wrapper: Some("output"), ..ToolOutput::default() }
        }
    };
    output.tool = result.string("name");
    output.is_error |= fields.get("error").is_some();
    for part in result.elements("parts")? {
        output.attach(part);
    }
    Ok(output)
}
