//! Inputs as the journal keeps them: complete with every outside answer, and free of source text.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::budget::{CommandBudget, LimitKind, Spending};
use crate::decision::{Reason, Rule};
use crate::edit::Edit;
use crate::ids::{ItemId, SessionId};
#[cfg(doc)]
use crate::input::{self, Input};
use crate::input::{
    Ability, Dropped, EffectsFailed, Layout, Mode, Rejected, Request, Rewind, Role, SideRequest,
    StopPointing, Usage,
};
use crate::json::is_default;
use crate::kinds::{ItemKind, NoteKind};
use crate::policy::Policy;
use crate::text::{Digest, TextRef};
use crate::units::ItemNo;
use crate::{Decimal, Tokens};

/// A recorded input.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// See [`Input::Start`].
    Start(Box<Setup>),
    /// See [`Input::Message`].
    Message(Message),
    /// See [`Input::ToolResult`].
    ToolResult(ToolResult),
    /// See [`Input::Request`].
    Request(Request),
    /// See [`Input::Meter`].
    Meter(Request),
    /// See [`Input::Compacted`].
    Compacted(Compacted),
    /// See [`Input::Dropped`].
    Dropped(Dropped),
    /// See [`Input::Rewind`].
    Rewind(Rewind),
    /// See [`Input::EffectsFailed`].
    EffectsFailed(EffectsFailed),
    /// See [`Input::SideRequest`].
    SideRequest(SideRequest),
    /// See [`Input::StopPointing`].
    StopPointing(StopPointing),
    /// See [`Input::Rejected`].
    Rejected(Rejected),
    /// The session is a fork, and takes over the edits of the history that it copied.
    Inherited(Box<InheritedEdits>),
    /// The project's instructions have changed, and the governor adds them to the context as a note.
    InstructionsNote {
        /// The note.
        text: TextRef,
    },
    /// The request had gone out before the governor had decided about it, so the edits after this fact never applied.
    TooLate {
        /// The last fact before that request.
        since: ItemNo,
    },
    /// The texts of some edits have been erased, so those edits cannot be shown any more.
    EditsErased {
        /// Their hashes.
        texts: Vec<Digest>,
    },
    /// The replies so far may have been written under edits that the journal does not have.
    OtherView {},
    /// The user no longer needs this text to be kept.
    KeepUndone {
        /// Its hash.
        text: Digest,
    },
    /// The user wants this text in the context from now on.
    Keep {
        /// The text.
        text: TextRef,
    },
    /// The user wants the model to read this text from the next request on.
    Hint {
        /// The text.
        text: TextRef,
    },
    /// A host asks whether it may make a request, after this much has been spent.
    Spending(Spending),
    /// The session was started or resumed with `--max-usd`.
    BudgetSet(CommandBudget),
    /// The user gives the session another budget.
    RaiseAsked {
        /// The most that it may spend in all.
        usd: Decimal,
        /// The limit at which it has just been stopped, if it has.
        #[serde(default, skip_serializing_if = "is_default")]
        stopped_at: Option<LimitKind>,
        /// The start of the local day.
        day: crate::Timestamp,
    },
    /// The user has switched the governor off or on for this session.
    Switched {
        /// Which.
        on: bool,
    },
    /// The agent asked for hidden text.
    Recall {
        /// What it was given.
        text: TextRef,
        /// What the model is told about it: that its file has changed since, or that its branch was left.
        #[serde(default, skip_serializing_if = "is_default")]
        note: Option<TextRef>,
    },
}

impl Fact {
    /// The kind of the item that it adds to the context, and that item's text, if it adds one with a text.
    pub fn text(&self) -> Option<(ItemKind, TextRef)> {
        match self {
            Self::Message(message) => Some((message.role.into(), message.text?)),
            Self::ToolResult(result) => Some((ItemKind::Result, result.text)),
            Self::Compacted(compacted) => Some((ItemKind::Summary, compacted.summary)),
            _ => None,
        }
    }

    /// All the texts of the item that it adds to the context.
    pub fn item_texts(&self) -> Vec<TextRef> {
        let mut texts = Vec::from_iter(self.text().map(|(_, text)| text));
        texts.extend(self.calls().iter().map(|call| call.input));
        texts.extend(self.hosted_calls().iter().flat_map(HostedCall::texts));
        match self {
            Self::Message(message) => texts.extend(message.image_data),
            Self::ToolResult(result) => texts.extend(result.image_data.into_iter().chain([result.input])),
            _ => {}
        }
        texts
    }

    /// The calls that it makes, if it is a reply.
    pub fn calls(&self) -> &[Call] {
        if let Self::Message(message) = self { &message.calls } else { &[] }
    }

    /// The calls that the provider has run itself, if it is a reply.
    pub fn hosted_calls(&self) -> &[HostedCall] {
        if let Self::Message(message) = self { &message.hosted_calls } else { &[] }
    }

    /// Whether every earlier item stays as it was.
    pub fn only_adds(&self) -> bool {
        matches!(
            self,
            Self::Message(_)
                | Self::ToolResult(_)
                | Self::Request(_)
                | Self::Meter(_)
                | Self::SideRequest(_)
                | Self::Spending(_)
        )
    }

    /// The tool's result, if it is one.
    pub fn result(&self) -> Option<&ToolResult> {
        if let Self::ToolResult(result) = self { Some(result) } else { None }
    }
}

