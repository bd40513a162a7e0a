//! What the governor decided, and why.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumCount, VariantNames};

use crate::budget::{Allowance, Gauge, Stop};
use crate::ids::ItemId;
use crate::json::is_default;
pub use crate::reason::Reason;
use crate::text::{LineRange, TextRef};
use crate::troubles::TroubleKind;
use crate::units::{ItemNo, Tokens};

/// One decision. Like a fact, it holds hashes and counts, never source text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// A new result stays as it is.
    Kept {
        /// Why.
        reason: Reason,
        /// Its size.
        bytes: u64,
    },
    /// A new result is shortened.
    Replaced(Replacement),
    /// Old results give way to stubs.
    Evicted(Eviction),
    /// The older part of the context gives way to an outline.
    Condensed(Condensation),
    /// The budget meter shows this, or nothing if usage or window is unknown.
    Metered {
        /// The reading.
        #[serde(default, skip_serializing_if = "is_default")]
        fill: Option<Fill>,
    },
    /// The agent is asked for a checkpoint.
    Steered {
        /// The reading that reached the threshold.
        fill: Fill,
        /// The note.
        note: TextRef,
    },
    /// The host is asked to compact.
    CompactionRequested {
        /// The reading that reached the threshold.
        fill: Fill,
    },
    /// Usage has fallen far enough for a trigger to fire again.
    Rearmed {
        /// Its rule.
        rule: Rule,
    },
    /// The provider has finished a reply to a request with new edits, so they stand.
    Accepted {},
    /// The provider rejected an edited request. The next one goes without edits, to learn whether they were the cause.
    Suspended(Suspension),
    /// The request failed without the suspended edits too, so they were not the cause and apply again.
    Reinstated {},
    /// The request succeeded without the suspended edits. They are gone for good, and no more are made.
    Withdrawn {},
    /// The request may have been rejected for its size, so the next one is smaller.
    SizeSuspected {},
    /// The smaller request was rejected too, so its condensing is taken back.
    SizeRuledOut {},
    /// The host's own history is about to outgrow the window, so the governor is off until the host has compacted it.
    HandedBack {
        /// The size of that history, and the size at which the host compacts.
        fill: Fill,
    },
    /// The host's own history is about to outgrow the window, so the host is told its size until it has compacted it.
    SizeReported {
        /// The size of that history, and the size at which the host compacts.
        fill: Fill,
    },
    /// The model sees the host's own history again.
    Restored(Restoration),
    /// The governor is off, but the host's own history does not fit the window. The edits stay until it does.
    RestorationDeferred {},
    /// The reasoning so far is bound to a history that the model no longer gets, so it goes.
    #[serde(rename_all = "camelCase")]
    ReasoningRemoved {
        /// Inside a turn, the note that tells the model to go on.
        #[serde(default, skip_serializing_if = "is_default")]
        go_on: Option<TextRef>,
    },
    /// A text that the user wants kept had left the context, and is added again at its end.
    BroughtBack {
        /// The text.
        text: TextRef,
        /// The note that holds it.
        note: TextRef,
    },
    /// The user's hint is added at the end of the context.
    Hinted {
        /// The hint.
        note: TextRef,
    },
    /// The model is told that the budget is nearly spent.
    BudgetWarned {
        /// The limit that is near.
        gauge: Gauge,
        /// The note.
        note: TextRef,
    },
    /// The request is not to be made.
    Refused(Stop),
    /// The session has another budget from now on.
    Raised(Allowance),
    /// The model is told that it is going in circles.
    LoopNoted {
        /// In which way.
        kind: TroubleKind,
        /// How many calls it has made so.
        calls: usize,
        /// What stays the same if this loop goes on.
        identity: u32,
        /// The note.
        note: TextRef,
    },
    /// Getting text back has cost the agent more than the edits have saved, so the session becomes careful.
    BackedOff {
        /// What the repeated calls and the recalls have cost, in plain input tokens.
        cost: Tokens,
        /// What the edits have saved.
        saved: Tokens,
    },
    /// From this request on, the prompt is cached for this long.
    #[serde(rename_all = "camelCase")]
    Cached {
        /// The lifetime.
        seconds: u32,
        /// Why.
        reason: Reason,
        /// Only the tools and the system prompt are cached.
        #[serde(default, skip_serializing_if = "is_default")]
        only_system: bool,
    },
    /// The governor no longer asks for the prompt to be cached.
    CachingStopped {
        /// Why.
        reason: Reason,
    },
    /// A rule failed, so the host keeps what it had.
    Failed {
        /// Why.
        reason: Reason,
    },
}

impl Decision {
    /// Whether every item from before its fact stays as it was.
    pub fn only_adds(&self) -> bool {
        match self {
            Self::Kept { .. }
            | Self::Replaced(_)
            | Self::Metered { .. }
            | Self::Steered { .. }
            | Self::CompactionRequested { .. }
            | Self::Rearmed { .. }
            | Self::Accepted {}
            | Self::SizeSuspected {}
            | Self::RestorationDeferred {}
            | Self::HandedBack { .. }
            | Self::SizeReported { .. }
            | Self::BroughtBack { .. }
            | Self::Hinted { .. }
            | Self::BudgetWarned { .. }
            | Self::Refused(_)
            | Self::Raised(_)
            | Self::LoopNoted { .. }
            | Self::BackedOff { .. }
            | Self::Cached { .. }
            | Self::CachingStopped { .. }
            | Self::Failed { .. } => true,
            Self::Evicted(_)
            | Self::Condensed(_)
            | Self::Suspended(_)
            | Self::Reinstated {}
            | Self::Withdrawn {}
            | Self::SizeRuledOut {}
            | Self::Restored(_)
            | Self::ReasoningRemoved { .. } => false,
        }
    }

