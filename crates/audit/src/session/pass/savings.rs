//! Each rule's part in what was left out.

use std::collections::BTreeMap;

use governor_core::Tokens;
use governor_core::decision::Rule;
use governor_core::state::{ItemKind, ItemNo, Rates, ViewItem};

use super::tracker::{Change, ItemKey, Measurement, full_bytes, key_of, visible_bytes};
use crate::session::rows::Cut;

#[derive(Debug, Default)]
pub(super) struct Savings {
    /// The bytes that rules have taken from each item, in the order in which they did.
    cuts: BTreeMap<ItemKey, Vec<(Rule, u64)>>,
    /// Their sum over the items in the context.
    hidden: BTreeMap<Rule, u64>,
    /// The size of the outline, which takes back part of what condensing removed.
    outline_bytes: u64,
}

impl Savings {
    /// What each rule keeps out of the next request. The host itself would have `summarised` some of that.
    pub(super) fn unsent(
        &self,
        measured: &Measurement,
        summarised: Tokens,
        rates: &Rates,
    ) -> Vec<(Rule, Tokens)> {
        let mut share = 1.0;
        if summarised > Tokens(0) {
            share = (measured.removed - summarised).0 as f64 / measured.removed.0.max(1) as f64;
        }
        let unsent_by = |(&rule, &bytes): (&Rule, &u64)| {
            let mut unsent = rates.tokens((bytes as f64 * measured.counted) as u64);
            if rule == Rule::Condense {
                unsent = unsent + measured.removed_reasoning - rates.tokens(self.outline_bytes);
            }
            (rule, Tokens((unsent.0 as f64 * share) as u64))
        };
        self.hidden.iter().map(unsent_by).collect()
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

    /// What the rules have taken out of each item.
    pub(super) fn cuts(self, rates: &Rates) -> impl Iterator<Item = (ItemNo, Cut)> {
        self.cuts.into_iter().flat_map(move |((item, kind, _), cuts)| {
            let is_result = kind == ItemKind::Result;
            cuts.into_iter()
                .map(move |(rule, bytes)| (item, Cut { rule, is_result, removed: rates.tokens(bytes) }))
        })
    }
}
