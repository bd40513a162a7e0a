//! The changes that a host makes to its history: compactions, drops and rewinds.

use std::collections::{BTreeMap, BTreeSet};

use super::Context;
use crate::ids::ItemId;
use crate::input::Rewind;
use crate::state::item::{Item, ItemKind};
use crate::units::ItemNo;

impl Context {
    /// The latest item that ever had this id.
    pub(crate) fn find_ever(&self, id: &ItemId) -> Option<ItemNo> {
        self.ever_named(id).max()
    }

    /// The host's summary replaces the outline too, so the model sees every kept item again.
    pub(in crate::state) fn compact(&mut self, summary: Item, kept: &[ItemId]) {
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

    pub(in crate::state) fn drop(&mut self, ids: &[ItemId], now: ItemNo) {
        let dropped = self.resolve(ids);
        self.retain(now, |item| !dropped.contains(&item.no));
        self.rearrange(|_| true);
    }

    pub(in crate::state) fn rewind(&mut self, to: &Rewind, now: ItemNo) {
        let (earliest, then) = to
            .item
            .as_ref()
            .map_or_else(Default::default, |id| (self.ever_named(id).min(), self.find_ever(id)));
        let then = then.unwrap_or_default();
        let (notes_until, edits_until) =
            if to.keep_edits { self.next_request_after(then) } else { (then, then) };
        let was_there = |item: &Item| {
            item.entered() <= then
                || (item.kind == ItemKind::Note && (then..=notes_until).contains(&item.no))
                || (item.kind == ItemKind::Outline && (then..=edits_until).contains(&item.no))
        };
        // An edited item leaves too, and comes back as it was. A later rewind can then find either form.
        self.retain(now, |item| was_there(item) && !item.edited_since(edits_until));
        let moment = |item: &Item| if item.entered() <= then { then } else { item.no };
        let is_back = |(item, left): &&(Item, ItemNo)| {
            was_there(item) && (item.entered()..*left).contains(&moment(item))
        };
        for (item, _) in self.past.iter().flat_map(|past| past.iter()).filter(is_back) {
            self.items.push_mut(Item { restored: Some(now), ..item.clone() }).undo_edits_since(edits_until);
        }
        // If the id was used more than once, the host may have gone back further.
        self.rearrange(|item| {
            item.maybe_gone |= earliest.is_some_and(|earliest| item.no > earliest);
            true
        });
    }

    /// The last facts whose notes, and whose other edits, belong to the first request after the item `then`.
    ///
    /// At the end of a turn, that request has a new prompt. Its outline is true without that prompt too, but a note
    /// after the prompt has no place to stand.
    fn next_request_after(&self, then: ItemNo) -> (ItemNo, ItemNo) {
        let before_next = |ends: fn(&Item) -> bool| {
            let later = self.ever().filter(|item| item.no > then && !item.is_from_governor() && ends(item));
            later.map(|item| ItemNo(item.no.0 - 1)).min().unwrap_or(ItemNo(u64::MAX))
        };
        let notes_until = before_next(|item| item.kind != ItemKind::System);
        if self.ever().any(|item| item.no == then && item.kind == ItemKind::Assistant) {
            return (
                notes_until,
                before_next(|item| !matches!(item.kind, ItemKind::System | ItemKind::User)),
            );
        }
        (notes_until, notes_until)
    }

    fn ever(&self) -> impl Iterator<Item = &Item> {
        self.past
            .iter()
            .flat_map(|past| past.iter())
            .map(|(item, _)| item)
            .chain(&self.condensed)
            .chain(&self.items)
    }

    fn ever_named(&self, id: &ItemId) -> impl Iterator<Item = ItemNo> {
        self.ever().filter(move |item| item.id.as_ref() == Some(id)).map(|item| item.no)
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
}
