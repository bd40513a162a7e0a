//! One input of a session, with what was decided about it and what it cost.

use std::borrow::Cow;

use governor_core::decision::{Condensation, Reason};
use governor_core::input::Usage;
use governor_core::{Decision, Fact, Timestamp, Tokens};

use super::cost::RequestPrices;
use governor_engine::exchange::PrefixChange;

/// One request of the conversation.
pub(super) struct PaidRequest {
    pub model: String,
    pub prices: RequestPrices,
    /// As it was made.
    pub actual: Usage,
    /// As it would have been made without the governor, by a host that never compacts. A request that only asked for
    /// hidden text would not have been made.
    pub untouched: Option<Usage>,
}

/// A fact with its decisions.
pub(super) struct Step<'a> {
    pub(super) seq: u64,
    pub(super) at: Timestamp,
    pub(super) fact: Cow<'a, Fact>,
    pub(super) decisions: Vec<Decision>,
    /// The request that this fact accounts for. It was made before the fact took effect.
    pub(super) paid: Option<PaidRequest>,
    /// For a reply that came through the proxy, how the host had changed the start of its request, if it had.
    pub(super) measured_change: Option<Option<PrefixChange>>,
    /// For a recall, it is the answer to a search.
    pub(super) answers_search: bool,
    /// Whether it is part of the report. A filter chooses requests, and each step goes with the request that follows it.
    pub(super) is_counted: bool,
    /// For a request, the size that it would have had without the governor.
    pub(super) untouched_size: Option<Tokens>,
}

impl<'a> Step<'a> {
    pub(super) fn new(seq: u64, at: Timestamp, fact: Cow<'a, Fact>, decisions: Vec<Decision>) -> Self {
        Self {
            seq,
            at,
            fact,
            decisions,
            paid: None,
            measured_change: None,
            answers_search: false,
            is_counted: true,
            untouched_size: None,
        }
    }

    pub(super) fn condensing(&self) -> Option<&Condensation> {
        self.decisions.iter().find_map(|decision| match decision {
            Decision::Condensed(condensing) => Some(condensing),
            _ => None,
        })
    }

    /// If the governor changed text here that the model had already seen, the reason why it did so now.
    pub(super) fn edit_reason(&self) -> Option<Reason> {
        self.decisions.iter().find_map(|decision| match decision {
            Decision::Condensed(condensing) => Some(condensing.reason),
            Decision::Evicted(eviction) => Some(eviction.reason),
            _ => None,
        })
    }

    /// Whether it leaves everything that was in the context as it was.
    pub(super) fn only_appends(&self) -> bool {
        self.fact.only_adds() && self.decisions.iter().all(Decision::only_adds)
    }

    pub(super) fn kept_for(&self, why: Reason) -> bool {
        self.decisions
            .iter()
            .any(|decision| matches!(decision, Decision::Kept { reason, .. } if *reason == why))
    }
}
