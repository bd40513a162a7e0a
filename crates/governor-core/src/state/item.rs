//! One thing in a context.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::decision::{Reason, Rule};
use crate::fact::Call;
use crate::ids::ItemId;
use crate::input::Role;
use crate::json::is_default;
use crate::policy::ToolKind;
use crate::text::{Digest, TextRef};
use crate::units::{ItemNo, Tokens};

/// What an item is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    /// A message from the host.
    #[default]
    System,
    /// What a compaction left.
    Summary,
    /// A prompt.
    User,
    /// A reply.
    Assistant,
    /// A tool's result.
    Result,
    /// A note from the governor to the model.
    Note,
    /// What a condensing shows in place of the older items.
    Outline,
}

impl From<Role> for ItemKind {
    fn from(role: Role) -> Self {
        match role {
            Role::User => Self::User,
            Role::Assistant => Self::Assistant,
            Role::System => Self::System,
        }
    }
}

/// What a note of the governor's is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    /// It asks for a checkpoint.
    Checkpoint,
    /// It begins a new turn after the reasoning of an unfinished one has gone, and tells the model to go on.
    GoOn,
    /// It holds the project's instructions as they are now.
    Instructions,
    /// It holds the text with this hash, which the user wants kept.
    Kept(Digest),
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

/// One thing in the context.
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
    /// For a reply, the size of its calls' arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub call_bytes: u64,
    /// For a result, its call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Option<Origin>,
    /// For a note, what it is for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<NoteKind>,
    /// Its images, if they were recorded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: Option<Images>,
    /// For a result, that it went to a program. The model has never seen it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) for_program: bool,
    /// For a reply, its calls. They are recorded only for a host that can condense.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) calls: Vec<Call>,
    /// For a reply, the estimated size of its reasoning. For an outline, that of all the reasoning that has gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reasoning: Tokens,
    /// For a reply, that the host or the usage figures show it to have reasoning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) has_reasoning: bool,
    /// How many requests came before it.
    pub(crate) turn: u64,
    /// How it was shortened on arrival.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) cut: Option<Box<Cut>>,
    /// What its eviction left, and when.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) stub: Option<(TextRef, ItemNo)>,
    /// When an outline took its place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) condensed_at: Option<ItemNo>,
    /// For a reply, when a condensing removed its reasoning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) reasoning_removed_at: Option<ItemNo>,
    /// The host may have removed it, so no new marker may point to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) maybe_gone: bool,
    /// It must stay as it is, because its attachments could not be recalled or because the host failed to replace it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) pinned: bool,
    /// It was copied from another session.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) inherited: bool,
    /// The agent asked for this text after it had been left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) wanted: bool,
    /// How often its text had left the context before the agent got it again with this result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) times_left: u32,
    /// When a rewind or a compaction last brought it back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) restored: Option<ItemNo>,
}

/// The images of one item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Images {
    /// How many there are.
    pub count: u32,
    /// Their data URLs, one to a line.
    pub data: TextRef,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cut {
    pub rule: Rule,
    pub shown: TextRef,
    pub reason: Reason,
    pub sources: Vec<ItemNo>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Vec<ItemNo>,
}

impl Item {
    pub(super) fn new(no: ItemNo, turn: u64, kind: ItemKind, text: Option<TextRef>) -> Self {
        Self { no, kind, text, turn, ..Self::default() }
    }

    /// The item with this many attachments. Unless their `data` is recorded, it can never leave.
    pub(super) fn with_attachments(self, count: u32, data: Option<TextRef>) -> Self {
        let images = data.map(|data| Images { count, data });
        Self { pinned: count > 0 && images.is_none(), images, ..self }
    }

    /// Its text as the rules have left it.
    pub fn shown(&self) -> Option<TextRef> {
        self.stub.map(|(stub, _)| stub).or(self.cut.as_ref().map(|cut| cut.shown)).or(self.text)
    }

    /// The rule that last shortened it.
    pub fn shortened_by(&self) -> Option<Rule> {
        self.stub.map(|_| Rule::Evict).or(self.cut.as_ref().map(|cut| cut.rule))
    }

