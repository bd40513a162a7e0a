//! A history, its edits, and the view that follows from the two.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::history::History;
use super::item::Item;
use super::view::View;
use crate::edit::{Change, Edit, EditStatus};
use crate::ids::ItemId;
use crate::input::Rewind;
use crate::json::is_default;
use crate::kinds::ItemKind;
use crate::units::ItemNo;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", from = "Snapshot")]
pub(crate) struct Context {
    history: History,
    /// The edits that can affect the items which the host holds, in order.
    edits: Vec<Edit>,
    /// The replies up to this fact may have been written under a view that the edits do not show.
    #[serde(skip_serializing_if = "is_default")]
    other_view_until: ItemNo,
    /// The edits of other branches, and of items that the host has compacted. Only a rewind needs them.
    #[serde(skip)]
    past_edits: Arc<Vec<Edit>>,
    #[serde(skip)]
    view: View,
}

/// A context as a snapshot has it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Snapshot {
    history: History,
    edits: Vec<Edit>,
    #[serde(default)]
    other_view_until: ItemNo,
}

impl From<Snapshot> for Context {
    fn from(Snapshot { history, edits, other_view_until }: Snapshot) -> Self {
        let view = View::of(&history, &edits, other_view_until);
        Self { history, edits, other_view_until, past_edits: Arc::default(), view }
    }
}

/// A context from a snapshot equals the one that it was taken of.
impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        let Self { history, edits, other_view_until, past_edits, view } = self;
        let both_know_past = history.knows_past() && other.history.knows_past();
        *history == other.history
            && *edits == other.edits
            && *other_view_until == other.other_view_until
            && *view == other.view
            && (!both_know_past || *past_edits == other.past_edits)
    }
}

impl Context {
    pub(crate) fn history(&self) -> &History {
        &self.history
    }

    pub(crate) fn edits(&self) -> &[Edit] {
        &self.edits
    }

    pub(crate) fn view(&self) -> &View {
        &self.view
    }

    pub(super) fn other_view_until(&self) -> ItemNo {
        self.other_view_until
    }

    /// The view of the history alone.
    pub(super) fn view_without_edits(&self) -> View {
        View::of(&self.history, &[], ItemNo(0))
    }

    /// The edits that no finished reply has followed yet, the latest first.
    pub(crate) fn unanswered_edits(&self) -> impl Iterator<Item = &Edit> {
        let latest = self.edits.iter().rev().take_while(|edit| edit.status != EditStatus::Accepted);
        latest.filter(|edit| edit.status == EditStatus::Sent)
    }

    /// Whether the governor has ever taken old text out of this history, since the host last compacted it.
    pub(crate) fn was_ever_shrunk(&self) -> bool {
        let shrinks = |edit: &Edit| matches!(edit.change, Change::Condense(_) | Change::Evict(_));
        self.edits.iter().any(|edit| shrinks(edit) && edit.made_at > self.history.compacted_at())
    }

    pub(super) fn add_item(&mut self, item: Item) {
        let item = Arc::new(item);
        self.history.push(item.clone());
        self.view.push(item, &self.history);
    }

    pub(super) fn add_edit(&mut self, edit: Edit) {
        self.view.apply(&edit, &self.history);
        self.edits.push(edit);
    }

    /// Adds edits that another session has made on the same history.
    pub(super) fn add_earlier_edits(&mut self, edits: impl IntoIterator<Item = Edit>) {
        self.edits.extend(edits);
        self.edits.sort_by_key(|edit| edit.made_at);
        self.recompute();
    }

    /// A finished reply accepts the edits before it. That does not change the view.
    pub(super) fn accept_edits(&mut self) {
        for edit in self.edits.iter_mut().rev().take_while(|edit| edit.status != EditStatus::Accepted) {
            if edit.status == EditStatus::Sent {
                edit.status = EditStatus::Accepted;
            }
        }
    }

    /// Gives each edit of this branch the status that `new_status` names for it, if that names one.
    pub(super) fn set_status(&mut self, new_status: impl Fn(&Edit) -> Option<EditStatus>) {
        if update(&mut self.edits, new_status) {
            self.recompute();
        }
    }

    /// Likewise for the edits of every branch.
    pub(super) fn set_status_everywhere(&mut self, new_status: impl Fn(&Edit) -> Option<EditStatus>) {
        update(Arc::make_mut(&mut self.past_edits), &new_status);
        self.set_status(new_status);
    }

    /// Marks the latest edit that applies and `is_meant` as not applied. Returns whether there was one.
    pub(super) fn mark_not_applied(&mut self, is_meant: impl Fn(&Change) -> bool) -> bool {
        let Some(edit) = self.edits.iter_mut().rfind(|edit| edit.status.applies() && is_meant(&edit.change))
        else {
            return false;
        };
        edit.status = EditStatus::NotApplied;
        self.recompute();
        true
    }

    /// Notes that the replies up to this fact may have been written under another view.
    pub(super) fn doubt_replies_until(&mut self, fact: ItemNo) {
        if fact > self.other_view_until {
            self.other_view_until = fact;
            self.recompute();
        }
    }

    pub(super) fn compact(&mut self, summary: Item, kept: &[ItemId]) {
        self.history.compact(summary, kept);
        self.set_aside_compacted_edits();
        self.recompute();
    }

    pub(super) fn drop(&mut self, ids: &[ItemId], now: ItemNo) {
        self.history.drop(ids, now);
        self.recompute();
    }

    pub(super) fn rewind(&mut self, rewind: &Rewind, now: ItemNo) {
        let branch = self.history.rewind(rewind, now);
        let all = Arc::make_mut(&mut self.past_edits);
        all.append(&mut self.edits);
        self.edits = all.extract_if(.., |edit| branch.has_edit(edit)).collect();
        self.edits.sort_by_key(|edit| edit.made_at);
        self.set_aside_compacted_edits();
        self.recompute();
    }

    /// An edit from before a compaction matters only to the replies and results that the host has kept.
    fn set_aside_compacted_edits(&mut self) {
        let items = self.history.items().iter();
        let editable = items.filter(|item| matches!(item.kind, ItemKind::Assistant | ItemKind::Result));
        let oldest =
            editable.map(|item| item.no).chain([self.history.compacted_at()]).min().unwrap_or_default();
        let compacted = self.edits.extract_if(.., |edit| edit.made_at < oldest && edit.change.changes_text());
        Arc::make_mut(&mut self.past_edits).extend(compacted);
    }

    fn recompute(&mut self) {
        self.view = View::of(&self.history, &self.edits, self.other_view_until);
    }
}

/// Returns whether any status has changed.
fn update(edits: &mut Vec<Edit>, new_status: impl Fn(&Edit) -> Option<EditStatus>) -> bool {
    let mut has_changed = false;
    for edit in edits {
        let status = new_status(edit).unwrap_or(edit.status);
        has_changed |= status != edit.status;
        edit.status = status;
    }
    has_changed
}
