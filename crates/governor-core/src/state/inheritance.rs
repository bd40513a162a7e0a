//! Copying the edits of one session into another that has the same history, as a fork does.

use std::collections::{BTreeMap, BTreeSet};

use super::State;
use super::context::Context;
use crate::decision::{Evictee, Listing, Reason, Replacement};
use crate::edit::{Change, Edit, EditStatus, Outline};
use crate::fact::{EditsByName, Inheritance, InheritedEdits};
use crate::ids::SessionId;
use crate::kinds::{ItemKind, NoteKind};
use crate::text::{TextRef, Texts};
use crate::units::{ItemNo, Tokens};

/// Translates the numbers of one session's facts into those of another with the same history.
struct Numbering(BTreeMap<ItemNo, ItemNo>);

impl Numbering {
    fn between(source: &Context, copy: &Context) -> Self {
        let by_name: BTreeMap<_, _> =
            copy.history().items().iter().filter_map(|item| Some((item.id.as_ref()?, item.no))).collect();
        // The copy may have the host's own messages in other places, so only the conversation counts.
        let conversation = source.history().items().iter().filter(|item| item.kind != ItemKind::System);
        Self(conversation.filter_map(|item| Some((item.no, *by_name.get(item.id.as_ref()?)?))).collect())
    }

    fn of_items(&self, items: &[ItemNo]) -> Vec<ItemNo> {
        items.iter().filter_map(|item| self.0.get(item).copied()).collect()
    }

    /// The copy's number for the last item that had arrived by this fact of the source.
    fn of_fact(&self, fact: ItemNo) -> ItemNo {
        self.0.range(..=fact).next_back().map_or(ItemNo(0), |(_, copy)| *copy)
    }
}

impl State {
    /// The edits of this session, whose id is `from`, for a `copy` of its history. The copy has those up to its own fact
    /// `known_until` already.
    pub fn edits_for_copy(
        &self,
        from: SessionId,
        copy: &Self,
        known_until: ItemNo,
        texts: &mut Texts<'_>,
    ) -> Inheritance {
        let numbering = Numbering::between(&self.context, &copy.context);
        let mut other_view_until = self.context.other_view_until();
        let mut edits = Vec::new();
        for edit in self.context.edits().iter().filter(|edit| edit.change.changes_text()) {
            // The host's summary has replaced these, and the copy does not know where that happened.
            let adds_text = matches!(edit.change, Change::Condense(_) | Change::Note { .. });
            let is_replaced = adds_text && edit.made_at < self.context.history().compacted_at();
            if !edit.status.applies() {
                other_view_until = other_view_until.max(edit.status.seen_until().unwrap_or_default());
                continue;
            }
            let change = match &edit.change {
                Change::Condense(outline) if is_replaced && !outline.keeps_reasoning => {
                    Change::RemoveReasoning { go_on: None }
                }
                _ if is_replaced => continue,
                Change::Shorten(_) if !numbering.0.contains_key(&edit.made_at) => continue,
                Change::Shorten(shortening) => {
                    let sources = numbering.of_items(&shortening.sources);
                    let calls = numbering.of_items(&shortening.calls);
                    Change::Shorten(Replacement { sources, calls, ..(**shortening).clone() }.into())
                }
                Change::Evict(evictee) if !texts.exists(&evictee.before) => {
                    other_view_until = self.now;
                    continue;
                }
                Change::Condense(outline) => {
                    let stored = outline.listings.iter().take_while(|listing| texts.exists(&listing.text));
                    let listings =
                        stored.map(|it| Listing { last_item: numbering.of_fact(it.last_item), ..*it });
                    Change::Condense(Outline { listings: listings.collect(), ..(**outline).clone() }.into())
                }
                same @ (Change::Evict(_)
                | Change::RemoveReasoning { .. }
                | Change::Note { .. }
                | Change::Cache(_)) => same.clone(),
            };
            let made_at = numbering.of_fact(edit.made_at);
            if change.texts().any(|text| !texts.exists(&text)) {
                other_view_until = self.now;
            } else if made_at > known_until && edit.status != EditStatus::Proposed {
                edits.push(Edit { made_at, change, status: EditStatus::Accepted });
            }
        }
        // An edit that no longer applies matters only if the source's reasoning still suffers from it.
        let is_stale = self.view().has_stale_reasoning() || other_view_until == self.now;
        let other_view_until = if is_stale { numbering.of_fact(other_view_until) } else { ItemNo(0) };
        let is_new = |text: &&TextRef| {
            known_until == ItemNo(0)
                && texts.exists(text)
                && copy.all_items().any(|item| item.text == Some(**text))
        };
        let kept = self.kept_texts.iter().filter(is_new).copied().collect();
        Inheritance { from, edits, other_view_until, kept }
    }

