//! One thing in a history. It never changes after its arrival.

use serde::{Deserialize, Serialize};

use crate::fact::{Call, HostedCall};
use crate::ids::ItemId;
use crate::json::is_default;
use crate::kinds::{ItemKind, NoteKind};
use crate::policy::ToolKind;
use crate::text::{Digest, TextRef};
use crate::units::{ItemNo, Tokens};

/// A message or a result as the host sent it, or a text that the governor has added.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    /// When it arrived.
    pub no: ItemNo,
    /// What it is.
    pub kind: ItemKind,
    /// The host's name for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: Option<ItemId>,
    /// Its original text, if it has any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<TextRef>,
    /// Its images, if they were recorded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: Option<Images>,
    /// For a note, what it is for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<NoteKind>,
    /// For a result, its call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Option<Origin>,
    /// For a reply, the size of its calls' arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub call_bytes: u64,
    /// For a reply, its calls. They are recorded only for a host that can condense.
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Vec<Call>,
    /// For a reply, the calls that the provider has run itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hosted_calls: Vec<HostedCall>,
    /// For a reply, the estimated size of its reasoning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reasoning: Tokens,
    /// For a reply, that the host or the usage figures show it to have reasoning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) has_reasoning: bool,
    /// For a reply, that it cannot be sent without its reasoning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) needs_reasoning: bool,
    /// How many requests came before it.
    pub(crate) turn: u64,
    /// It holds something that is not understood or could not be recalled, so it never leaves.
    #[serde(default, skip_serializing_if = "is_default")]
    pub must_stay: bool,
    /// For a message of the system, that it is only about the calls before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) transient: bool,
    /// The earlier items that it leaves or stays with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) paired_with: Vec<ItemId>,
    /// It was copied from another session.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) inherited: bool,
    /// For a result, the hash of the host's notes that follow its text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reminders: Option<Digest>,
    /// For a result, that it went to a program. The model has never seen it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) for_program: bool,
    /// For a result, that the agent asked for its text after that had been left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) was_refetched: bool,
    /// For a result, how often its text had left the context before it came again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) times_removed: u32,
}

/// The call that a result answers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    /// The tool's name.
    pub tool: String,
    /// What that tool does.
    pub kind: ToolKind,
    /// The arguments, as JSON.
    pub input: TextRef,
    /// The call failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
}

/// The images of one item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Images {
    /// How many there are.
    pub count: u32,
    /// Their data URLs, one to a line.
    pub data: TextRef,
}

impl Item {
    pub(super) fn new(no: ItemNo, turn: u64, kind: ItemKind, text: Option<TextRef>) -> Self {
        Self { no, kind, text, turn, ..Self::default() }
    }

    /// The item with this many attachments. Unless their `data` is recorded, it can never leave.
    pub(super) fn with_attachments(self, count: u32, data: Option<TextRef>) -> Self {
        let images = data.map(|data| Images { count, data });
        Self { must_stay: count > 0 && images.is_none(), images, ..self }
    }

    /// The size of its original text.
    pub fn text_bytes(&self) -> u64 {
        self.text.map_or(0, |text| text.bytes)
    }

    /// The size of its calls' arguments, and of what hosted calls have returned.
    pub fn all_call_bytes(&self) -> u64 {
        self.call_bytes
            + self.hosted_calls.iter().flat_map(HostedCall::texts).map(|text| text.bytes).sum::<u64>()
    }

    /// Whether it is a message of the system that no condensing takes away.
    pub fn is_lasting_system_text(&self) -> bool {
        self.kind == ItemKind::System && !self.transient
    }

    /// Whether the governor put it into the context.
    pub fn is_from_governor(&self) -> bool {
        matches!(self.kind, ItemKind::Note | ItemKind::Outline)
    }

    /// Whether this result gives the model what the `earlier` one did. A command's output may differ in its timings.
    pub(super) fn repeats(&self, earlier: &Self) -> bool {
        let (Some(call), Some(earlier_call)) = (&self.origin, &earlier.origin) else { return false };
        let is_same_call = call.tool == earlier_call.tool && call.input == earlier_call.input;
        let has_similar_size = self.text_bytes().abs_diff(earlier.text_bytes()) <= self.text_bytes() / 100;
        self.text == earlier.text || (is_same_call && has_similar_size)
    }
}
