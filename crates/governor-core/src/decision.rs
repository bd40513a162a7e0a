//! What the governor decided, and why.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::state::ItemNo;
use crate::text::{LineRange, TextRef};
use crate::units::is_default;
use crate::{ItemId, Tokens};

/// One decision. Like a fact, it holds hashes and counts, never source text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// A new result stays as it is.
    #[non_exhaustive]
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
    /// The budget meter shows this, or nothing if usage or window is unknown.
    #[non_exhaustive]
    Metered {
        /// The reading.
        #[serde(default, skip_serializing_if = "is_default")]
        fill: Option<Fill>,
    },
    /// The agent is asked for a checkpoint.
    #[non_exhaustive]
    Steered {
        /// The reading that reached the threshold.
        fill: Fill,
        /// The note.
        note: TextRef,
    },
    /// The host is asked to compact.
    #[non_exhaustive]
    CompactionRequested {
        /// The reading that reached the threshold.
        fill: Fill,
    },
    /// Usage has fallen far enough for a trigger to fire again.
    #[non_exhaustive]
    Rearmed {
        /// Which: steer or compact.
        rule: Rule,
    },
    /// A rule failed, so the host keeps what it had.
    Failed {
        /// Why.
        reason: Reason,
    },
}

impl Decision {
    /// The rule that made this decision, if one did.
    pub fn rule(&self) -> Option<Rule> {
        match self {
            Self::Kept { .. } | Self::Failed { .. } => None,
            Self::Replaced(Replacement { rule, .. }) | Self::Rearmed { rule } => Some(*rule),
            Self::Evicted(_) => Some(Rule::Evict),
            Self::Metered { .. } => Some(Rule::Meter),
            Self::Steered { .. } => Some(Rule::Steer),
            Self::CompactionRequested { .. } => Some(Rule::Compact),
        }
    }
}

/// The shortening of a new result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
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
}

/// One batch of evictions. Cost and gain are in plain input tokens.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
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
#[non_exhaustive]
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

/// Defines an enum whose variants are journaled by name, and whose doc comments users read as explanations.
macro_rules! explained {
    ($(#[$doc:meta])* $name:ident { $(#[doc = $why:literal] $variant:ident = $key:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $why] #[serde(rename = $key)] $variant,)*
        }

        impl $name {
            /// One sentence for people.
            pub fn explanation(self) -> &'static str {
                match self { $(Self::$variant => $why.trim_ascii_start(),)* }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $key,)* })
            }
        }
    };
}

explained! {
    /// The governor's rules.
    Rule {
        /// Replaces a store record that has a summary with a pointer to that summary.
        Shed = "shed",
        /// Replaces a result that equals a visible one with a pointer.
        Dedup = "dedup",
        /// Keeps only the resident fields of a store record.
        Trim = "trim",
        /// Leaves out lines that are already visible, and terminal codes.
        Overlap = "overlap",
        /// Cuts a result to its tool's budget.
        Clamp = "clamp",
        /// Replaces old results with stubs when that pays.
        Evict = "evict",
        /// Shows how full the context is.
        Meter = "meter",
        /// Asks once for a checkpoint.
        Steer = "steer",
        /// Asks once for a compaction.
        Compact = "compact",
    }
}

explained! {
    /// Why a decision went as it did.
    Reason {
        /// The policy passes everything through.
        Off = "off",
        /// The host cannot replace this result.
        CannotReplace = "cannot_replace",
        /// The model had seen it already, in the session that this one continues.
        Inherited = "inherited",
        /// Errors arrive untouched.
        Error = "error",
        /// Results with images are never changed.
        Image = "image",
        /// The confirmation of a change arrives untouched.
        Mutation = "mutation",
        /// Recalled text is never shortened.
        Recalled = "recalled",
        /// The agent asked again straight after a pointer, so it gets the full text.
        AskedAgain = "asked_again",
        /// The store could not be read, so the record stays.
        ProbeFailed = "probe_failed",
        /// Nobody recorded whether a summary existed, so the record stays.
        NotProbed = "not_probed",
        /// It fits its tool's budget, and repeats nothing that is worth a marker.
        UnderBudget = "under_budget",
        /// Its tool has no budget, and it repeats nothing that is worth a marker.
        NothingToGain = "nothing_to_gain",
        /// This phase's summary of the record has been written.
        Summarised = "summarised",
        /// An equal result is visible.
        Unchanged = "unchanged",
        /// The record has fields that this phase does not need.
        NotResident = "not_resident",
        /// Runs of its lines are visible elsewhere.
        AlreadyVisible = "already_visible",
        /// It holds terminal codes or overwritten progress lines.
        TerminalCodes = "terminal_codes",
        /// It is larger than its tool's budget.
        OverBudget = "over_budget",
        /// The prompt cache has to be written anew anyway.
        CacheCold = "cache_cold",
        /// The expected saving outweighs rewriting the prompt cache.
        PaysBack = "pays_back",
        /// A later call gave a newer version of it.
        Superseded = "superseded",
        /// It is old, and no recent call has used it.
        Idle = "idle",
        /// A text that the rule needs was forgotten.
        TextMissing = "text_missing",
        /// The rule has a bug.
        Crashed = "crashed",
        /// The request's time or size does not fit a shadow manifest.
        NoManifest = "no_manifest",
    }
}
