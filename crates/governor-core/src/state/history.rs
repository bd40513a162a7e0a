//! What the host has sent. A history only grows or branches, and knows nothing of the governor's edits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::branch::{Branch, BranchEnd, Jump};
use super::item::Item;
use crate::ids::ItemId;
use crate::input::Rewind;
use crate::json::is_default;
use crate::kinds::ItemKind;
use crate::units::ItemNo;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct History {
    /// The items that the host holds, in the order of their arrival.
    items: Vec<Arc<Item>>,
    /// The latest compaction on this branch.
    #[serde(default, skip_serializing_if = "is_default")]
    compacted_at: ItemNo,
    /// The items that the host may have removed, because it named them ambiguously.
    #[serde(default, skip_serializing_if = "is_default")]
    doubtful: BTreeSet<ItemNo>,
    #[serde(default, skip_serializing_if = "is_default")]
    has_branches: bool,
    /// Snapshots leave this out, so that their size follows the context and not the session.
    #[serde(skip)]
    past: Option<Arc<Past>>,
}

/// What only a rewind needs.
#[derive(Debug, Clone, Default, PartialEq)]
struct Past {
    /// The items that the host no longer holds.
    items: Vec<Arc<Item>>,
    /// Each removal of an item by the host, as the item and the fact that removed it.
    removals: Vec<(ItemNo, ItemNo)>,
    jumps: Vec<Jump>,
}

impl Default for History {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            compacted_at: ItemNo(0),
            doubtful: BTreeSet::new(),
            has_branches: false,
            past: Some(Arc::default()),
        }
    }
}

/// A history from a snapshot equals the one that it was taken of.
impl PartialEq for History {
    fn eq(&self, other: &Self) -> bool {
        let Self { items, compacted_at, doubtful, has_branches, past } = self;
        *items == other.items
            && *compacted_at == other.compacted_at
            && *doubtful == other.doubtful
            && *has_branches == other.has_branches
            && (past.is_none() || other.past.is_none() || *past == other.past)
    }
}

impl History {
    pub(super) fn items(&self) -> &[Arc<Item>] {
        &self.items
    }

    pub(super) fn compacted_at(&self) -> ItemNo {
        self.compacted_at
    }

    pub(super) fn is_doubtful(&self, item: &Item) -> bool {
        self.doubtful.contains(&item.no)
    }

    pub(super) fn has_branches(&self) -> bool {
        self.has_branches
    }

    pub(super) fn knows_past(&self) -> bool {
        self.past.is_some()
    }

    /// Every item that the session has had, on any branch, in no order.
    pub(crate) fn all_items(&self) -> impl Iterator<Item = &Arc<Item>> {
        self.past.iter().flat_map(|past| &past.items).chain(&self.items)
    }

    /// The items that lead to the fact `now`, in order, also those that the host has compacted.
    pub(super) fn items_of_branch(&self, now: ItemNo) -> Vec<&Item> {
        let branch = Branch::ending_in(now, self.past.as_ref().map_or(&[], |past| &past.jumps));
        let mut items: Vec<_> =
            self.all_items().map(|item| &**item).filter(|item| branch.has_fact(item.no)).collect();
        items.sort_by_key(|item| item.no);
        items
    }

    /// The branch that has the longest run of the first of these names. It gives their number, and the last one's item.
    pub(super) fn find_branch(&self, names: &[&ItemId]) -> Option<(usize, ItemNo)> {
        // The items that the host holds come last, so they are tried first.
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for item in self.all_items() {
            by_name.entry(item.id.as_ref()).or_default().push(item.no);
        }
        let known: Vec<_> = names.iter().map_while(|name| by_name.get(&Some(*name))).collect();
        let jumps = self.past.as_ref().map_or(&[][..], |past| &past.jumps);
        // Two branches can have an item of the same name, so the items before it must agree too.
        let ends_branch = |last: ItemNo, count: usize| {
            let branch = Branch::ending_in(last, jumps);
            known[..count].iter().all(|items| items.iter().any(|item| branch.has_fact(*item)))
        };
        (1..=known.len()).rev().find_map(|count| {
            let last = known[count - 1].iter().copied().rfind(|last| ends_branch(*last, count))?;
            Some((count, last))
        })
    }

    pub(super) fn push(&mut self, item: Arc<Item>) {
        self.items.push(item);
    }

    pub(super) fn compact(&mut self, summary: Item, kept: &[ItemId]) {
        let kept = self.resolve(kept);
        self.compacted_at = summary.no;
        self.remove(summary.no, |item| !kept.contains(&item.no));
        self.push(summary.into());
    }

