//! Anthropic's Messages API, also inside Bedrock's InvokeModel and Vertex AI's `rawPredict`.

use std::collections::BTreeMap;

use governor_core::input::{SideRequest, Usage};
use serde_json::{Value, json};

use super::fields::{append, count, is_by_program, string};
use crate::api::{Api, ApiFacts, ArgumentPiece, CacheMarks, Endpoint, Layout};
use crate::block::{Call, Content, Element, ToolOutput};
use crate::cloud_path::{CloudPath, hides_model};
use crate::hosted::Hosted;
use crate::json::{Json, Object, Unreadable, parse_value};
use crate::reply::Reply;
use crate::usage::{self, ApiUsage};

/// The blocks with the result of a tool that the provider has run.
const HOSTED_RESULTS: [&str; 8] = [
    "advisor_tool_result",
    "bash_code_execution_tool_result",
    "code_execution_tool_result",
    "mcp_tool_result",
    "text_editor_code_execution_tool_result",
    "tool_search_tool_result",
    "web_fetch_tool_result",
    "web_search_tool_result",
];

pub(super) struct Messages;

impl Api for Messages {
    fn facts(&self) -> ApiFacts {
        ApiFacts {
            name: "anthropic-messages",
            provider: "anthropic",
            cache_marks: Some(CacheMarks::Members),
            effort_path: &["output_config", "effort"],
            places_system_messages_strictly: true,
            allows_text_after_results: true,
            ..ApiFacts::USUAL
        }
    }

    fn endpoint(&self, path: &str) -> Option<Endpoint> {
        if let Some(path) = CloudPath::of(path) {
            let model = path.model();
            return match path.action {
                ":rawPredict" if model == "count-tokens" => Some(Endpoint::Auxiliary),
                ":rawPredict" | ":streamRawPredict" => Some(Endpoint::Generate),
                // Each of Bedrock's other models has a body of its own.
                "/invoke" | "/invoke-with-response-stream"
                    if model.contains("claude") || hides_model(&model) =>
                {
                    Some(Endpoint::Generate)
                }
                _ => None,
            };
        }
        match path.rsplit_once("/messages")? {
            // OpenAI's assistants have messages too.
            (before, _) if before.contains("/threads/") => None,
            (_, "") => Some(Endpoint::Generate),
            (_, "/count_tokens") => Some(Endpoint::Auxiliary),
            _ => None,
        }
    }

    fn error_body(&self, status: u16, message: &str) -> Value {
        let kind = if status < 500 { "invalid_request_error" } else { "api_error" };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }

