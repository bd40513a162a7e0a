//! The bill with the governor beside the bill without it.

use std::collections::BTreeMap;

use derive_more::AddAssign;
use governor_core::Tokens;
use governor_core::decision::Rule;
use serde::Serialize;

use super::cost::{Cost, Currency, Side};
use super::figures::Figures;
use super::rows::Need;
use crate::labels::share;

/// What a policy's decisions came to, in one session or in several.
///
/// One side is as the session ran. The other is an estimate, which assumes that the agent would otherwise have
/// acted the same, and says nothing of task success.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    /// With no governor.
    pub untouched: Side,
    /// With the decisions applied, and with the recalls that they lead to.
    pub governed: Side,
    /// The governed bill if the rule `cache` had not acted. That rule is a bet, so its part is shown apart.
    pub without_cache_rule: Cost,
    /// The requests whose decisions were only proposals.
    pub proposed: u64,
    /// What each rule left out.
    pub rules: BTreeMap<Rule, Saving>,
    /// How many notes asked the model to write a checkpoint.
    pub steers: u64,
    /// Results that were brought back: by the agent if it was governed, else by the estimate.
    pub recalls: u64,
    /// How often hidden text was needed.
    pub misses: Misses,
    /// Store records that stayed because nobody recorded whether their summary existed.
    pub unprobed: u64,
    /// How often old turns were condensed.
    #[serde(skip)]
    pub condensings: u64,
}

impl Outcome {
    /// The share of the untouched bill that the governor saves, in dollars if any are known. It is negative
    /// if the governor adds to the bill.
    pub fn saved(&self) -> f64 {
        self.share_saved(self.untouched.cost)
    }

    /// The part of that share which the rule `cache` saves.
    pub fn saved_by_cache_rule(&self) -> f64 {
        self.share_saved(self.without_cache_rule)
    }

    fn add_need(&mut self, need: Need) {
        match need {
            Need::Unchecked => {}
            Need::Forgotten => self.misses.forgotten += 1,
            Need::Met => self.misses.checked += 1,
            Need::Missed { is_blind, results } => {
                self.misses += Misses { checked: 1, missed: 1, blind: is_blind.into(), forgotten: 0 };
                self.recalls += results;
            }
        }
    }

    fn share_saved(&self, otherwise: Cost) -> f64 {
        let currency = Currency::of(self.untouched.cost);
        let [whole, otherwise, governed] =
            [self.untouched.cost, otherwise, self.governed.cost].map(|cost| currency.value(cost));
        if whole > 0.0 { (otherwise - governed) / whole } else { 0.0 }
    }
}

impl std::ops::AddAssign for Outcome {
    fn add_assign(&mut self, other: Self) {
        self.untouched += other.untouched;
        self.governed += other.governed;
        for (rule, saving) in other.rules {
            *self.rules.entry(rule).or_default() += saving;
        }
        self.without_cache_rule += other.without_cache_rule;
        self.proposed += other.proposed;
        self.steers += other.steers;
        self.recalls += other.recalls;
        self.misses += other.misses;
        self.unprobed += other.unprobed;
        self.condensings += other.condensings;
    }
}

/// What one rule left out, before recalls and the cost of rewriting the cache.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, AddAssign)]
pub struct Saving {
    /// The results that it shortened.
    pub results: u64,
    /// The text that it took out of them.
    pub removed: Tokens,
    /// The same, counted once for each request that did not carry it.
    pub unsent: Tokens,
}

/// Replies that copied words which only hidden text held.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, AddAssign)]
pub struct Misses {
    /// The replies that were looked at. Those of a live session are not, because its recalls are recorded.
    pub checked: u64,
    /// Those that needed hidden text.
    pub missed: u64,
    /// Those of them that needed text which the model would never have seen.
    pub blind: u64,
    /// The replies that could not be looked at, because text has been forgotten.
    pub forgotten: u64,
}

impl Misses {
    /// The missed and the blind rate, if any reply was looked at.
    pub fn rates(&self) -> Option<[String; 2]> {
        let rate = |replies| format!("~{:.2}%", 100.0 * share(replies, self.checked));
        (self.checked > 0 && self.forgotten == 0).then(|| [self.missed, self.blind].map(rate))
    }
}

impl Figures<'_> {
    /// What the decisions came to.
    pub fn outcome(&self) -> Outcome {
        let mut outcome = Outcome::default();
        for row in self.requests() {
            outcome.untouched += row.untouched;
            outcome.governed += row.governed;
            outcome.without_cache_rule += row.without_cache_rule;
            outcome.proposed += u64::from(!row.is_live);
            outcome.add_need(row.need);
            for &(rule, unsent) in &row.unsent {
                outcome.rules.entry(rule).or_default().unsent += unsent;
            }
        }
        for activity in self.activities() {
            outcome.steers += activity.steers;
            outcome.recalls += activity.recalls;
            outcome.unprobed += activity.unprobed;
            outcome.condensings += activity.condensings;
            for cut in &activity.cuts {
                let saving = outcome.rules.entry(cut.rule).or_default();
                saving.results += u64::from(cut.is_result);
                saving.removed += cut.removed;
            }
        }
        for request in &self.other_requests {
            let side = Side { cost: request.bill.total, sent: request.usage.prompt(), ..Side::default() };
            let summary = self.rows.summaries.iter().find(|summary| Some(summary.seq) == request.seq);
            outcome.untouched += summary.map_or(side, |summary| summary.untouched);
            outcome.governed += side;
            outcome.without_cache_rule += side.cost;
        }
        outcome.rules.retain(|_, saving| *saving != Saving::default());
        outcome
    }
}
