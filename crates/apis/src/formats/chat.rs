//! OpenAI's Chat Completions API, which many other providers and gateways speak too.

use std::collections::BTreeMap;

use governor_core::input::Role;
use serde_json::{Value, json};

use super::fields::{append, count, openai_role, openai_usage, string};
use crate::api::{Api, ApiFacts, ArgumentPiece, Endpoint, Layout};
use crate::block::{Content, Element, ToolOutput};
use crate::hosted::extras;
use crate::json::{Json, Object, Unreadable};
use crate::reply::Reply;
use crate::usage;
use governor_core::input::Seller;

/// Gateways put signed reasoning into these fields of a reply.
const SIGNED_REASONING: [&str; 2] = ["reasoning_details", "thinking_blocks"];
/// This reasoning is plain text. It stays, because some providers refuse a call without it.
const PLAIN_REASONING: [&str; 2] = ["reasoning_content", "reasoning"];

/// The other members of a reply that are read here, or that hold only a signature or a setting.
const KNOWN_MEMBERS: &[&str] = &[
    "content",
    "tool_calls",
    "function_call",
    "id",
    "role",
    "cache_control",
    "extra_content",
    "thought_signature",
];

pub(super) struct ChatCompletions;

impl Api for ChatCompletions {
    fn facts(&self) -> ApiFacts {
        ApiFacts {
            name: "openai-chat",
            effort_path: &["reasoning_effort"],
            prefers_strings: true,
            needs_reply_after_results: true,
            ..ApiFacts::USUAL
        }
    }

    fn endpoint(&self, path: &str) -> Option<Endpoint> {
        path.ends_with("/chat/completions").then_some(Endpoint::Generate)
    }

    fn layout<'a>(&self, _path: &str, mut body: Object<'a>) -> Result<Layout<'a>, Unreadable> {
        Ok(Layout {
            is_fixed: !body.require("messages")?.is_list(),
            model: body.string("model").unwrap_or_default(),
            max_output: body.number(&["max_completion_tokens", "max_tokens"]),
            tools: [body.take_elements("tools")?, body.take_elements("functions")?].concat(),
            messages: body.take_elements("messages")?,
            settings: body,
            ..Layout::default()
        })
    }

    fn read_message(&self, json: &str) -> Result<Element, Unreadable> {
        let message = Json(json).object()?;
        let mut element = Element::new(openai_role(&message)?);
        if matches!(message.string("role").as_deref(), Some("tool" | "function")) {
            let mut output = ToolOutput::read(message.string("tool_call_id"), message.get("content"), json)?;
            output.tool = message.string("name");
            element.push(None, Content::Result(output));
            return Ok(element);
        }
        element.push_parts(message.get("content"), json, |part| {
            // Mistral gives its reasoning as a part of the content.
            let is_reasoning = part.object()?.string("type").is_some_and(|kind| kind == "thinking");
            if is_reasoning { Ok(Content::Reasoning(part.0.to_owned())) } else { Content::opaque(part) }
        })?;
        if element.role != Role::System {
            let others = extras(&message, &[KNOWN_MEMBERS, &SIGNED_REASONING, &PLAIN_REASONING].concat())?;
            // Beside who wrote it, a prompt may hold images in a member that only its server knows.
            element.must_stay =
                element.role == Role::User && others.iter().any(|member| member.tool != "name");
            element.extras.extend(others);
        }
        for call in [message.elements("tool_calls")?, message.elements("function_call")?].concat() {
            let fields = call.object()?;
            let function = fields.get("function").or(fields.get("custom")).unwrap_or(call).object()?;
            element.must_stay |= function.get("name").is_none();
            let arguments =
                function.string("arguments").or_else(|| function.string("input")).unwrap_or_default();
            element.push(
                None,
                Content::call_from_text(fields.string("id"), function.string("name"), arguments, false),
            );
        }
        element
            .reasoning_members
            .extend(SIGNED_REASONING.iter().filter_map(|name| message.member_span(name, json)));
        let reasoning = SIGNED_REASONING.iter().chain(&PLAIN_REASONING).find_map(|name| message.get(name));
        element.reasoning_bytes = reasoning.map_or(0, |reasoning| reasoning.0.len() as u64);
        Ok(element)
    }

    fn piece_of_arguments<'a>(&self, event: &Object<'a>) -> Option<ArgumentPiece<'a>> {
        let choice = event.elements("choices").ok()?.first()?.object().ok()?;
        // A chunk with several calls has the whole of each.
        let [call] = choice.get("delta")?.object().ok()?.elements("tool_calls").ok()?[..] else {
            return None;
        };
        let call = call.object().ok()?;
        Some(ArgumentPiece {
            call: call.number(&["index"]),
            text: call.get("function")?.object().ok()?.get("arguments")?,
        })
    }

    fn read_reply(&self, documents: Vec<Value>) -> Reply {
        let mut reply = Reply::default();
        let mut message = json!({"role": "assistant"});
        let mut calls = BTreeMap::<u64, Value>::new();
        let mut counts = Value::Null;
        let mut tier = Value::Null;
        let is_from_groq = documents.iter().any(|chunk| chunk.get("x_groq").is_some());
        for chunk in documents {
            reply.id = reply.id.or_else(|| string(&chunk["id"]));
            reply.model = reply.model.or_else(|| string(&chunk["model"]));
            usage::update(&mut counts, &chunk["x_groq"]["usage"]);
            usage::update(&mut counts, &chunk["usage"]);
            tier = chunk.get("service_tier").filter(|tier| tier.is_string()).cloned().unwrap_or(tier);

            let choices = chunk["choices"].as_array().into_iter().flatten();
            let Some(choice) = choices.into_iter().find(|choice| count(&choice["index"]) == 0) else {
                continue;
            };
            if choice["message"].is_object() {
                message = choice["message"].clone();
                reply.is_complete = true;
                continue;
            }
            reply.is_complete |= choice["finish_reason"].is_string();
            for name in PLAIN_REASONING.iter().chain(&["content"]) {
                append(&mut message[name], &choice["delta"][name]);
            }
            for part in choice["delta"]["tool_calls"].as_array().into_iter().flatten() {
                let call = calls
                    .entry(count(&part["index"]))
                    .or_insert_with(|| json!({"id": part["id"], "function": {}}));
                for name in ["name", "arguments"] {
                    append(&mut call["function"][name], &part["function"][name]);
                }
            }
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.into_values().collect();
        }
        let reply = Reply { messages: vec![message], usage: openai_usage(&counts, &tier), ..reply };
        if is_from_groq { reply.sold_by(Seller::Groq) } else { reply }
    }
}
