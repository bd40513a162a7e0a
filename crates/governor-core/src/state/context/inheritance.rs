//! Copying the edits of one context into another that has the same history, as a fork does.

use std::collections::{BTreeMap, BTreeSet};

use super::Context;
use crate::fact::{InheritedEdits, InheritedResult};
use crate::ids::{ItemId, SessionId};
use crate::state::item::{Cut, Item, ItemKind};
use crate::units::ItemNo;

impl Context {
    /// The edits of this context, which is that of the session `from`.
    pub(in crate::state) fn edits_to_inherit(&self, from: SessionId) -> InheritedEdits {
        let names: BTreeMap<_, _> =
            self.history().filter_map(|item| Some((item.no, item.id.as_ref()?))).collect();
        let name_all =
            |items: &[ItemNo]| items.iter().filter_map(|no| names.get(no).copied().cloned()).collect();
        let named = |is_wanted: fn(&Item) -> bool| {
            self.history().filter(|item| is_wanted(item)).filter_map(|item| item.id.clone()).collect()
        };
        let result = |item: &Item| {
            let cut = item.cut.as_ref().filter(|_| item.stub.is_none());
            Some(InheritedResult {
                call: item.id.clone()?,
                shown: item.shortened_by().and(item.shown())?,
                cut: cut.map(|cut| (cut.rule, cut.reason)),
                sources: name_all(item.points_to()),
                calls: cut.map_or_else(Vec::new, |cut| name_all(&cut.calls)),
            })
        };
        let note = |item: &Item| {
            let (kind, text) = item.note.zip(item.text)?;
            let before =
                self.history().filter(|earlier| earlier.no <= item.no && earlier.kind != ItemKind::System);
            Some((before.last()?.id.clone()?, kind, text))
        };
        InheritedEdits {
            from,
            results: self.items.iter().filter_map(result).collect(),
            outline: self.outline().and_then(|outline| outline.text),
            condensed: named(Item::is_condensed),
            without_reasoning: named(|item| item.lost_reasoning() && !item.is_condensed()),
            notes: self.items.iter().filter_map(note).collect(),
        }
    }

    /// Makes the same edits here. They count as made at `now`, after `turn` requests.
    pub(in crate::state) fn inherit(&mut self, edits: &InheritedEdits, now: ItemNo, turn: u64) {
        let numbers: BTreeMap<_, _> =
            self.history().filter_map(|item| Some((item.id.clone()?, item.no))).collect();
        let number_all = |items: &[ItemId]| items.iter().filter_map(|id| numbers.get(id).copied()).collect();
        let results: BTreeMap<_, _> = edits.results.iter().map(|result| (&result.call, result)).collect();
        let [condensed, without_reasoning] =
            [&edits.condensed, &edits.without_reasoning].map(BTreeSet::from_iter);
        for item in &mut self.items {
            let Some(id) = &item.id else { continue };
            item.condensed_at = condensed.contains(id).then_some(now);
            item.reasoning_removed_at = without_reasoning.contains(id).then_some(now);
            match results.get(id) {
                Some(&&InheritedResult {
                    shown, cut: Some((rule, reason)), ref sources, ref calls, ..
                }) => {
                    let (sources, calls) = (number_all(sources), number_all(calls));
                    item.cut = Some(Box::new(Cut { rule, reason, shown, sources, calls }));
                }
                Some(evicted) => item.stub = Some((evicted.shown, now)),
                None => {}
            }
        }
        // A note takes the number of the item that it follows, which keeps it in that place.
        self.items.extend(edits.notes.iter().filter_map(|(after, kind, text)| {
            Some(Item {
                note: Some(*kind),
                ..Item::new(*numbers.get(after)?, turn, ItemKind::Note, Some(*text))
            })
        }));
        self.items.extend(edits.outline.map(|text| Item::new(now, turn, ItemKind::Outline, Some(text))));
        self.rearrange(|_| true);
    }
}
