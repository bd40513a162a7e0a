//! OpenAI's Responses API.

use governor_core::input::Role;
use serde_json::{Value, json};

use super::fields::{is_by_program, openai_role, openai_usage, string};
use crate::api::{Api, ApiFacts, Endpoint, Layout};
use crate::block::{Content, Element, ToolOutput};
use crate::json::{Json, Object, Unreadable};
use crate::reply::Reply;
use crate::usage::is_billed_search;

pub(super) struct Responses;

impl Api for Responses {
    fn facts(&self) -> ApiFacts {
        ApiFacts {
            name: "openai-responses",
            effort_path: &["reasoning", "effort"],
            text_type: Some("input_text"),
            ..ApiFacts::USUAL
        }
    }

    fn endpoint(&self, path: &str) -> Option<Endpoint> {
        match path.rsplit_once("/responses")?.1 {
            "" => Some(Endpoint::Generate),
            "/compact" | "/input_tokens" => Some(Endpoint::Auxiliary),
            _ => None,
        }
    }

    fn layout<'a>(&self, _path: &str, mut body: Object<'a>) -> Result<Layout<'a>, Unreadable> {
        let conversation =
            || body.string("conversation").or_else(|| body.get("conversation")?.object().ok()?.string("id"));
        Ok(Layout {
            stored_history: body.string("previous_response_id").or_else(conversation),
            is_fixed: !body.require("input")?.is_list(),
            model: body.string("model").unwrap_or_default(),
            max_output: body.number(&["max_output_tokens"]),
            tools: body.take_elements("tools")?,
            system: body.take_elements("instructions")?,
            messages: body.take_elements("input")?,
            settings: body,
        })
    }

    fn read_message(&self, json: &str) -> Result<Element, Unreadable> {
        if Json(json).is_string() {
            let mut prompt = Element::new(Role::User);
            prompt.push_text(None, Json(json).parse()?);
            return Ok(prompt);
        }
        let item = Json(json).object()?;
        let (kind, call) = (item.string("type").unwrap_or_else(|| "message".into()), item.string("call_id"));
        let (role, content) = match kind.as_str() {
            "message" => (openai_role(&item)?, None),
            "additional_tools" => (Role::System, None),
            "reasoning" => (
                Role::Assistant,
                Some(Content::Reasoning(item.string("encrypted_content").unwrap_or_default())),
            ),
            _ if kind.ends_with("_output") && call.is_some() => {
                let mut output = ToolOutput::read(call, item.get("output"), json)?;
                // It holds something other than text, such as the tools that a search has found.
                output.attachments += u32::from(item.get("output").is_none());
                (Role::User, Some(Content::Result(output)))
            }
            _ if kind.ends_with("_call") && call.is_some() => {
                let arguments = ["arguments", "input", "action"].iter().find_map(|name| item.get(name));
                let arguments =
                    arguments.map_or(String::new(), |json| json.parse().unwrap_or_else(|_| json.0.into()));
                (
                    Role::Assistant,
                    Some(Content::call_from_text(
                        call,
                        item.string("name").or(Some(kind.clone())),
                        arguments,
                        is_by_program(&item),
                    )),
                )
            }
            _ if kind.ends_with("_call") => (Role::Assistant, Some(Content::opaque(Json(json))?)),
            // Neither can be read here, so each stays in the context as an attachment would.
            "compaction" | "agent_message" => (Role::User, Some(Content::opaque(Json(json))?)),
            _ => (Role::System, Some(Content::opaque(Json(json))?)),
        };
        let mut element = Element::new(role);
        match content {
            Some(content) => element.push(None, content),
            None if kind == "message" => element.push_parts(item.get("content"), json, Content::opaque)?,
            None => element.push_tools(Json(json), None)?,
        }
        // The provider pairs reasoning with the id of the item that follows it, so that id goes with it.
        element.reasoning_members.extend(item.member_span("id", json).filter(|_| role == Role::Assistant));
        element.is_summary = kind == "compaction";
        element.is_checkpoint = kind == "item_reference";
        Ok(element)
    }

    fn read_reply(&self, documents: Vec<Value>) -> Reply {
        let (mut response, mut items, mut is_complete) = (json!({}), Vec::new(), false);
        for mut event in documents {
            match event["type"].as_str() {
                None if event["output"].is_array() => (response, is_complete) = (event, true),
                Some("response.output_item.done") => items.push(event["item"].take()),
                Some(kind) if event["response"].is_object() => {
                    is_complete =
                        matches!(kind, "response.completed" | "response.incomplete" | "response.failed");
                    response = event["response"].take();
                }
                _ => {}
            }
        }
        // A stream may give the items one by one only, or at its end only.
        if items.is_empty() {
            items = response["output"].as_array().cloned().unwrap_or_default();
        }
        let mut usage = openai_usage(&response["usage"], &response["service_tier"]);
        let is_search =
            |item: &&Value| is_billed_search(item["type"].as_str().unwrap_or_default(), &item["action"]);
        usage.iter_mut().for_each(|usage| usage.web_searches = items.iter().filter(is_search).count() as u32);
        Reply {
            id: string(&response["id"]),
            model: string(&response["model"]),
            usage,
            messages: items,
            is_complete,
            ..Reply::default()
        }
    }
}
