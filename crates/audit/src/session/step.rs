//! One input of a session, with what was decided about it.

use std::borrow::Cow;

use foldhash::HashSet;
use governor_core::decision::{Condensation, Reason};
use governor_core::fact::Message;
use governor_core::input::Role;
use governor_core::{Decision, Fact, Timestamp};

use governor_engine::exchange::{BodySizes, PrefixChange};

/// A fact with its decisions.
pub(super) struct Step<'a> {
    pub(super) seq: u64,
    pub(super) at: Timestamp,
    pub(super) fact: Cow<'a, Fact>,
    pub(super) decisions: Vec<Decision>,
    /// For a reply that came through the proxy, how the host had changed the start of its request, if it had.
    pub(super) measured_change: Option<Option<PrefixChange>>,
    /// For a side request that came through the proxy, how it was sent.
    pub(super) side_exchange: Option<SideExchange>,
    /// For a recall, it is the answer to a search.
    pub(super) answers_search: bool,
    /// For a result, the session has had it before, and the host has only sent it in another form.
    pub(super) is_resent: bool,
}

/// How the proxy sent a side request.
#[derive(Debug, Clone, Copy)]
pub(super) struct SideExchange {
    pub is_edited: bool,
    /// Journals before format 4 do not have them.
    pub sizes: Option<BodySizes>,
}

impl<'a> Step<'a> {
    pub(super) fn new(seq: u64, at: Timestamp, fact: Cow<'a, Fact>, decisions: Vec<Decision>) -> Self {
        Self {
            seq,
            at,
            fact,
            decisions,
            measured_change: None,
            side_exchange: None,
            answers_search: false,
            is_resent: false,
        }
    }

    pub(super) fn message(&self) -> Option<&Message> {
        if let Fact::Message(message) = &*self.fact { Some(message) } else { None }
    }

    /// The model's reply, if the fact is one.
    pub(super) fn reply(&self) -> Option<&Message> {
        self.message().filter(|message| message.role == Role::Assistant)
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

/// Sets [`Step::is_resent`]. Some servers give every call the same id, so a new call makes its id free again.
pub(super) fn mark_resent_results(steps: &mut [Step<'_>]) {
    let mut answered = HashSet::default();
    let mut has_announced_calls = false;
    for step in steps {
        if let Some(result) = step.fact.result() {
            step.is_resent = !answered.insert(result.call.clone()) && has_announced_calls;
        }
        for call in step.reply().iter().flat_map(|reply| &reply.calls) {
            has_announced_calls = true;
            answered.remove(&call.call);
        }
    }
}
