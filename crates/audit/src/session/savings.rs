//! Each rule's part in what was left out.

use std::collections::BTreeMap;

use derive_more::AddAssign;
use governor_core::Tokens;
use governor_core::decision::Rule;
use governor_core::state::{ItemKind, Rates, ViewItem};
use serde::Serialize;

use super::audit::Audit;
use super::tracker::{Change, ItemKey, Measurement, full_bytes, key_of, visible_bytes};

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

#[derive(Debug, Default)]
pub(super) struct Savings {
    /// The bytes that rules have taken from each item, in the order in which they did.
    cuts: BTreeMap<ItemKey, Vec<(Rule, u64)>>,
    /// Their sum over the items in the context.
    hidden: BTreeMap<Rule, u64>,
    /// The size of the outline, which takes back part of what condensing removed.
    outline_bytes: u64,
    unsent: BTreeMap<Rule, Tokens>,
}

impl Savings {
    /// Counts this `share` of what is hidden now as not sent.
    pub(super) fn count_request(&mut self, measured: &Measurement, share: f64, rates: &Rates) {
        for (&rule, &bytes) in &self.hidden {
            let mut unsent = rates.tokens((bytes as f64 * measured.counted) as u64);
            if rule == Rule::Condense {
                unsent = unsent + measured.removed_reasoning - rates.tokens(self.outline_bytes);
            }
            *self.unsent.entry(rule).or_default() += Tokens((unsent.0 as f64 * share) as u64);
        }
    }

    pub(super) fn follow(&mut self, change: &Change) {
        let outline_bytes = |item: &Option<ViewItem>| {
            item.as_ref().filter(|item| item.kind == ItemKind::Outline).map_or(0, |item| full_bytes(item))
        };
        self.outline_bytes =
            self.outline_bytes + outline_bytes(&change.after) - outline_bytes(&change.before);
        for (rule, bytes) in change.before.iter().filter_map(|item| self.cuts.get(&key_of(item))).flatten() {
            *self.hidden.entry(*rule).or_default() -= bytes;
        }
        let Some(item) = &change.after else { return };
        let mut cuts = self.cuts.remove(&key_of(item)).unwrap_or_default();
        let Some(latest) = item.is_condensed().then_some(Rule::Condense).or(item.shortened_by()) else {
            return;
        };
        // A rewind can undo the later stages.
        let stage = |rule| [Rule::Evict, Rule::Condense].iter().position(|&later| later == rule);
        cuts.retain(|&(rule, _)| stage(rule) < stage(latest));
        let earlier: u64 = cuts.iter().map(|(_, bytes)| bytes).sum();
        cuts.push((latest, (full_bytes(item) - visible_bytes(item)).saturating_sub(earlier)));
        for (rule, bytes) in &cuts {
            *self.hidden.entry(*rule).or_default() += bytes;
        }
        self.cuts.insert(key_of(item), cuts);
    }

    pub(super) fn finish(self, audit: &Audit<'_>) -> BTreeMap<Rule, Saving> {
        let mut savings = BTreeMap::<Rule, Saving>::new();
        for ((item, kind, _), cuts) in self.cuts {
            for (rule, bytes) in cuts {
                let saving = savings.entry(rule).or_default();
                if audit.is_counted(item) {
                    saving.results += u64::from(kind == ItemKind::Result);
                    saving.removed += audit.rates.tokens(bytes);
                }
                saving.unsent = self.unsent.get(&rule).copied().unwrap_or_default();
            }
        }
        savings.retain(|_, saving| *saving != Saving::default());
        savings
    }
}
