//! One line of a Claude Code transcript.

use std::collections::BTreeMap;

use governor_core::input::{Message, Role, SideRequest, Usage};
use governor_core::{ItemId, Timestamp, Tokens};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::transcript::content::{Content, Time};
use governor_apis::usage::{ApiUsage, Count};

/// `toolUseResult` is a copy for the interface, and is not read.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Row {
    #[serde(rename = "type")]
    pub kind: String,
    pub subtype: Option<String>,
    pub uuid: Option<String>,
    #[serde(deserialize_with = "governor_core::present")]
    pub parent_uuid: Option<Option<String>>,
    pub session_id: String,
    pub request_id: Option<String>,
    pub agent_id: Option<String>,
    pub is_sidechain: Option<bool>,
    pub forked_from: Option<Origin>,
    pub cwd: Option<String>,
    pub git_branch: Option<String>,
    pub timestamp: Time,
    is_meta: Option<bool>,
    pub is_compact_summary: Option<bool>,
    pub message: Body,
    attachment: Value,
    pub data: Option<Progress>,
    pub compact_metadata: Value,
    microcompact_metadata: Value,
    pub custom_title: Option<String>,
    pub ai_title: Option<String>,
    /// In a `fork-context-ref`, the last row of the parent that the sub-agent inherits.
    pub parent_last_uuid: Option<String>,
    /// In a `cost-state`, the session's usage so far.
    pub model_usage: BTreeMap<String, ModelTotal>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ModelTotal {
    input_tokens: Count,
    output_tokens: Count,
    cache_read_input_tokens: Count,
    cache_creation_input_tokens: Count,
}

impl ModelTotal {
    pub(super) fn usage(&self) -> Usage {
        let read = self.cache_read_input_tokens;
        let written = self.cache_creation_input_tokens;
        Usage::new(self.input_tokens.0, self.output_tokens.0, read.0, written.0)
    }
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
    /// For a sub-agent's progress, a copy of its latest row. Other kinds of progress have text here.
    message: Option<Box<RawValue>>,
}

/// What tells the rows of one reply from those of the next.
#[derive(Clone)]
pub(super) struct ReplyMark {
    message_id: Option<String>,
    request_id: Option<String>,
    /// Zero if the row does not say, or if it adds up several iterations.
    prompt: Tokens,
}

impl ReplyMark {
    /// Whether `later` is another row of the same reply. Some gateways give every reply the same message id.
    pub(super) fn is_continued_by(&self, later: &Self) -> bool {
        let is_same_request = match (&self.request_id, &later.request_id) {
            (Some(one), Some(other)) => one == other,
            _ => self.prompt == later.prompt || self.prompt.min(later.prompt) == Tokens(0),
        };
        self.message_id.is_some() && self.message_id == later.message_id && is_same_request
    }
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

    pub(super) fn reply_mark(&self) -> ReplyMark {
        let usage = self.message.usage.as_ref().filter(|usage| usage.iterations().is_empty());
        ReplyMark {
            message_id: self.message.id.clone(),
            request_id: self.request_id.clone(),
            prompt: usage.map(|usage| usage.total().prompt()).unwrap_or_default(),
        }
    }

    /// The request of a sub-agent that this progress row shows. The sub-agent's own file may be gone.
    pub(super) fn sub_agent_request(&self) -> Option<SideRequest> {
        let copy: Self = serde_json::from_str(self.data.as_ref()?.message.as_ref()?.get()).ok()?;
        if !copy.is_reply() {
            return None;
        }
        let usage = copy.message.usage.as_ref()?.total();
        Some(SideRequest {
            model: copy.message.model?,
            usage,
            response_id: Some(copy.message.id?),
            late: false,
        })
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
        if !is_typed || !self.message.content.results.is_empty() {
            return None;
        }
        self.parent_uuid.as_ref().map(Option::as_deref)
    }

    /// The results that the host cleared here.
    pub(super) fn cleared(&self) -> Vec<ItemId> {
        strings(&self.microcompact_metadata["compactedToolIds"]).map(ItemId::from).collect()
    }

    /// Any row but a reply as a message, if it has text.
    pub(super) fn into_message(mut self) -> Option<Message> {
        let (role, content) = match &*self.kind {
            "user" if self.is_meta == Some(true) => (Role::System, self.message.content),
            "user" => (Role::User, self.message.content),
            "assistant" => (Role::Assistant, self.message.content),
            // The user typed this while the agent was working.
            "attachment" if self.attachment["commandMode"] == "prompt" => {
                (Role::User, attached_text(&mut self.attachment)?)
            }
            "attachment" => (Role::System, attached_text(&mut self.attachment)?),
            _ => return None,
        };
        (!content.text.is_empty()).then(|| content.into_message(role))
    }
}

/// What a later row adds to the usage of a reply whose earlier rows have `counted` output tokens.
pub(super) fn further_usage(usage: Usage, counted: Tokens) -> Option<Usage> {
    (usage.output > counted).then(|| Usage::new(0, (usage.output - counted).0, 0, 0))
}

/// The text that an attachment adds to the context, without the host's wording around it.
fn attached_text(attachment: &mut Value) -> Option<Content> {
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
    Content::deserialize(attachment.pointer_mut(pointer)?.take()).ok()
}

/// The strings of a JSON list.
pub(super) fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}
