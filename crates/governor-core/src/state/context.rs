//! The items that the model sees, and those that an outline stands for.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::item::{Cut, Item, ItemKind};
use crate::decision::{Evictee, Replacement};
use crate::units::{ItemId, ItemNo, is_default};

/// The rules look back over this many items, which is more than fit any window. It bounds the work per input
/// when a host never reports a compaction.
const LOOK_BACK: usize = 2_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Context {
    /// What the model sees, in order.
    items: Vec<Item>,
    /// What outlines have taken the place of, in the host's order. Earlier outlines are here too.
    #[serde(default, skip_serializing_if = "is_default")]
    condensed: Vec<Item>,
    shown_bytes: u64,
    /// The size of the text if nothing had been shortened or condensed.
    full_bytes: u64,
    /// No new marker may point to an item from before this fact.
    #[serde(default, skip_serializing_if = "is_default")]
    pointing_since: ItemNo,
    /// The items that the host no longer holds, each with the time at which it left. Only a rewind needs them.
    /// Snapshots leave them out, so that their size follows the context and not the session.
    #[serde(skip)]
    past: Option<Vec<(Item, ItemNo)>>,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            condensed: Vec::new(),
            shown_bytes: 0,
            full_bytes: 0,
            pointing_since: ItemNo(0),
            past: Some(Vec::new()),
        }
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        (&self.items, &self.condensed) == (&other.items, &other.condensed)
    }
}

impl Context {
    pub(crate) fn items(&self) -> &[Item] {
        &self.items
    }

    /// The items that the rules consider.
    pub(crate) fn recent(&self) -> &[Item] {
        &self.items[self.items.len().saturating_sub(LOOK_BACK)..]
    }

    pub(super) fn outline(&self) -> Option<&Item> {
        self.items.iter().find(|item| !precedes_outline(item)).filter(|item| item.kind == ItemKind::Outline)
    }

    /// Every item that the host holds, in the host's order.
    pub(super) fn history(&self) -> impl Iterator<Item = &Item> {
        let [mut visible, mut condensed] = [&self.items, &self.condensed]
            .map(|items| items.iter().filter(|item| !item.is_from_governor()).peekable());
        std::iter::from_fn(move || {
            let next_visible = visible.peek().map(|item| item.position());
            condensed
                .next_if(|item| next_visible.is_none_or(|next| item.position() < next))
                .or_else(|| visible.next())
        })
    }

    /// At least the length of [`Self::history`].
    pub(crate) fn history_len(&self) -> usize {
        self.items.len() + self.condensed.len()
    }

    /// The items that a new marker may point to, the latest first.
    pub(crate) fn pointer_targets(&self) -> impl Iterator<Item = &Item> {
        self.recent().iter().rev().filter(|item| item.no > self.pointing_since && !item.maybe_gone)
    }

    pub(super) fn stop_pointing(&mut self, now: ItemNo) {
        self.pointing_since = now;
    }

    pub(crate) fn shown_bytes(&self) -> u64 {
        self.shown_bytes
    }

    /// How much smaller the rules have made the text.
    pub(crate) fn hidden_bytes(&self) -> u64 {
        self.full_bytes.saturating_sub(self.shown_bytes)
    }

    pub(super) fn knows_past(&self) -> bool {
        self.past.is_some()
    }

    /// The latest item that ever had this id.
    pub(crate) fn find_ever(&self, id: &ItemId) -> Option<ItemNo> {
        self.ever_named(id).max()
    }

    pub(super) fn push(&mut self, item: Item) {
        self.shown_bytes += item.context_bytes();
        self.full_bytes += full_bytes(&item);
        self.items.push(item);
    }

    pub(super) fn mark_last_wanted(&mut self) {
        if let Some(last) = self.items.last_mut() {
            last.wanted = true;
        }
    }

    pub(super) fn cut_last(&mut self, replacement: &Replacement) {
        let Replacement { call, rule, reason, after, sources, calls, .. } = replacement.clone();
        let cut = Cut { rule, reason, shown: after, sources, calls };
        self.change(&call, |item| item.cut = Some(Box::new(cut)));
    }

    pub(super) fn evict(&mut self, results: &[Evictee], now: ItemNo) {
        for result in results {
            self.change(&result.call, |item| item.stub = Some((result.after, now)));
        }
    }

    /// Puts `outline` in place of every item but the system's and the `kept` ones.
    pub(super) fn condense(&mut self, outline: Item, kept: &[ItemId]) {
        let kept: BTreeSet<_> = kept.iter().collect();
        for item in &mut self.items {
            if item.kind == ItemKind::Assistant {
                item.reasoning_removed_at.get_or_insert(outline.no);
            }
            if item.kind != ItemKind::System && item.id.as_ref().is_none_or(|id| !kept.contains(id)) {
                item.condensed_at = Some(outline.no);
            }
        }
        self.items.push(outline);
        self.rearrange(|_| true);
    }

    pub(super) fn undo_condensing(&mut self) {
        let Some(when) = self.outline().map(|outline| outline.no) else { return };
        self.rewrite_history(|item| {
            item.condensed_at.take_if(|at| *at == when);
            item.reasoning_removed_at.take_if(|at| *at == when);
            (item.kind, item.no) != (ItemKind::Outline, when)
        });
    }

    pub(super) fn undo_replacement(&mut self, call: &ItemId) {
        self.change(call, |item| match item.stub.take() {
            // Trying again at every request would fail again at every request.
            Some(_) => item.pinned = true,
            None => item.cut = None,
        });
    }

