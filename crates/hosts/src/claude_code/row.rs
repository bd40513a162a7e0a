//! One line of a Claude Code transcript.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use crate::content::{Content, Time};
use crate::usage::ApiUsage;

/// `toolUseResult` and the messages inside progress rows are copies for the interface, and are not read.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Row<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Cow<'a, str>,
    pub subtype: Option<String>,
    pub uuid: Option<String>,
    pub parent_uuid: Option<String>,
    #[serde(borrow)]
    pub session_id: Cow<'a, str>,
    pub agent_id: Option<String>,
    pub is_sidechain: Option<bool>,
    pub forked_from: Option<Origin>,
    pub cwd: Option<String>,
    pub timestamp: Time,
    pub is_meta: Option<bool>,
    pub is_compact_summary: Option<bool>,
    pub message: Body,
    pub attachment: Value,
    pub data: Option<Progress>,
    pub compact_metadata: Value,
    pub microcompact_metadata: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Origin {
    pub session_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Progress {
    pub hook_event: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Body {
    pub id: Option<String>,
    pub model: Option<String>,
    pub content: Content,
    pub stop_reason: Option<String>,
    pub usage: Option<ApiUsage>,
}

impl Body {
    /// Whether the host wrote this reply itself, with no request.
    pub(super) fn is_synthetic(&self) -> bool {
        self.model.as_deref() == Some("<synthetic>")
    }
}

/// The text that an attachment adds to the context, without the host's wording around it.
pub(super) fn attached_text(attachment: &mut Value) -> String {
    let pointer = match attachment["type"].as_str().unwrap_or_default() {
        "file" => "/content/file/content",
        "nested_memory" => "/content/content",
        "edited_text_file" => "/snippet",
        "queued_command" => "/prompt",
        "skill_listing" | "hook_additional_context" => "/content",
        "deferred_tools_delta" | "agent_listing_delta" => "/addedLines",
        "mcp_instructions_delta" => "/addedBlocks",
        _ => return String::new(),
    };
    let content = attachment.pointer_mut(pointer).and_then(|text| Content::deserialize(text.take()).ok());
    content.unwrap_or_default().text
}

/// The strings of a JSON list.
pub(super) fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}