/// Everything that a session's decisions depend on, beside its inputs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    /// The agent program.
    pub host: String,
    /// What it is able to do.
    pub can: BTreeSet<Ability>,
    /// Whether decisions are applied.
    pub mode: Mode,
    /// If the session began under a policy with a holdout, whether it fell into that and is only observed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held_out: Option<bool>,
    /// The session comes from a transcript.
    #[serde(default, skip_serializing_if = "is_default")]
    pub imported: bool,
    /// The session that spawned or forked it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<SessionId>,
    /// It runs live, and its parent has spawned it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sub_agent: bool,
    /// The project's folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cwd: Option<TextRef>,
    /// The shell command that recalls text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recall_command: Option<TextRef>,
    /// Whether a person is at the keyboard, if that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attended: Option<bool>,
    /// What the journal showed of this user's pauses when the session began.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier_pauses: EarlierPauses,
    /// The key that the policy was looked up by.
    pub phase: String,
    /// The version of the rules that decided.
    pub rules: u32,
    /// The resolved policy.
    pub policy: Policy,
}

/// How often a user's earlier sessions had a pause that a short-lived prompt cache does not survive.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EarlierPauses {
    /// The sessions that were looked at.
    pub sessions: u32,
    /// Those of them that had such a pause.
    pub paused: u32,
}

/// A recorded [`input::Message`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the fields are those of the input")]
pub struct Message {
    pub role: Role,
    /// Absent if empty, as it is in most replies that call tools.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<TextRef>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub item: Option<ItemId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Vec<Call>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Option<Usage>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub response_id: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fast: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reasoning_bytes: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub image_data: Option<TextRef>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub hosted_calls: Vec<HostedCall>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub must_stay: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub transient: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_reasoning: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub paired_with: Vec<ItemId>,
}

/// A recorded [`input::HostedCall`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are those of the input")]
pub struct HostedCall {
    pub tool: String,
    pub input: TextRef,
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: Option<TextRef>,
}

impl HostedCall {
    /// Whether this reply has made the call, and does not only hold its result.
    pub(crate) fn has_arguments(&self) -> bool {
        self.input != TextRef::of("null")
    }

    /// Its arguments, and its output if it has any.
    pub fn texts(&self) -> impl Iterator<Item = TextRef> + use<> {
        std::iter::once(self.input).chain(self.output)
    }
}

/// A recorded [`input::Call`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are those of the input")]
pub struct Call {
    pub call: ItemId,
    pub tool: String,
    pub input: TextRef,
}

/// A recorded [`input::ToolResult`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the fields are those of the input")]
pub struct ToolResult {
    pub call: ItemId,
    pub tool: String,
    pub input: TextRef,
    pub text: TextRef,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub image_data: Option<TextRef>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub for_program: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reminders: Option<Digest>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub layout: Layout,
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited: bool,
    /// What the store said about the record's summary, if it was asked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub probe: Option<Probe>,
}

/// A recorded [`input::Compacted`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are those of the input")]
pub struct Compacted {
    pub summary: TextRef,
    pub kept: Vec<ItemId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub item: Option<ItemId>,
}

/// The edits that a fork takes over from its parent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum InheritedEdits {
    /// Each edit stands at the place in the history where it was made.
    InPlace(Inheritance),
    /// Journals of format 3 have only what the edits added up to.
    ByName(EditsByName),
}

impl InheritedEdits {
    /// The session that made them.
    pub fn source(&self) -> &SessionId {
        match self {
            Self::InPlace(Inheritance { from, .. }) | Self::ByName(EditsByName { from, .. }) => from,
        }
    }
}

/// Another session's edits of the same history, with the numbers of this session's facts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inheritance {
    /// The other session.
    pub from: SessionId,
    /// Its edits.
    pub edits: Vec<Edit>,
    /// The replies up to this fact were written under edits that have been taken back since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_view_until: ItemNo,
    /// The texts that the user has asked that session to keep.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kept: Vec<TextRef>,
}

/// What a parent's edits added up to. The fork has the same names for the items that the two share.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EditsByName {
    /// The parent.
    pub from: SessionId,
    /// The results that are shown with other text.
    pub results: Vec<InheritedResult>,
    /// The outline, if the parent had condensed.
    pub outline: Option<TextRef>,
    /// The items that the outline stands for.
    pub condensed: Vec<ItemId>,
    /// The replies that are sent without their reasoning.
    pub without_reasoning: Vec<ItemId>,
    /// The governor's notes, each with the item that it follows.
    pub notes: Vec<(ItemId, NoteKind, TextRef)>,
}

/// A result that the parent of a fork had shortened or evicted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InheritedResult {
    /// Its call.
    pub call: ItemId,
    /// What the model sees of it.
    pub shown: TextRef,
    /// The rule that shortened it on arrival, and why; `None` if it was evicted.
    pub cut: Option<(Rule, Reason)>,
    /// The items that its markers point to.
    pub sources: Vec<ItemId>,
    /// The results whose calls its markers point into or count past.
    pub calls: Vec<ItemId>,
}

/// A look into Forge's store for one record's summary.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probe {
    /// The key under `summaries`.
    pub key: String,
    /// What was found.
    pub answer: ProbeAnswer,
}

/// Whether a summary has been written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProbeAnswer {
    /// It has.
    Present,
    /// It has not.
    Absent,
    /// The store could not be read.
    Failed,
}

impl Setup {
    /// The window that the meter measures against: that of the policy, or else the one that the host has `reported`.
    pub fn window(&self, reported: Option<Tokens>) -> Option<Tokens> {
        let configured = self.policy.context_window.map(|window| Tokens(window.get().into()));
        configured.or(reported).filter(|window| window.0 > 0)
    }

    pub(crate) fn can(&self, ability: Ability) -> bool {
        self.can.contains(&ability)
    }
}
