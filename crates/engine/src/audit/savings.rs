//! Each rule's part in what was left out.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use governor_core::Tokens;
use governor_core::decision::Rule;
use governor_core::state::{ItemNo, Rates};
use serde::Serialize;

use super::view::Change;

/// What one rule left out, before recalls and the cost of rewriting the cache.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Saving {
    /// The results that it shortened.
    pub results: u64,
    /// The text that it took out of them.
    pub removed: Tokens,
    /// The same, counted once for each request that did not carry it.
    pub unsent: Tokens,
}

impl AddAssign for Saving {
    fn add_assign(&mut self, other: Self) {
        self.results += other.results;
        self.removed += other.removed;
        self.unsent += other.unsent;
    }
}

#[derive(Debug, Default)]
pub(super) struct Savings {
    /// The bytes that rules have taken from each result: one on arrival, and Evict from what that left.
    cuts: BTreeMap<ItemNo, Vec<(Rule, u64)>>,
    /// Their sum over the results in the context.
    hidden: BTreeMap<Rule, u64>,
    unsent: BTreeMap<Rule, u64>,
}

impl Savings {
    pub(super) fn count_request(&mut self) {
        for (rule, bytes) in &self.hidden {
            *self.unsent.entry(*rule).or_default() += bytes;
        }
    }

    pub(super) fn follow(&mut self, change: &Change) {
        for (rule, bytes) in change.before.iter().filter_map(|item| self.cuts.get(&item.no)).flatten() {
            *self.hidden.entry(*rule).or_default() -= bytes;
        }
        let Some(item) = &change.after else { return };
        let mut cuts = self.cuts.remove(&item.no).unwrap_or_default();
        let Some(latest) = item.shortened_by() else { return };
        cuts.retain(|&(rule, bytes)| rule != Rule::Evict && rule != latest && bytes <= item.hidden_bytes());
        cuts.push((latest, item.hidden_bytes() - cuts.iter().map(|(_, bytes)| bytes).sum::<u64>()));
        for (rule, bytes) in &cuts {
            *self.hidden.entry(*rule).or_default() += bytes;
        }
        self.cuts.insert(item.no, cuts);
    }

    pub(super) fn finish(self, rates: &Rates) -> BTreeMap<Rule, Saving> {
        let mut savings = BTreeMap::<Rule, Saving>::new();
        for (rule, bytes) in self.cuts.into_values().flatten() {
            *savings.entry(rule).or_default() +=
                Saving { results: 1, removed: rates.tokens(bytes), unsent: Tokens(0) };
        }
        for (rule, saving) in &mut savings {
            saving.unsent = rates.tokens(self.unsent.get(rule).copied().unwrap_or(0));
        }
        savings
    }
}
