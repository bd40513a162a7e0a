//! Bedrock's Converse API.

use std::collections::BTreeMap;

use governor_core::Tokens;
use governor_core::input::{Role, Tier, Usage};
use serde_json::{Value, json};

use super::fields::{append, count, string};
use crate::api::{Api, ApiFacts, ArgumentPiece, CacheMarks, Endpoint, Layout};
use crate::block::{Call, Content, Element, ToolOutput};
use crate::cloud_path::CloudPath;
use crate::hosted::Hosted;
use crate::json::{Json, Object, Unreadable, parse_value, span_of};
use crate::reply::Reply;

/// The API is the same for every model, but the models take different requests.
#[derive(PartialEq, Eq)]
pub(super) enum Converse {
    ForClaude,
    /// Most of these reject a cache point, and some reject text beside a tool's result.
    ForOthers,
}

impl Api for Converse {
    fn facts(&self) -> ApiFacts {
        let is_claude = *self == Self::ForClaude;
        ApiFacts {
            name: if is_claude { "bedrock-converse-claude" } else { "bedrock-converse" },
            provider: "aws",
            names_model_in_reply: false,
            cache_marks: is_claude.then_some(CacheMarks::Blocks),
            effort_path: &["additionalModelRequestFields", "output_config", "effort"],
            allows_text_after_results: is_claude,
            text_type: None,
            ..ApiFacts::USUAL
        }
    }

    fn endpoint(&self, path: &str) -> Option<Endpoint> {
        let path = CloudPath::of_bedrock(path)
            .filter(|path| matches!(path.action, "/converse" | "/converse-stream"))?;
        (path.model().contains("claude") == (*self == Self::ForClaude)).then_some(Endpoint::Generate)
    }

    fn layout<'a>(&self, path: &str, mut body: Object<'a>) -> Result<Layout<'a>, Unreadable> {
        let mut tools = Vec::new();
        for configuration in body.take_elements("toolConfig")? {
            let mut configuration = configuration.object()?;
            tools = configuration.take_elements("tools")?;
            body.0.extend(configuration.0);
        }
        Ok(Layout {
            is_fixed: !body.require("messages")?.is_list(),
            model: CloudPath::of_bedrock(path).map(|path| path.model()).unwrap_or_default(),
            max_output: body
                .get("inferenceConfig")
                .and_then(|config| config.object().ok()?.number(&["maxTokens"])),
            system: body.take_elements("system")?,
            messages: body.take_elements("messages")?,
            stored_history: None,
            settings: body,
            tools,
        })
    }

    fn read_message(&self, json: &str) -> Result<Element, Unreadable> {
        let message = Json(json).object()?;
        let role = message.require("role")?.parse()?;
        let mut element = Element::new(role);
        element.push_parts(message.get("content"), json, |part| {
            let block = part.object()?;
            if let Some(reasoning) = block.get("reasoningContent") {
                return Ok(Content::Reasoning(reasoning.identity()?));
            }
            match (block.get("toolUse"), block.get("toolResult")) {
                (Some(call), _) => read_call(call),
                // The result of a tool that Bedrock has run is part of the reply.
                (_, Some(result)) if role == Role::Assistant => {
                    let answers = result.object()?.string("toolUseId");
                    Ok(Content::Hosted(
                        Hosted { answers, ..Hosted::read(result, "system_tool", &[])? }.into(),
                    ))
                }
                (_, Some(result)) => read_result(&result.object()?, json).map(Content::Result),
                _ => Content::opaque(part),
            }
        })?;
        Ok(element)
    }

    fn read_reply(&self, documents: Vec<Value>) -> Reply {
        let mut reply = Reply::default();
        let mut blocks = BTreeMap::<u64, Value>::new();
        for mut event in documents {
            if let Some(Value::Array(content)) = event.pointer_mut("/output/message/content").map(Value::take)
            {
                blocks.extend((0..).zip(content));
            }
            if let Some(start) = event.get("contentBlockStart") {
                blocks.insert(count(&start["contentBlockIndex"]), start["start"].clone());
            }
            if let Some(delta) = event.get("contentBlockDelta") {
                add_delta(blocks.entry(count(&delta["contentBlockIndex"])).or_default(), &delta["delta"]);
            }
            // A stream ends with this event, which comes after the one that gives the reason for its end.
            let summary = event.get("metadata").unwrap_or(&event);
            if summary["usage"].is_object() {
                reply.usage = Some(usage_of(summary));
                reply.model = string(&summary["trace"]["promptRouter"]["invokedModelId"]);
                reply.is_complete = true;
            }
        }
        let content: Vec<_> =
            blocks.into_values().filter(Value::is_object).map(with_parsed_arguments).collect();
        Reply { messages: vec![json!({"role": "assistant", "content": content})], ..reply }
    }

    fn piece_of_arguments<'a>(&self, event: &Object<'a>) -> Option<ArgumentPiece<'a>> {
        let event = event.get("contentBlockDelta")?.object().ok()?;
        let call = event.get("delta")?.object().ok()?.get("toolUse")?.object().ok()?;
        Some(ArgumentPiece { call: event.number(&["contentBlockIndex"]), text: call.get("input")? })
    }
}