    pub(super) fn inherit(&mut self, inherited: &InheritedEdits) {
        match inherited {
            InheritedEdits::InPlace(inheritance) => {
                self.context.add_earlier_edits(inheritance.edits.iter().cloned());
                self.kept_texts.extend(&inheritance.kept);
                for edit in &inheritance.edits {
                    if let Change::Note { kind: NoteKind::Hint, text } = edit.change {
                        self.add_hint(text);
                    }
                }
                self.context.doubt_replies_until(inheritance.other_view_until);
            }
            InheritedEdits::ByName(edits) => self.context.add_earlier_edits(self.edits_from_names(edits)),
        }
        self.just_forked = true;
        self.steer_fired = self.view().has_note(NoteKind::Checkpoint);
    }

    /// Reads the form in which journals of format 3 hold a fork's edits.
    fn edits_from_names(&self, edits: &EditsByName) -> Vec<Edit> {
        let items: BTreeMap<_, _> = self
            .context
            .history()
            .items()
            .iter()
            .filter_map(|item| Some((item.id.as_ref()?, item)))
            .collect();
        let numbers =
            |names: &[_]| names.iter().filter_map(|name| Some(items.get(name)?.no)).collect::<Vec<_>>();
        let mut changes = Vec::new();
        for result in &edits.results {
            let Some((item, before)) = items.get(&result.call).and_then(|item| Some((item, item.text?)))
            else {
                continue;
            };
            let call = result.call.clone();
            let after = result.shown;
            let change = match result.cut {
                Some((rule, reason)) => {
                    let sources = numbers(&result.sources);
                    let calls = numbers(&result.calls);
                    Change::Shorten(
                        Replacement { call, rule, reason, before, after, gaps: Vec::new(), sources, calls }
                            .into(),
                    )
                }
                None => Change::Evict(Evictee { call, reason: Reason::Inherited, before, after }.into()),
            };
            changes.push((item.no, change));
        }
        if let Some(last) = numbers(&edits.without_reasoning).into_iter().max() {
            changes.push((last, Change::RemoveReasoning { go_on: None }));
        }
        if let Some(text) = edits.outline {
            let condensed: BTreeSet<_> = edits.condensed.iter().collect();
            let kept =
                items.keys().filter(|name| !condensed.contains(*name)).map(|name| (*name).clone()).collect();
            let outline = Outline {
                listings: Vec::new(),
                neighbours: Vec::new(),
                text,
                kept,
                keeps_reasoning: true,
                reasoning: Tokens(0),
                go_on: None,
            };
            let last_condensed = numbers(&edits.condensed).into_iter().max().unwrap_or_default();
            changes.push((last_condensed, Change::Condense(outline.into())));
        }
        for (after, kind, text) in &edits.notes {
            changes.extend(items.get(after).map(|item| (item.no, Change::Note { kind: *kind, text: *text })));
        }
        changes
            .into_iter()
            .map(|(made_at, change)| Edit { made_at, change, status: EditStatus::Accepted })
            .collect()
    }
}