    /// The rule that made this decision, if one did.
    pub fn rule(&self) -> Option<Rule> {
        match self {
            Self::Kept { .. } | Self::Failed { .. } | Self::SizeSuspected {} | Self::SizeRuledOut {} => None,
            Self::Accepted {} | Self::Suspended(_) | Self::Reinstated {} | Self::Withdrawn {} => None,
            Self::Replaced(Replacement { rule, .. }) | Self::Rearmed { rule } => Some(*rule),
            Self::Restored(_) | Self::RestorationDeferred {} => Some(Rule::Restore),
            Self::HandedBack { .. } | Self::SizeReported { .. } => Some(Rule::HandBack),
            Self::ReasoningRemoved { .. } => Some(Rule::Reasoning),
            Self::BroughtBack { .. } => Some(Rule::BringBack),
            Self::Hinted { .. } => Some(Rule::Hint),
            Self::Refused(Stop::Loop { .. }) | Self::LoopNoted { .. } => Some(Rule::LoopGuard),
            Self::BudgetWarned { .. } | Self::Refused(_) | Self::Raised(_) => Some(Rule::Budget),
            Self::BackedOff { .. } => Some(Rule::BackOff),
            Self::Cached { .. } | Self::CachingStopped { .. } => Some(Rule::Cache),
            Self::Evicted(_) => Some(Rule::Evict),
            Self::Condensed(_) => Some(Rule::Condense),
            Self::Metered { .. } => Some(Rule::Meter),
            Self::Steered { .. } => Some(Rule::Steer),
            Self::CompactionRequested { .. } => Some(Rule::Compact),
        }
    }
}

/// The shortening of a new result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replacement {
    /// The result's call.
    pub call: ItemId,
    /// The rule that shortened it.
    pub rule: Rule,
    /// Why.
    pub reason: Reason,
    /// The original.
    pub before: TextRef,
    /// What the model sees.
    pub after: TextRef,
    /// The lines of the original that are left out, wholly or in part.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gaps: Vec<LineRange>,
    /// The items that its markers point to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sources: Vec<ItemNo>,
    /// The results whose calls its markers point into or count past. Those calls must stay visible.
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Vec<ItemNo>,
}

/// One batch of evictions. Cost and gain are in plain input tokens.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Eviction {
    /// Why now.
    pub reason: Reason,
    /// The expected price of rewriting the prompt cache.
    pub cost: Tokens,
    /// The expected saving over the next `horizon` requests.
    pub gain: Tokens,
    /// How many more requests the context is expected to serve.
    pub horizon: u64,
    /// The results that leave.
    pub results: Vec<Evictee>,
}

/// A result that leaves the context.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evictee {
    /// Its call.
    pub call: ItemId,
    /// Why this one.
    pub reason: Reason,
    /// The original.
    pub before: TextRef,
    /// The stub.
    pub after: TextRef,
}

/// One condensing. Cost and gain are in plain input tokens.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condensation {
    /// Why now.
    pub reason: Reason,
    /// The expected price of rewriting the prompt cache.
    pub cost: Tokens,
    /// The expected saving over the next `horizon` requests.
    pub gain: Tokens,
    /// How many more requests the context is expected to serve.
    pub horizon: u64,
    /// By how much the prompt is expected to shrink.
    pub freed: Tokens,
    /// The part of `freed` that is reasoning.
    pub reasoning: Tokens,
    /// How many of the host's items leave.
    pub items: u64,
    /// What the model sees in their place, and in place of any earlier outline.
    pub outline: TextRef,
    /// The items that stay, in order. A message of the system stays even if it has no name.
    pub kept: Vec<ItemId>,
    /// The replies that stay keep their reasoning, because the provider rejects a call without it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keeps_reasoning: bool,
    /// Inside a turn, the note that tells the model to go on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub go_on: Option<TextRef>,
    /// The texts that list all that has left, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub listings: Vec<Listing>,
    /// The kept results that stay only because another result of their reply does. They may give way to stubs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub neighbours: Vec<ItemId>,
}

/// A text with one line and the refs for each call and message in one stretch of a history.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    /// The text.
    pub text: TextRef,
    /// The item with which the stretch ends.
    pub last_item: ItemNo,
    /// The number of that item's request.
    pub last_request: u64,
}

/// Which edits are left out of the next request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suspension {
    /// If this is given, all of them. If not, only those that the provider has not accepted yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub all: Option<Restoration>,
}

/// The return to the host's own history.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Restoration {
    /// Why.
    pub reason: Reason,
    /// The reasoning so far is bound to the edited history, so it goes.
    pub drops_reasoning: bool,
    /// Inside a turn whose reasoning goes, the note that tells the model to go on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub go_on: Option<TextRef>,
}

/// How full the context is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fill {
    /// The size of the prompt.
    pub tokens: Tokens,
    /// The size of the window.
    pub window: Tokens,
}

/// As the meter shows it: `81k / 200k (41%)`.
impl fmt::Display for Fill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [tokens, window] = [self.tokens.0, self.window.0.max(1)].map(u128::from);
        let percent = (tokens * 100 + window / 2) / window;
        write!(f, "{}k / {}k ({percent}%)", (tokens + 500) / 1000, (window + 500) / 1000)
    }
}

/// The name of a rule. Its row in `rules/table.rs` says what it does.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumCount,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "`Rule::explanation` describes each")]
pub enum Rule {
    Shed,
    Dedup,
    Trim,
    Overlap,
    Clamp,
    Evict,
    Meter,
    Steer,
    Compact,
    Condense,
    Cache,
    Restore,
    Reasoning,
    BackOff,
    BringBack,
    HandBack,
    Hint,
    Budget,
    LoopGuard,
}