fn read_call(json: Json<'_>) -> Result<Content, Unreadable> {
    let call = json.object()?;
    let id = call.string("toolUseId");
    let tool = call.string("name").unwrap_or_default();
    if call.string("type").is_some_and(|kind| kind == "server_tool_use") {
        return Ok(Content::Hosted(Hosted { awaits: id, ..Hosted::read(json, &tool, &["input"])? }.into()));
    }
    let input = call.get("input").map_or(Ok(json!({})), Json::value)?;
    Ok(Content::Call(Call { id, tool, input, has_stable_id: true, by_program: false }))
}

fn read_result(result: &Object<'_>, whole: &str) -> Result<ToolOutput, Unreadable> {
    let id = result.string("toolUseId");
    let mut output = match result.elements("content")?[..] {
        [only] if only.object()?.get("json").is_some() => {
            let text = only.object()?.get("json").expect("it is there").canonical_without(|_| false)?;
            let slot = span_of(only.0, whole);
            ToolOutput { id, text, slot, wrapper: Some("text"), ..ToolOutput::default() }
        }
        _ => ToolOutput::read(id, result.get("content"), whole)?,
    };
    output.is_error |= result.string("status").is_some_and(|status| status == "error");
    Ok(output)
}

fn add_delta(block: &mut Value, delta: &Value) {
    let reasoning = &delta["reasoningContent"];
    let pieces: [(&Value, &[&str]); 5] = [
        (&delta["text"], &["text"]),
        (&delta["toolUse"]["input"], &["toolUse", "input"]),
        (&reasoning["text"], &["reasoningContent", "reasoningText", "text"]),
        (&reasoning["signature"], &["reasoningContent", "reasoningText", "signature"]),
        (&reasoning["redactedContent"], &["reasoningContent", "redactedContent"]),
    ];
    for (piece, path) in pieces.into_iter().filter(|(piece, _)| piece.is_string()) {
        append(path.iter().fold(&mut *block, |value, name| member_of(value, name)), piece);
    }
}

/// A member of a value that becomes an object if it is none.
fn member_of<'a>(value: &'a mut Value, name: &str) -> &'a mut Value {
    if !value.is_object() {
        *value = json!({});
    }
    &mut value[name]
}

/// A stream gives a call's arguments as text.
fn with_parsed_arguments(mut block: Value) -> Value {
    if let Some(input) = block.pointer_mut("/toolUse/input")
        && let Some(text) = input.as_str()
    {
        *input = parse_value(text).unwrap_or_else(|| json!({}));
    }
    block
}

fn usage_of(summary: &Value) -> Usage {
    let counts = &summary["usage"];
    let [input, output, read, written] =
        ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"]
            .map(|name| count(&counts[name]));
    let writes = counts["cacheDetails"].as_array().into_iter().flatten();
    Usage {
        cache_write_1h: writes
            .filter(|write| write["ttl"] == "1h")
            .map(|write| Tokens(count(&write["inputTokens"])))
            .sum(),
        tier: summary["serviceTier"]["type"].as_str().map(Tier::named).unwrap_or_default(),
        ..Usage::new(input, output, read, written)
    }
}
