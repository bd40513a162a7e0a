//! One line of a Claude Code transcript.

use governor_core::input::{Role, Usage};
use governor_core::{ItemId, Timestamp, Tokens};
use serde::Deserialize;
use serde_json::Value;

use crate::content::{Content, Time, present};
use crate::usage::ApiUsage;

/// `toolUseResult` and the messages inside progress rows are copies for the interface, and are not read.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Row {
    #[serde(rename = "type")]
    pub kind: String,
    pub subtype: Option<String>,
    pub uuid: Option<String>,
    #[serde(deserialize_with = "present")]
    pub parent_uuid: Option<Option<String>>,
    pub session_id: String,
    pub agent_id: Option<String>,
    pub is_sidechain: Option<bool>,
    pub forked_from: Option<Origin>,
    pub cwd: Option<String>,
    pub timestamp: Time,
    is_meta: Option<bool>,
    pub is_compact_summary: Option<bool>,
    pub message: Body,
    attachment: Value,
    pub data: Option<Progress>,
    pub compact_metadata: Value,
    microcompact_metadata: Value,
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

impl Row {
    /// Whether it is part of a model's reply. The host writes some assistant rows itself.
    pub(super) fn is_reply(&self) -> bool {
        self.kind == "assistant" && self.message.model.as_deref() != Some("<synthetic>")
    }

    /// Whether it was copied from another session. `--fork-session` leaves no mark on a copy but its old time.
    pub(super) fn is_inherited(&self, started: Option<Timestamp>) -> bool {
        self.forked_from.is_some() || self.timestamp.0.zip(started).is_some_and(|(at, started)| at < started)
    }

    pub(super) fn is_summary(&self) -> bool {
        self.is_compact_summary == Some(true)
    }

    pub(super) fn is_compaction(&self) -> bool {
        self.subtype.as_deref() == Some("compact_boundary")
    }

    /// If it is a prompt with a place in the chain, its parent.
    pub(super) fn prompt_parent(&self) -> Option<Option<&str>> {
        let is_typed = self.kind == "user" && self.is_meta != Some(true) && !self.is_summary();
        self.parent_uuid
            .as_ref()
            .filter(|_| is_typed && self.message.content.results.is_empty())
            .map(Option::as_deref)
    }

    /// The results that the host cleared here.
    pub(super) fn cleared(&self) -> Vec<ItemId> {
        strings(&self.microcompact_metadata["compactedToolIds"]).map(ItemId::from).collect()
    }

    /// The text of any row but a reply, and who says it.
    pub(super) fn into_words(mut self) -> Option<(Role, String)> {
        let (role, text) = match &*self.kind {
            "user" if self.is_meta == Some(true) => (Role::System, self.message.content.text),
            "user" => (Role::User, self.message.content.text),
            "assistant" => (Role::Assistant, self.message.content.text),
            "attachment" => (Role::System, attached_text(&mut self.attachment)?),
            _ => return None,
        };
        (!text.is_empty()).then_some((role, text))
    }
}

/// What a later row of a reply adds to its usage, of which this much output is counted.
pub(super) fn further_usage(usage: Usage, counted: Tokens) -> Option<Usage> {
    (usage.output > counted).then(|| Usage::new(0, (usage.output - counted).0, 0, 0))
}

/// The text that an attachment adds to the context, without the host's wording around it.
fn attached_text(attachment: &mut Value) -> Option<String> {
    let pointer = match attachment["type"].as_str()? {
        "file" => "/content/file/content",
        "nested_memory" => "/content/content",
        "edited_text_file" => "/snippet",
        "queued_command" => "/prompt",
        "skill_listing" | "hook_additional_context" => "/content",
        "deferred_tools_delta" | "agent_listing_delta" => "/addedLines",
        "mcp_instructions_delta" => "/addedBlocks",
        _ => return None,
    };
    Some(Content::deserialize(attachment.pointer_mut(pointer)?.take()).ok()?.text)
}

/// The strings of a JSON list.
pub(super) fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}
