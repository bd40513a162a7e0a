//! The visible texts that a marker can point into.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::decision::Rule;
use crate::input::Ability;
use crate::rules::marker::Gap;
use crate::rules::new_result::NewResult;
use crate::state::{ItemNo, ViewItem};
use crate::text::sketch::SketchIndex;
use crate::text::{Form, TextRef, Texts};

/// The markers that point to one text must save this much together. A chance match of a few lines is not worth the model's looking up.
pub(super) const MIN_SOURCE_BYTES: usize = 160;
/// Larger texts are not compared. Few windows could hold one.
pub(super) const MAX_TEXT_BYTES: usize = 1 << 20;
/// A marker keeps its target from being evicted: at most this many bytes for each that it saves.
const MAX_HELD_PER_BYTE: usize = 32;
/// How many of the latest texts are searched, and how many of the most similar are compared line by line.
const SEARCHED: usize = 256;
const COMPARED: usize = 12;

/// The gaps for a result's repeated runs, and the items that their markers rely on.
#[derive(Default)]
pub(super) struct Repeats {
    pub gaps: Vec<Gap>,
    pub sources: BTreeSet<ItemNo>,
    pub calls: BTreeSet<ItemNo>,
}

/// A visible text that a marker could point into.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub item: &'a ViewItem,
    pub text: TextRef,
    /// Whether the text is the item's result, or the arguments of its call.
    pub form: Form,
}

impl Place<'_> {
    /// The fewest bytes that markers must save for pointing here to be worthwhile.
    pub(super) fn min_saved_bytes(&self, new: &NewResult<'_>) -> usize {
        let evicts = new.policy.evict && new.state.setup().can(Ability::Evict);
        let is_held_back = evicts && self.item.origin.is_some() && self.form == Form::AsItIs;
        MIN_SOURCE_BYTES.max(usize::from(is_held_back) * self.text.bytes as usize / MAX_HELD_PER_BYTE)
    }
}

/// The visible texts that share the most lines with the new one, best first.
pub(super) fn similar<'a>(new: &NewResult<'a>, own: &SketchIndex, texts: &mut Texts<'_>) -> Vec<Place<'a>> {
    if own.is_empty() {
        return Vec::new();
    }
    let places = new.state.pointer_targets().flat_map(|item| {
        let shown = if item.shortened_by() != Some(Rule::Evict) { item.shown() } else { None };
        let arguments = item.origin.as_ref().map(|origin| origin.input);
        [(shown, Form::AsItIs), (arguments, Form::Arguments)]
            .into_iter()
            .filter_map(move |(text, form)| Some(Place { item, text: text?, form }))
    });
    let mut similar: Vec<_> = places
        .filter(|place| (MIN_SOURCE_BYTES as u64..=MAX_TEXT_BYTES as u64).contains(&place.text.bytes))
        .take(SEARCHED)
        // A text that was erased is simply no source.
        .filter_map(|place| Some((own.shared_with(&texts.sketch(&place.text).ok()?).count(), place)))
        .filter(|(shared, _)| *shared > 0)
        .collect();
    similar.sort_by_key(|(shared, place)| (Reverse(*shared), Reverse(place.item.no)));
    similar.into_iter().take(COMPARED).map(|(_, place)| place).collect()
}