    /// Takes back everything that the governor did after `since`.
    pub(super) fn forget_proposals(&mut self, since: ItemNo) {
        self.rewrite_history(|item| {
            item.undo_edits_since(since);
            item.cut.take_if(|_| item.no > since);
            !item.is_from_governor() || item.no <= since
        });
    }

    /// Returns whether there was a note to take back.
    pub(super) fn undo_note(&mut self) -> bool {
        let Some(at) = self.items.iter().rposition(|item| item.kind == ItemKind::Note) else { return false };
        self.items.remove(at);
        self.rearrange(|_| true);
        true
    }

    /// The host's summary replaces the outline too, so the model sees every kept item again.
    pub(super) fn compact(&mut self, summary: Item, kept: &[ItemId]) {
        let (now, kept) = (summary.no, self.resolve(kept));
        let back_in_view = self.condensed.iter().filter(|item| kept.contains(&item.no));
        let back_in_view: Vec<_> = back_in_view.cloned().collect();
        self.retain(now, |item| kept.contains(&item.no) && !item.is_condensed());
        self.items.extend(back_in_view.into_iter().map(|item| Item {
            condensed_at: None,
            restored: Some(now),
            ..item
        }));
        self.items.push(summary);
        self.rearrange(|_| true);
    }

    pub(super) fn drop(&mut self, ids: &[ItemId], now: ItemNo) {
        let dropped = self.resolve(ids);
        self.retain(now, |item| !dropped.contains(&item.no));
        self.rearrange(|_| true);
    }

    pub(super) fn rewind(&mut self, to: Option<&ItemId>, now: ItemNo) {
        let (earliest, then) =
            to.map_or_else(Default::default, |id| (self.ever_named(id).min(), self.find_ever(id)));
        let then = then.unwrap_or_default();
        // An edited item leaves too, and comes back as it was. A later rewind can then find either form.
        self.retain(now, |item| item.entered() <= then && !item.edited_since(then));
        for (item, _) in
            self.past.iter().flatten().filter(|(item, left)| item.entered() <= then && then < *left)
        {
            self.items.push_mut(Item { restored: Some(now), ..item.clone() }).undo_edits_since(then);
        }
        // If the id was used more than once, the host may have gone back further.
        self.rearrange(|item| {
            item.maybe_gone |= earliest.is_some_and(|earliest| item.no > earliest);
            true
        });
    }

    fn ever_named(&self, id: &ItemId) -> impl Iterator<Item = ItemNo> {
        let past = self.past.iter().flatten().map(|(item, _)| item);
        let all = past.chain(&self.condensed).chain(&self.items);
        all.filter(move |item| item.id.as_ref() == Some(id)).map(|item| item.no)
    }

    /// The latest item of each id. Where several share an id, the host may mean another, so all become doubtful.
    fn resolve(&mut self, ids: &[ItemId]) -> BTreeSet<ItemNo> {
        let mut named: BTreeMap<_, Vec<&mut Item>> = ids.iter().map(|id| (id, Vec::new())).collect();
        for item in self.condensed.iter_mut().chain(&mut self.items) {
            if let Some(same_named) = item.id.as_ref().and_then(|id| named.get_mut(id)) {
                same_named.push(item);
            }
        }
        for item in named.values_mut().filter(|same_named| same_named.len() > 1).flatten() {
            item.maybe_gone = true;
        }
        named.values().filter_map(|same_named| same_named.iter().map(|item| item.no).max()).collect()
    }

    fn change(&mut self, call: &ItemId, change: impl FnOnce(&mut Item)) {
        let answers = |item: &&mut Item| item.kind == ItemKind::Result && item.id.as_ref() == Some(call);
        let Some(item) = self.items.iter_mut().rev().find(answers) else { return };
        self.shown_bytes -= item.shown_bytes();
        change(item);
        self.shown_bytes += item.shown_bytes();
    }

    /// Moves the other items to the past. [`Self::rearrange`] must follow.
    fn retain(&mut self, now: ItemNo, stays: impl Fn(&Item) -> bool) {
        for items in [&mut self.items, &mut self.condensed] {
            let leaving: Vec<_> = items.extract_if(.., |item| !stays(item)).map(|item| (item, now)).collect();
            if let Some(past) = &mut self.past {
                past.extend(leaving);
            }
        }
    }

    /// As [`Self::rearrange`], and also for what a rewind could restore.
    fn rewrite_history(&mut self, stays: impl Fn(&mut Item) -> bool) {
        self.past.iter_mut().for_each(|past| past.retain_mut(|(item, _)| stays(item)));
        self.rearrange(stays);
    }

    /// Keeps the items that `stays` accepts, puts each in its place, and adds up their sizes again.
    fn rearrange(&mut self, stays: impl Fn(&mut Item) -> bool) {
        let mut all = std::mem::take(&mut self.condensed);
        all.append(&mut self.items);
        all.retain_mut(stays);
        all.sort_by_key(Item::position);
        self.full_bytes = all.iter().map(full_bytes).sum();
        (self.condensed, self.items) = all.into_iter().partition(Item::is_condensed);
        self.shown_bytes = self.items.iter().map(Item::context_bytes).sum();
        if let Some(outline) = self.items.iter().position(|item| item.kind == ItemKind::Outline) {
            let opening = self.items.iter().take_while(|item| precedes_outline(item)).count();
            self.items[opening..=outline].rotate_right(1);
        }
    }
}

fn precedes_outline(item: &Item) -> bool {
    matches!(item.kind, ItemKind::System | ItemKind::Summary)
}

fn full_bytes(item: &Item) -> u64 {
    match item.kind {
        ItemKind::Outline => 0,
        ItemKind::Note if item.is_condensed() => 0,
        _ => item.text.map_or(0, |text| text.bytes) + item.call_bytes,
    }
}
