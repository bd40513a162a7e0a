//! The items that the model sees, and those that an outline stands for.

mod edits;
mod host_changes;
mod inheritance;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::item::{Item, ItemKind};
use crate::json::is_default;
use crate::units::ItemNo;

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
    /// Snapshots leave them out, so that their size follows the context and not the session. Copies share them.
    #[serde(skip)]
    past: Option<Arc<Vec<(Item, ItemNo)>>>,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            condensed: Vec::new(),
            shown_bytes: 0,
            full_bytes: 0,
            pointing_since: ItemNo(0),
            past: Some(Arc::default()),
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
        self.recent()
            .iter()
            .rev()
            .filter(|item| item.no > self.pointing_since && !item.maybe_gone && !item.for_program)
    }

    /// How often the text of this new result has left the context; 0 if the model still sees it.
    pub(super) fn times_left(&self, new: &Item) -> u32 {
        let condensed = &self.condensed[self.condensed.len().saturating_sub(LOOK_BACK)..];
        let earlier = condensed.iter().chain(self.recent()).rfind(|earlier| new.repeats(earlier));
        earlier
            .filter(|earlier| earlier.is_condensed() || earlier.stub.is_some())
            .map_or(0, |left| left.times_left + 1)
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

    /// Moves the other items to the past. [`Self::rearrange`] must follow.
    fn retain(&mut self, now: ItemNo, stays: impl Fn(&Item) -> bool) {
        for items in [&mut self.items, &mut self.condensed] {
            let leaving: Vec<_> = items.extract_if(.., |item| !stays(item)).map(|item| (item, now)).collect();
            if let Some(past) = &mut self.past {
                Arc::make_mut(past).extend(leaving);
            }
        }
    }

    /// As [`Self::rearrange`], and also for what a rewind could restore.
    fn rewrite_history(&mut self, stays: impl Fn(&mut Item) -> bool) {
        self.past.iter_mut().for_each(|past| Arc::make_mut(past).retain_mut(|(item, _)| stays(item)));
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