    /// Whether an outline stands in its place, so that the model no longer sees it.
    pub fn is_condensed(&self) -> bool {
        self.condensed_at.is_some()
    }

    /// Whether this is a reply from before a condensing, which the host must send without its reasoning.
    pub fn lost_reasoning(&self) -> bool {
        self.reasoning_removed_at.is_some()
    }

    /// The results whose calls must stay visible for its markers to be followed.
    pub(crate) fn relies_on(&self) -> impl Iterator<Item = ItemNo> {
        let cut = self.cut.as_ref().filter(|_| self.stub.is_none());
        cut.into_iter().flat_map(|cut| cut.sources.iter().chain(&cut.calls)).copied()
    }

    /// The items that its markers point to now.
    pub(crate) fn points_to(&self) -> &[ItemNo] {
        self.cut.as_ref().filter(|_| self.stub.is_none()).map_or(&[], |cut| &cut.sources)
    }

    /// Whether this result gives the model what the `earlier` one did. A command's output may differ in its timings.
    pub(super) fn repeats(&self, earlier: &Self) -> bool {
        let (Some((text, call)), Some((old_text, old_call))) =
            (self.text.zip(self.origin.as_ref()), earlier.text.zip(earlier.origin.as_ref()))
        else {
            return false;
        };
        let is_same_call = (&call.tool, call.input) == (&old_call.tool, old_call.input);
        text == old_text || (is_same_call && text.bytes.abs_diff(old_text.bytes) <= text.bytes / 100)
    }

    /// Whether it arrived with a pointer or an overlap marker.
    pub(crate) fn refers_back(&self) -> bool {
        self.cut.as_ref().is_some_and(|cut| matches!(cut.reason, Reason::Unchanged | Reason::AlreadyVisible))
    }

    /// The size of [`Item::shown`].
    pub fn shown_bytes(&self) -> u64 {
        self.shown().map_or(0, |text| text.bytes)
    }

    /// How much smaller than the original that is.
    pub fn hidden_bytes(&self) -> u64 {
        self.text.map_or(0, |text| text.bytes).saturating_sub(self.shown_bytes())
    }

    /// The size of its shown text and its calls' arguments.
    pub(crate) fn context_bytes(&self) -> u64 {
        self.shown_bytes() + self.call_bytes
    }

    /// Whether the governor put it into the context.
    pub(crate) fn is_from_governor(&self) -> bool {
        matches!(self.kind, ItemKind::Note | ItemKind::Outline)
    }

    /// The key of the host's order. A summary stands before what it kept, which may include an earlier summary.
    pub(super) fn position(&self) -> (Reverse<Option<ItemNo>>, ItemNo) {
        (Reverse((self.kind == ItemKind::Summary).then_some(self.no)), self.no)
    }

    pub(super) fn entered(&self) -> ItemNo {
        self.restored.unwrap_or(self.no)
    }

    /// Whether the governor has added it, or changed its text or its place, after `then`.
    pub(super) fn text_changed_since(&self, then: ItemNo) -> bool {
        // A note to go on only comes with another edit, or with the end of all edits.
        let is_own = self.cut.is_some() || (self.is_from_governor() && self.note != Some(NoteKind::GoOn));
        let evicted_at = self.stub.map(|(_, at)| at);
        is_own.then_some(self.no).max(evicted_at).is_some_and(|at| at > then)
    }

    /// Whether an eviction or a condensing has changed it since `then`.
    pub(super) fn edited_since(&self, then: ItemNo) -> bool {
        let edits = [self.stub.map(|(_, at)| at), self.condensed_at, self.reasoning_removed_at];
        edits.into_iter().flatten().any(|at| at > then)
    }

    pub(super) fn undo_edits_since(&mut self, then: ItemNo) {
        self.stub.take_if(|(_, at)| *at > then);
        self.condensed_at.take_if(|at| *at > then);
        self.reasoning_removed_at.take_if(|at| *at > then);
    }
}
