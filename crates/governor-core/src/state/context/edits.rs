//! The governor's edits of a context, and taking them back.

use std::collections::BTreeSet;

use super::Context;
use crate::decision::{Condensation, Evictee, Replacement};
use crate::ids::ItemId;
use crate::state::item::{Cut, Item, ItemKind, NoteKind};
use crate::units::ItemNo;

impl Context {
    /// Whether the model sees a text that the governor has added or changed after `since`.
    pub(crate) fn is_edited_since(&self, since: ItemNo) -> bool {
        self.items.iter().rev().any(|item| item.text_changed_since(since))
    }

    pub(in crate::state) fn cut_last(&mut self, replacement: &Replacement) {
        let Replacement { call, rule, reason, after, sources, calls, .. } = replacement.clone();
        let cut = Cut { rule, reason, shown: after, sources, calls };
        self.change(&call, |item| item.cut = Some(Box::new(cut)));
    }

    pub(in crate::state) fn evict(&mut self, results: &[Evictee], now: ItemNo) {
        for result in results {
            self.change(&result.call, |item| item.stub = Some((result.after, now)));
        }
    }

    /// Puts `outline` in place of every item but the system's and the kept ones.
    pub(in crate::state) fn condense(&mut self, outline: Item, condensation: &Condensation) {
        let kept: BTreeSet<_> = condensation.kept.iter().collect();
        for item in &mut self.items {
            if item.kind == ItemKind::Assistant && !condensation.keeps_reasoning {
                item.reasoning_removed_at.get_or_insert(outline.no);
            }
            if item.kind != ItemKind::System && item.id.as_ref().is_none_or(|id| !kept.contains(id)) {
                item.condensed_at = Some(outline.no);
            }
        }
        self.items.push(outline);
        self.rearrange(|_| true);
    }

    pub(in crate::state) fn undo_condensing(&mut self) {
        let Some(when) = self.outline().map(|outline| outline.no) else { return };
        self.rewrite_history(|item| {
            item.condensed_at.take_if(|at| *at == when);
            item.reasoning_removed_at.take_if(|at| *at == when);
            item.no != when
                || !item.is_from_governor()
                || item.note.is_some_and(|kind| kind != NoteKind::GoOn)
        });
    }

    pub(in crate::state) fn undo_replacement(&mut self, call: &ItemId) {
        self.change(call, |item| match item.stub.take() {
            // Trying again at every request would fail again at every request.
            Some(_) => item.pinned = true,
            None => item.cut = None,
        });
    }

    /// Takes back everything that the governor did after `since`.
    pub(in crate::state) fn undo_edits_since(&mut self, since: ItemNo) {
        self.rewrite_history(|item| {
            item.undo_edits_since(since);
            item.cut.take_if(|_| item.no > since);
            !item.is_from_governor() || item.no <= since
        });
    }

    /// Returns whether there was a note to take back.
    pub(in crate::state) fn undo_note(&mut self) -> bool {
        let Some(at) = self.items.iter().rposition(|item| item.note == Some(NoteKind::Checkpoint)) else {
            return false;
        };
        self.items.remove(at);
        self.rearrange(|_| true);
        true
    }

    /// Takes back every edit, or all but those of results. Reasoning that is dropped here stays away after any rewind too.
    pub(in crate::state) fn restore(&mut self, drops_reasoning: bool, keeps_results: bool) {
        self.rewrite_history(|item| {
            if !keeps_results {
                (item.cut, item.stub) = (None, None);
            }
            item.condensed_at = None;
            item.reasoning_removed_at =
                (drops_reasoning && item.kind == ItemKind::Assistant).then_some(ItemNo(0));
            !item.is_from_governor()
        });
    }

    fn change(&mut self, call: &ItemId, change: impl FnOnce(&mut Item)) {
        let answers = |item: &&mut Item| item.kind == ItemKind::Result && item.id.as_ref() == Some(call);
        let Some(item) = self.items.iter_mut().rev().find(answers) else { return };
        self.shown_bytes -= item.shown_bytes();
        change(item);
        self.shown_bytes += item.shown_bytes();
    }
}