    pub(super) fn drop(&mut self, ids: &[ItemId], now: ItemNo) {
        let dropped = self.resolve(ids);
        self.remove(now, |item| dropped.contains(&item.no));
    }

    /// Moves to the branch that ends in the named item, and returns that branch.
    pub(super) fn rewind(&mut self, rewind: &Rewind, now: ItemNo) -> Branch {
        let is_named = |item: &&Arc<Item>| {
            item.id.is_some() && item.id == rewind.item && rewind.arrived_at.is_none_or(|no| no == item.no)
        };
        let named: Vec<_> = self.all_items().filter(is_named).cloned().collect();
        let to = match named.iter().max_by_key(|item| item.no) {
            Some(item) if rewind.keep_edits => self.with_next_request(item, now),
            Some(item) => BranchEnd::at(item.no),
            None => BranchEnd::at(ItemNo(0)),
        };
        self.has_branches = true;

        let past = Arc::make_mut(self.past.get_or_insert_default());
        past.jumps.push(Jump { at: now, to });
        let branch = Branch::ending_in(now, &past.jumps);
        let removals = past.removals.iter().filter(|(_, at)| branch.has_fact(*at));
        let removed: BTreeSet<_> = removals.map(|(item, _)| *item).collect();
        past.items.append(&mut self.items);
        let is_compaction = |item: &&Arc<Item>| item.kind == ItemKind::Summary && branch.has_fact(item.no);
        self.compacted_at =
            past.items.iter().filter(is_compaction).map(|item| item.no).max().unwrap_or_default();
        let is_held = |item: &mut Arc<Item>| branch.has_fact(item.no) && !removed.contains(&item.no);
        self.items = past.items.extract_if(.., is_held).collect();
        self.items.sort_by_key(|item| item.no);

        // If the name was used more than once, the host may have gone back further.
        if let Some(earliest) = named.iter().map(|item| item.no).min() {
            self.doubtful.extend(self.items.iter().map(|item| item.no).filter(|no| *no > earliest));
        }
        branch
    }

    /// The end of a branch at `last`, with the edits that were made for the first request after it.
    ///
    /// At the end of a turn, that request has a new prompt. Its outline is true without that prompt too, but a note
    /// after the prompt has no place to stand.
    fn with_next_request(&self, last: &Item, now: ItemNo) -> BranchEnd {
        let jumps = self.past.iter().flat_map(|past| &past.jumps);
        let next_jump =
            jumps.filter(|jump| jump.at > last.no && jump.to.last_item != last.no).map(|jump| jump.at).min();
        // An outline that was written after the host had dropped an item has no ref for it, and must not hide it now.
        let is_conversation =
            |no: ItemNo| self.all_items().any(|item| item.no == no && item.kind != ItemKind::System);
        let removals = self.past.iter().flat_map(|past| &past.removals);
        let next_removal = removals
            .filter(|(item, at)| *item <= last.no && *at > last.no)
            .find(|(item, _)| is_conversation(*item));
        let next_jump = next_jump.into_iter().chain(next_removal.map(|(_, at)| *at)).min();
        let before_next = |ends_request: fn(ItemKind) -> bool| {
            let later = self.all_items().filter(|item| item.no > last.no && ends_request(item.kind));
            let next = later.map(|item| item.no).chain(next_jump).min().unwrap_or(now);
            ItemNo(next.0 - 1)
        };
        let last_note = before_next(|kind| kind != ItemKind::System);
        let last_edit = if last.kind == ItemKind::Assistant {
            before_next(|kind| !matches!(kind, ItemKind::System | ItemKind::User))
        } else {
            last_note
        };
        BranchEnd { last_item: last.no, last_note, last_edit }
    }

    fn remove(&mut self, now: ItemNo, goes: impl Fn(&Item) -> bool) {
        let removed: Vec<_> = self.items.extract_if(.., |item| goes(item)).collect();
        if let Some(past) = self.past.as_mut().map(Arc::make_mut) {
            past.removals.extend(removed.iter().map(|item| (item.no, now)));
            past.items.extend(removed);
        }
    }

    /// The latest item of each name. Where several share a name, the host may mean another, so all become doubtful.
    fn resolve(&mut self, ids: &[ItemId]) -> BTreeSet<ItemNo> {
        let mut named: BTreeMap<_, Vec<_>> = ids.iter().map(|id| (id, Vec::new())).collect();
        for item in &self.items {
            if let Some(same_named) = item.id.as_ref().and_then(|id| named.get_mut(id)) {
                same_named.push(item.no);
            }
        }
        self.doubtful.extend(named.values().filter(|same_named| same_named.len() > 1).flatten());
        named.values().filter_map(|same_named| same_named.last().copied()).collect()
    }
}
