//! What the model sees: a history with its edits applied.
//!
//! A view only moves forward. When an edit's status changes, or the host changes its history, it is computed anew.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::history::History;
use super::item::Item;
use super::view_item::ViewItem;
use crate::decision::Evictee;
use crate::edit::{CacheChoice, Change, Edit, EditStatus, Outline};
use crate::kinds::{ItemKind, NoteKind};
use crate::text::TextRef;
use crate::units::{ItemNo, Tokens};

/// The rules look back over this many items, which is more than fit any window. It bounds the work per input
/// when a host never reports a compaction.
const LOOK_BACK: usize = 2_000;

/// A history with its edits applied.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct View {
    /// What the model sees, in order.
    items: Vec<ViewItem>,
    /// The host's items that the outline stands for, in the host's order.
    condensed: Vec<ViewItem>,
    /// The edit that has made the outline.
    outline_edit: Option<Arc<Outline>>,
    shown_bytes: u64,
    /// The size of the text if nothing had been shortened or condensed.
    full_bytes: u64,
    /// The estimated size of the reasoning that has gone with the condensings.
    removed_reasoning: Tokens,
    cache: Option<CacheChoice>,
    /// The replies up to this fact were written under another view.
    other_view_until: ItemNo,
    /// One of those replies still has its reasoning.
    has_stale_reasoning: bool,
}

impl View {
    /// Applies `edits`, which are in order. The replies up to the fact `other_view_until` may have had other edits.
    pub(super) fn of(history: &History, edits: &[Edit], other_view_until: ItemNo) -> Self {
        let mut view = Self { other_view_until, ..Self::default() };
        let mut edits = edits.iter().peekable();
        for item in history.items() {
            while let Some(edit) = edits.next_if(|edit| edit.made_at < item.no) {
                view.apply(edit, history);
            }
            view.push(item.clone(), history);
        }
        for edit in edits {
            view.apply(edit, history);
        }
        view
    }

    /// What the model sees, in order. An outline follows the system's items and the host's summary.
    pub fn items(&self) -> &[ViewItem] {
        &self.items
    }

    /// Every item that the host holds, in the host's order: also the [condensed](ViewItem::is_condensed) ones, and
    /// neither an outline nor a note.
    pub fn history(&self) -> impl Iterator<Item = &ViewItem> {
        merged(&self.items, &self.condensed)
    }

    /// The end of [`View::history`], which is all that the rules read. It reaches back [`LOOK_BACK`] condensed items.
    pub(crate) fn latest_history(&self) -> Vec<&ViewItem> {
        merged(&self.items, latest(&self.condensed)).skip_while(|item| self.is_earlier(item)).collect()
    }

    /// The part of [`View::history`] before that.
    pub(crate) fn earlier_history(&self) -> impl Iterator<Item = &ViewItem> {
        self.history().take_while(|item| self.is_earlier(item))
    }

    fn is_earlier(&self, item: &ViewItem) -> bool {
        self.condensed.len() > LOOK_BACK && item.position() < latest(&self.condensed)[0].position()
    }

    pub(crate) fn outline_edit(&self) -> Option<&Outline> {
        self.outline_edit.as_deref()
    }

    /// The newest item that the outline stands for.
    pub(crate) fn last_condensed(&self) -> Option<&ViewItem> {
        self.condensed.last()
    }

    /// The outline, if the context has been condensed.
    pub fn outline(&self) -> Option<&ViewItem> {
        self.items.get(self.opening_len()).filter(|item| item.kind == ItemKind::Outline)
    }

    /// The items that the rules consider.
    pub(crate) fn recent(&self) -> &[ViewItem] {
        latest(&self.items)
    }

    /// Whether a result is shortened, or the governor has added text. A note to go on only comes with another change,
    /// and a hint is the user's own text.
    pub(crate) fn is_edited(&self) -> bool {
        let is_added = |item: &ViewItem| {
            item.is_from_governor() && !matches!(item.note, Some(NoteKind::GoOn | NoteKind::Hint))
        };
        self.items.iter().any(|item| item.shortened_by().is_some() || is_added(item))
    }

    pub(crate) fn has_note(&self, kind: NoteKind) -> bool {
        self.items.iter().any(|item| item.note == Some(kind))
    }

    /// Whether a reply has reasoning that was written under another view.
    pub(crate) fn has_stale_reasoning(&self) -> bool {
        self.has_stale_reasoning
    }

    pub(crate) fn cache(&self) -> Option<CacheChoice> {
        self.cache
    }

    pub(crate) fn shown_bytes(&self) -> u64 {
        self.shown_bytes
    }

    pub(crate) fn full_bytes(&self) -> u64 {
        self.full_bytes
    }

    /// How much smaller the edits have made the text.
    pub(crate) fn hidden_bytes(&self) -> u64 {
        self.full_bytes.saturating_sub(self.shown_bytes)
    }

    pub(super) fn removed_reasoning(&self) -> Tokens {
        self.removed_reasoning
    }

    /// How often the text of this new result has left the context; 0 if the model still sees it.
    pub(super) fn times_removed(&self, new: &Item) -> u32 {
        match latest(&self.condensed).iter().chain(self.recent()).rfind(|earlier| new.repeats(earlier)) {
            Some(earlier) if earlier.is_condensed || earlier.stub.is_some() => earlier.times_removed + 1,
            _ => 0,
        }
    }

    /// Adds the latest item of `history`.
    pub(super) fn push(&mut self, item: Arc<Item>, history: &History) {
        let mut item = ViewItem::unedited(item);
        item.maybe_gone = history.is_doubtful(&item);
        self.has_stale_reasoning |= item.kind == ItemKind::Assistant && item.no <= self.other_view_until;
        self.shown_bytes += item.context_bytes();
        self.full_bytes += item.context_bytes();
        if item.kind == ItemKind::Summary {
            self.items.insert(0, item);
        } else {
            self.items.push(item);
        }
    }