    fn layout<'a>(&self, path: &str, mut body: Object<'a>) -> Result<Layout<'a>, Unreadable> {
        let in_path = CloudPath::of(path).map(|path| path.model());
        if in_path.as_deref().is_some_and(hides_model) {
            body.require("anthropic_version")?;
        }
        Ok(Layout {
            is_fixed: !body.require("messages")?.is_list(),
            model: body.string("model").or(in_path).unwrap_or_default(),
            max_output: body.number(&["max_tokens"]),
            tools: body.take_elements("tools")?,
            system: body.take_elements("system")?,
            messages: body.take_elements("messages")?,
            // The provider then has the earlier messages.
            stored_history: body.get("thread").and_then(|thread| {
                let is_continued = thread.object().ok()?.string("type")? == "continue";
                is_continued.then(|| thread.0.to_owned())
            }),
            settings: body,
        })
    }

    fn read_message(&self, json: &str) -> Result<Element, Unreadable> {
        let message = Json(json).object()?;
        let mut element = Element::new(message.require("role")?.parse()?);
        let mut is_checkpoint = false;
        let mut must_stay = false;
        element.push_parts(message.get("content"), json, |part| {
            let block = part.object()?;
            Ok(match block.string("type").as_deref() {
                Some("thinking" | "redacted_thinking") => {
                    let parts =
                        ["thinking", "signature", "data"].map(|name| block.string(name).unwrap_or_default());
                    Content::Reasoning(parts.concat())
                }
                Some("tool_use") => Content::Call(Call {
                    id: block.string("id"),
                    tool: block.string("name").unwrap_or_default(),
                    input: block.get("input").map_or(Ok(Value::Null), Json::value)?,
                    has_stable_id: true,
                    by_program: is_by_program(&block),
                }),
                Some("tool_result") => {
                    let mut output =
                        ToolOutput::read(block.string("tool_use_id"), block.get("content"), json)?;
                    output.is_error |= block.get("is_error").is_some_and(|flag| flag.0 == "true");
                    Content::Result(output)
                }
                Some("server_tool_use" | "mcp_tool_use") => {
                    let tool: Vec<_> =
                        ["server_name", "name"].iter().filter_map(|name| block.string(name)).collect();
                    let call = Hosted::read(part, &tool.join("."), &["input"])?;
                    Content::Hosted(Hosted { awaits: block.string("id"), ..call }.into())
                }
                Some(kind) if HOSTED_RESULTS.contains(&kind) => {
                    // A deferred tool is loaded only while the reference to it is in the history.
                    must_stay |= kind == "tool_search_tool_result";
                    // Advice that is encrypted could not be recalled, nor had again.
                    must_stay |= kind == "advisor_tool_result" && part.0.contains("\"encrypted_content\"");
                    let result = Hosted::read(part, kind.trim_end_matches("_tool_result"), &[])?;
                    Content::Hosted(Hosted { answers: block.string("tool_use_id"), ..result }.into())
                }
                kind => {
                    is_checkpoint |= kind == Some("compaction");
                    Content::opaque(part)?
                }
            })
        })?;
        element.is_checkpoint = is_checkpoint;
        element.must_stay = must_stay;
        Ok(element)
    }

    fn piece_of_arguments<'a>(&self, event: &Object<'a>) -> Option<ArgumentPiece<'a>> {
        Some(ArgumentPiece {
            call: event.number(&["index"]),
            text: event.get("delta")?.object().ok()?.get("partial_json")?,
        })
    }

    fn read_reply(&self, documents: Vec<Value>) -> Reply {
        let mut message = json!({});
        let mut blocks = BTreeMap::<u64, Value>::new();
        let mut is_complete = false;
        for mut event in documents {
            let index = count(&event["index"]);
            match event["type"].as_str().unwrap_or_default() {
                "message" => {
                    message = event;
                    is_complete = true;
                }
                "message_start" if event["message"].is_object() => message = event["message"].take(),
                "content_block_start" if event["content_block"].is_object() => {
                    blocks.insert(index, event["content_block"].take());
                }
                "content_block_delta" => {
                    for name in ["text", "thinking", "signature", "partial_json"] {
                        let part = event["delta"].get(name).zip(blocks.get_mut(&index));
                        if let Some((part, block)) = part {
                            append(&mut block[name], part);
                        }
                    }
                    if let Some((citation, block)) =
                        event["delta"].get("citation").zip(blocks.get_mut(&index))
                    {
                        let mut citations = block["citations"].as_array().cloned().unwrap_or_default();
                        citations.push(citation.clone());
                        block["citations"] = citations.into();
                    }
                }
                "message_delta" => usage::update(&mut message["usage"], &event["usage"]),
                "message_stop" => is_complete = true,
                _ => {}
            }
        }
        for block in blocks.values_mut() {
            let streamed = block.as_object_mut().and_then(|members| members.remove("partial_json"));
            if let Some(input) = streamed.as_ref().and_then(Value::as_str).and_then(parse_value) {
                block["input"] = input;
            }
        }
        let content =
            if blocks.is_empty() { message["content"].take() } else { blocks.into_values().collect() };
        let (usage, extra_requests) = billed_parts(&message);
        Reply {
            id: string(&message["id"]),
            model: string(&message["model"]),
            messages: vec![json!({"role": "assistant", "content": content})],
            usage,
            extra_requests,
            is_complete,
            ..Reply::default()
        }
    }
}

/// The usage that gives the context's size, and the other iterations of the same request.
fn billed_parts(message: &Value) -> (Option<Usage>, Vec<SideRequest>) {
    let Some(usage) = ApiUsage::read(&message["usage"]) else { return Default::default() };
    let own = usage.last_own_iteration();
    let model = message["model"].as_str().unwrap_or_default();
    (Some(usage.of_reply(own)), usage.other_iterations(own, message["id"].as_str(), model))
}
