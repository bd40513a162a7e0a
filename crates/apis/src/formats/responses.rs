//! OpenAI's Responses API.

use governor_core::input::Role;
use serde_json::{Value, json};

use super::fields::{is_by_program, openai_role, openai_usage, string};
use crate::api::{Api, ApiFacts, ArgumentPiece, Endpoint, Layout};
use crate::block::{Content, Element, ToolOutput};
use crate::hosted::{self, Hosted};
use crate::json::{Json, Object, Unreadable};
use crate::reply::Reply;
use crate::usage::{image_generation, is_billed_search};

/// The calls that the host runs. Each one's result is an item of the same kind with `_output` at its end.
const HOST_CALLS: [&str; 7] = [
    "apply_patch_call",
    "computer_call",
    "custom_tool_call",
    "function_call",
    "local_shell_call",
    "shell_call",
    "tool_search_call",
];
/// The calls that the provider runs.
const HOSTED_CALLS: [&str; 6] = [
    "code_interpreter_call",
    "file_search_call",
    "image_generation_call",
    "mcp_approval_request",
    "mcp_call",
    "web_search_call",
];
/// The members in which a call of any kind has its arguments.
const ARGUMENTS: [&str; 7] =
    ["arguments", "input", "action", "operation", "queries", "code", "revised_prompt"];
/// The items that are valid without their id.
const WITH_OPTIONAL_ID: [&str; 7] = [
    "apply_patch_call",
    "custom_tool_call",
    "function_call",
    "message",
    "reasoning",
    "shell_call",
    "web_search_call",
];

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
        let kind = item.string("type").unwrap_or_else(|| "message".into());
        let mut element = read_item(&kind, &item, json)?;
        // The provider pairs reasoning with the id of the item that follows it, so that id goes with it.
        if element.role == Role::Assistant {
            element.reasoning_members.extend(item.member_span("id", json));
        }
        element.needs_reasoning = item.get("id").is_some() && !WITH_OPTIONAL_ID.contains(&kind.as_str());
        element.is_setting = kind == "configuration_update";
        element.is_summary = kind == "compaction";
        element.is_checkpoint = kind == "item_reference";
        Ok(element)
    }

    fn with_context_size(&self, event: &str, size: governor_core::Tokens) -> Option<String> {
        if Json(event).object().ok()?.string("type")? != "response.completed" {
            return None;
        }
        crate::json::with_member(event, &["response", "usage", "total_tokens"], &size.0.to_string())
    }

    fn piece_of_arguments<'a>(&self, event: &Object<'a>) -> Option<ArgumentPiece<'a>> {
        event.string("type").filter(|kind| kind.contains("_call_") && kind.ends_with(".delta"))?;
        Some(ArgumentPiece { call: event.number(&["output_index"]), text: event.get("delta")? })
    }

    fn read_reply(&self, documents: Vec<Value>) -> Reply {
        let mut response = json!({});
        let mut items = Vec::new();
        let mut is_complete = false;
        for mut event in documents {
            match event["type"].as_str() {
                None if event["output"].is_array() => {
                    response = event;
                    is_complete = true;
                }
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
        for usage in usage.iter_mut() {
            usage.web_searches = items.iter().filter(is_search).count() as u32;
        }
        Reply {
            id: string(&response["id"]),
            model: string(&response["model"]),
            usage,
            extra_requests: Vec::from_iter(image_generation(&response, &items)),
            messages: items,
            is_complete,
            ..Reply::default()
        }
    }
}

fn read_item(kind: &str, item: &Object<'_>, json: &str) -> Result<Element, Unreadable> {
    let call = item.string("call_id");
    let single = |role, content| {
        let mut element = Element::new(role);
        element.push(None, content);
        element
    };
    Ok(match kind {
        "message" => {
            let mut element = Element::new(openai_role(item)?);
            element.push_parts(item.get("content"), json, Content::opaque)?;
            element
        }
        "additional_tools" => {
            let mut element = Element::new(Role::System);
            element.push_tools(Json(json), None)?;
            element
        }
        "reasoning" => {
            single(Role::Assistant, Content::Reasoning(item.string("encrypted_content").unwrap_or_default()))
        }
        _ if kind.ends_with("_output") && call.is_some() => {
            let mut output = ToolOutput::read(call, item.get("output"), json)?;
            // It holds something other than text, such as the tools that a search has found.
            let is_known = HOST_CALLS.contains(&kind.trim_end_matches("_output"));
            output.attachments += u32::from(item.get("output").is_none() || !is_known);
            single(Role::User, Content::Result(output))
        }
        _ if HOSTED_CALLS.contains(&kind) => {
            let element =
                single(Role::Assistant, Content::Hosted(read_hosted_call(kind, item, json)?.into()));
            Element { references: hosted::references(item), ..element }
        }
        _ if kind.ends_with("_call") && call.is_some() => {
            let arguments = ARGUMENTS.iter().find_map(|name| item.get(name));
            let text = arguments.map_or(String::new(), |json| json.parse().unwrap_or_else(|_| json.0.into()));
            let tool = item.string("name").unwrap_or(kind.to_owned());
            let element =
                single(Role::Assistant, Content::call_from_text(call, Some(tool), text, is_by_program(item)));
            Element { must_stay: arguments.is_none() || !HOST_CALLS.contains(&kind), ..element }
        }
        // Neither can be read here, so each stays in the context as an attachment would.
        "compaction" | "agent_message" => single(Role::User, Content::opaque(Json(json))?),
        // These set how the provider works, and are never removed.
        "configuration_update" | "compaction_trigger" | "item_reference" => {
            single(Role::System, Content::opaque(Json(json))?)
        }
        _ => {
            let role = if kind.ends_with("_call") { Role::Assistant } else { Role::System };
            Element {
                must_stay: true,
                references: hosted::references(item),
                ..single(role, Content::opaque(Json(json))?)
            }
        }
    })
}

fn read_hosted_call(kind: &str, item: &Object<'_>, json: &str) -> Result<Hosted, Unreadable> {
    let tool = item.string("name").unwrap_or(kind.trim_end_matches("_call").to_owned());
    let mut hosted = Hosted::read(Json(json), &tool, &ARGUMENTS)?;
    if let Some(data) = item.string("result")
        && kind == "image_generation_call"
    {
        let format = item.string("output_format").unwrap_or("png".into());
        hosted.image = Some(format!("data:image/{format};base64,{data}"));
        hosted.call.output = None;
    }
    Ok(hosted)
}
