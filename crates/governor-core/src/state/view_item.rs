//! An item, with what the edits have made of it.

use std::cmp::Reverse;
use std::ops::Deref;
use std::sync::Arc;

use super::item::Item;
use crate::decision::{Reason, Replacement, Rule};
use crate::kinds::ItemKind;
use crate::text::TextRef;
use crate::units::ItemNo;

/// An [`Item`] as a [`View`](super::View) has it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ViewItem {
    item: Arc<Item>,
    /// How it was shortened on arrival.
    pub(super) shortening: Option<Arc<Replacement>>,
    /// What its eviction has left.
    pub(crate) stub: Option<TextRef>,
    pub(super) is_condensed: bool,
    pub(super) lost_reasoning: bool,
    /// The host did not apply its eviction. Trying again would fail again.
    pub(super) eviction_failed: bool,
    /// The host may have removed it, so no new marker may point to it.
    pub(crate) maybe_gone: bool,
}

impl Deref for ViewItem {
    type Target = Item;

    fn deref(&self) -> &Item {
        &self.item
    }
}

impl ViewItem {
    pub(super) fn unedited(item: Arc<Item>) -> Self {
        Self {
            item,
            shortening: None,
            stub: None,
            is_condensed: false,
            lost_reasoning: false,
            eviction_failed: false,
            maybe_gone: false,
        }
    }

    /// Its text as the edits have left it.
    pub fn shown(&self) -> Option<TextRef> {
        self.stub.or(self.shortening.as_ref().map(|shortening| shortening.after)).or(self.text)
    }

    /// The rule that last shortened it.
    pub fn shortened_by(&self) -> Option<Rule> {
        if self.stub.is_some() { Some(Rule::Evict) } else { self.shortening.as_ref().map(|it| it.rule) }
    }

    /// Whether an outline stands in its place, so that the model no longer sees it.
    pub fn is_condensed(&self) -> bool {
        self.is_condensed
    }

    /// Whether this is a reply that the host must send without its reasoning.
    pub fn lost_reasoning(&self) -> bool {
        self.lost_reasoning
    }

    /// The size of [`ViewItem::shown`].
    pub fn shown_bytes(&self) -> u64 {
        self.shown().map_or(0, |text| text.bytes)
    }

    /// How much smaller than the original that is.
    pub fn hidden_bytes(&self) -> u64 {
        self.text_bytes().saturating_sub(self.shown_bytes())
    }

    /// The size of its shown text and its calls.
    pub fn context_bytes(&self) -> u64 {
        self.shown_bytes() + self.all_call_bytes()
    }

    /// Whether no rule may take it out of the context.
    pub(crate) fn is_pinned(&self) -> bool {
        self.must_stay || self.eviction_failed
    }

    /// Whether this is a result that a stub could stand for.
    pub(crate) fn can_have_stub(&self) -> bool {
        self.origin.is_some()
            && self.stub.is_none()
            && !self.is_pinned()
            && self.images.is_none()
            && !self.for_program
    }

    /// The items that its markers point to now.
    pub(crate) fn points_to(&self) -> &[ItemNo] {
        self.markers().map_or(&[], |markers| &markers.sources)
    }

    /// The results whose calls must stay visible for its markers to be followed.
    pub(crate) fn relies_on(&self) -> impl Iterator<Item = ItemNo> {
        self.markers().into_iter().flat_map(|markers| markers.sources.iter().chain(&markers.calls)).copied()
    }

    /// Whether it arrived with a pointer or an overlap marker.
    pub(crate) fn refers_back(&self) -> bool {
        self.shortening
            .as_ref()
            .is_some_and(|it| matches!(it.reason, Reason::Unchanged | Reason::AlreadyVisible))
    }

    /// The key of the host's order. A summary stands before what it kept, which may include an earlier summary.
    pub(super) fn position(&self) -> (Reverse<Option<ItemNo>>, ItemNo) {
        (Reverse((self.kind == ItemKind::Summary).then_some(self.no)), self.no)
    }

    fn markers(&self) -> Option<&Replacement> {
        if self.stub.is_some() { None } else { self.shortening.as_deref() }
    }
}
