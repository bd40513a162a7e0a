//! The rules, in the order in which they act.

use strum::EnumCount;

use super::new_result::{NewResult, Shortened};
use super::next_request::NextRequest;
use super::{
    back_off, bring_back, budget, cache, clamp, condense, dedup, evict, hand_back, hint, loop_guard, meter,
    overlap, reasoning, restore, shed, trim,
};
use crate::decision::{Decision, Rule};
use crate::state::State;
use crate::text::{MissingText, Texts};

/// Offers a shorter text for a new result, or has nothing to say.
type Shorten = fn(&NewResult<'_>, &mut Texts<'_>) -> Result<Option<Shortened>, MissingText>;
/// Decides about a request.
type Decide = fn(&NextRequest<'_>, &mut Texts<'_>) -> Result<Vec<Decision>, MissingText>;

pub(super) struct Row {
    pub rule: Rule,
    /// The keys of the policy that it reads.
    keys: &'static [&'static str],
    description: &'static str,
    pub acts: Acts,
}

/// When a rule acts.
pub(super) enum Acts {
    /// On a new result. The first rule that makes the result smaller decides.
    OnResult(Shorten),
    /// Before a request, if the state passes the test. Each rule sees the state that those before it leave.
    BeforeRequest(fn(&State) -> bool, Decide),
    /// Likewise, and also when the host only reads the meter.
    OnMeter(fn(&State) -> bool, Decide),
}

pub(super) const RULES: [Row; Rule::COUNT] = [
    Row {
        rule: Rule::Shed,
        keys: &["summaryKey", "summaryFile"],
        description: "Replaces a store record that has a summary with a pointer to that summary.",
        acts: Acts::OnResult(shed::shorten),
    },
    Row {
        rule: Rule::Dedup,
        keys: &["dedup"],
        description: "Replaces a result that equals a visible one with a pointer.",
        acts: Acts::OnResult(dedup::shorten),
    },
    Row {
        rule: Rule::Trim,
        keys: &["residentFields"],
        description: "Keeps only the resident fields of a store record.",
        acts: Acts::OnResult(trim::shorten),
    },
    Row {
        rule: Rule::Overlap,
        keys: &["overlap"],
        description: "Leaves out lines that are already visible, and terminal codes.",
        acts: Acts::OnResult(overlap::shorten),
    },
    Row {
        rule: Rule::Clamp,
        keys: &["toolBudgets"],
        description: "Cuts a result to its tool's budget.",
        acts: Acts::OnResult(clamp::shorten),
    },
    Row {
        rule: Rule::HandBack,
        keys: &["handBack"],
        description: "Has the host compact its own history before that outgrows the window.",
        acts: Acts::BeforeRequest(State::can_take_edits_back, hand_back::decide),
    },
    Row {
        rule: Rule::Restore,
        keys: &["enabled"],
        description: "Shows the host's own history again when the governor is off, if that history fits the window.",
        acts: Acts::BeforeRequest(|state| !state.is_on(), restore::decide),
    },
    Row {
        rule: Rule::BackOff,
        keys: &[],
        description: "Becomes careful when getting text back costs the agent more than the edits save.",
        acts: Acts::BeforeRequest(State::may_edit, back_off::decide),
    },
    Row {
        rule: Rule::Cache,
        keys: &["cache"],
        description: "Has the prompt cached, and chooses for how long.",
        acts: Acts::BeforeRequest(State::may_edit, cache::decide),
    },
    Row {
        rule: Rule::Condense,
        keys: &["condense", "condensing", "prices"],
        description: "Replaces the older turns with an outline when that pays.",
        acts: Acts::BeforeRequest(State::may_condense, condense::decide),
    },
    Row {
        rule: Rule::Evict,
        keys: &["evict", "evicting", "editSignedThinking", "prices"],
        description: "Replaces old results with stubs when that pays.",
        acts: Acts::BeforeRequest(State::may_edit, evict::decide),
    },
    Row {
        rule: Rule::Reasoning,
        keys: &[],
        description: "Leaves out reasoning that is bound to a history which the model no longer gets.",
        acts: Acts::BeforeRequest(State::can_take_edits_back, reasoning::decide),
    },
    Row {
        rule: Rule::BringBack,
        keys: &[],
        description: "Adds a text again that has left the context, and that the user wants kept.",
        acts: Acts::BeforeRequest(State::may_edit, bring_back::decide),
    },
    Row {
        rule: Rule::Hint,
        keys: &[],
        description: "Adds the hint that the user has given with `run --note`.",
        acts: Acts::BeforeRequest(State::provider_takes_edits, hint::decide),
    },
    Row {
        rule: Rule::LoopGuard,
        keys: &["budget"],
        description: "Tells an agent that repeats a failing call or a cycle of calls, or stops it.",
        acts: Acts::BeforeRequest(State::may_edit, loop_guard::decide),
    },
    Row {
        rule: Rule::Budget,
        keys: &["budget"],
        description: "Tells the model when a budget is nearly spent, and refuses the requests after that.",
        acts: Acts::BeforeRequest(State::may_edit, budget::warn),
    },
    Row {
        rule: Rule::Meter,
        keys: &["contextWindow"],
        description: "Shows how full the context is.",
        acts: Acts::OnMeter(State::is_on, meter::show),
    },
    Row {
        rule: Rule::Steer,
        keys: &["steerThreshold", "contextWindow", "rearm", "summaryFile"],
        description: "Asks once for a checkpoint.",
        acts: Acts::OnMeter(State::is_on, meter::steer),
    },
    Row {
        rule: Rule::Compact,
        keys: &["compactThreshold", "steerThreshold", "contextWindow", "rearm"],
        description: "Asks once for a compaction.",
        acts: Acts::OnMeter(State::is_on, meter::compact),
    },
];

impl Rule {
    /// All rules, in the order in which they act.
    pub fn all() -> impl Iterator<Item = Self> {
        RULES.iter().map(|row| row.rule)
    }

    /// What it does, in one sentence.
    pub fn explanation(self) -> &'static str {
        self.row().description
    }

    /// The keys of the policy that it reads.
    pub fn policy_keys(self) -> &'static [&'static str] {
        self.row().keys
    }

    fn row(self) -> &'static Row {
        RULES.iter().find(|row| row.rule == self).expect("the table has as many rows as there are rules")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_rule_has_one_row() {
        assert_eq!(Rule::all().collect::<BTreeSet<_>>().len(), Rule::COUNT);
    }
}