    /// Applies an edit that was made after all the items so far.
    pub(super) fn apply(&mut self, edit: &Edit, history: &History) {
        if !edit.status.applies() {
            return self.pass_over(edit);
        }
        // The host's own summary has replaced whatever the governor had added before it.
        let adds_text = edit.made_at >= history.compacted_at();
        let mut note = None;
        match &edit.change {
            Change::Shorten(shortening) => {
                let is_its_result =
                    |item: &ViewItem| item.no == edit.made_at && item.text == Some(shortening.before);
                if self.items.last().is_some_and(is_its_result) {
                    self.change_item(self.items.len() - 1, |item| item.shortening = Some(shortening.clone()));
                }
            }
            Change::Evict(evictee) => {
                if let Some(index) = self.find_result(evictee) {
                    self.change_item(index, |item| item.stub = Some(evictee.after));
                }
            }
            Change::Condense(outline) => {
                if !outline.keeps_reasoning {
                    self.remove_reasoning();
                }
                if adds_text {
                    self.condense(outline, edit.made_at);
                }
                note = outline.go_on.map(|text| (NoteKind::GoOn, text));
            }
            Change::RemoveReasoning { go_on } => {
                self.remove_reasoning();
                note = go_on.map(|text| (NoteKind::GoOn, text));
            }
            Change::Note { kind, text } => note = Some((*kind, *text)),
            Change::Cache(choice) => self.cache = Some(*choice),
        }
        if adds_text && let Some((kind, text)) = note {
            let note = Item { note: Some(kind), ..self.own_item(edit.made_at, ItemKind::Note, text) };
            self.push(note.into(), history);
        }
    }

    /// Notes what follows from an edit that does not apply.
    fn pass_over(&mut self, edit: &Edit) {
        if edit.change.changes_text() {
            self.other_view_until = self.other_view_until.max(edit.status.seen_until().unwrap_or_default());
        }
        if let (Change::Evict(evictee), EditStatus::NotApplied) = (&edit.change, edit.status)
            && let Some(index) = self.find_result(evictee)
        {
            self.items[index].eviction_failed = true;
        }
    }

    fn condense(&mut self, outline: &Arc<Outline>, made_at: ItemNo) {
        self.outline_edit = Some(outline.clone());
        let kept: BTreeSet<_> = outline.kept.iter().collect();
        let item = ViewItem::unedited(self.own_item(made_at, ItemKind::Outline, outline.text).into());
        let leaves = |item: &mut ViewItem| {
            !item.is_lasting_system_text() && item.id.as_ref().is_none_or(|id| !kept.contains(id))
        };
        let mut leaving: Vec<_> = self.items.extract_if(.., leaves).collect();
        self.shown_bytes -= leaving.iter().map(ViewItem::context_bytes).sum::<u64>();
        self.full_bytes -=
            leaving.iter().filter(|item| item.note.is_some()).map(ViewItem::shown_bytes).sum::<u64>();
        leaving.retain(|item| !item.is_from_governor());
        for item in &mut leaving {
            item.is_condensed = true;
        }

        // Only an item that stayed at an earlier condensing can be out of order, so most of the list needs no sorting.
        let first_leaving = leaving.first().map(ViewItem::position);
        let in_order =
            self.condensed.partition_point(|item| first_leaving.is_none_or(|first| item.position() < first));
        self.condensed.append(&mut leaving);
        self.condensed[in_order..].sort_by_key(ViewItem::position);

        self.shown_bytes += outline.text.bytes;
        self.removed_reasoning += outline.reasoning;
        self.items.insert(self.opening_len(), item);
    }

    fn remove_reasoning(&mut self) {
        self.has_stale_reasoning = false;
        for item in self.items.iter_mut().filter(|item| item.kind == ItemKind::Assistant) {
            item.lost_reasoning = true;
        }
    }

    /// The number of items that stand before an outline.
    fn opening_len(&self) -> usize {
        self.items.iter().take_while(|item| matches!(item.kind, ItemKind::System | ItemKind::Summary)).count()
    }

    fn own_item(&self, no: ItemNo, kind: ItemKind, text: TextRef) -> Item {
        Item::new(no, self.items.last().map_or(0, |last| last.turn), kind, Some(text))
    }

    fn find_result(&self, evictee: &Evictee) -> Option<usize> {
        self.items.iter().rposition(|item| {
            item.kind == ItemKind::Result
                && item.text == Some(evictee.before)
                && item.id.as_ref() == Some(&evictee.call)
        })
    }

    fn change_item(&mut self, index: usize, change: impl FnOnce(&mut ViewItem)) {
        let item = &mut self.items[index];
        self.shown_bytes -= item.shown_bytes();
        change(item);
        self.shown_bytes += item.shown_bytes();
    }
}

/// The host's items among the `visible` ones, and the `condensed` ones, in the host's order.
fn merged<'a>(visible: &'a [ViewItem], condensed: &'a [ViewItem]) -> impl Iterator<Item = &'a ViewItem> {
    let mut visible = visible.iter().filter(|item| !item.is_from_governor()).peekable();
    let mut condensed = condensed.iter().peekable();
    std::iter::from_fn(move || {
        let next_visible = visible.peek().map(|item| item.position());
        let comes_first = |item: &&ViewItem| next_visible.is_none_or(|next| item.position() < next);
        condensed.next_if(comes_first).or_else(|| visible.next())
    })
}

fn latest(items: &[ViewItem]) -> &[ViewItem] {
    &items[items.len().saturating_sub(LOOK_BACK)..]
}
