//! Writing a request's body with the governor's edits in it.

mod messages;
mod order;

use foldhash::{HashMap, HashSet};
use std::borrow::Cow;

use governor_core::ItemId;
use governor_core::overlay::{NotePurpose, Overlay};

use self::messages::Message;
use crate::api::Section;
use crate::block::{Content, Element};
use crate::cache_marks;
use crate::items::{Item, ItemKind, Placed, elements_of};
use crate::json::{Json, Splice, splice};
use crate::request::Request;

/// What becomes of one element.
#[derive(Default)]
struct Changes<'a> {
    inside: Vec<Splice>,
    removed_blocks: usize,
    is_removed: bool,
    before: Vec<Message<'a>>,
    after: Vec<Message<'a>>,
}

impl Changes<'_> {
    fn remove(&mut self, element: &Element, block: usize) {
        self.removed_blocks += 1;
        match &element.blocks[block].span {
            Some(span) if self.removed_blocks < element.blocks.len() => {
                self.inside.push((span.clone(), None))
            }
            _ => self.is_removed = true,
        }
    }
}

impl Request {
    /// This request's `body` with the edits made; `None` if none of them applies to it. Names that the request does
    /// not have are passed over.
    pub fn rewrite(&self, body: &str, edits: &Overlay) -> Option<String> {
        if edits.is_empty() {
            return None;
        }
        let hidden: HashSet<_> = edits.outline.iter().flat_map(|outline| &outline.hidden).collect();
        let replaced: HashMap<_, _> = edits.replaced.iter().map(|result| (&result.call, result)).collect();
        let without_reasoning: HashSet<_> = edits.without_reasoning.iter().collect();
        let mut changes: Vec<_> = self.elements.iter().map(|_| Changes::default()).collect();
        let is_condensed = self.can_edit_history() && self.items.iter().any(|item| hidden.contains(&item.id));
        let mut hidden_calls = HashSet::default();
        let form = self.api.facts();
        for (index, item) in self.items.iter().enumerate() {
            // A result goes or stays with its call, so that the two are always paired.
            let is_hidden = match item.kind {
                ItemKind::Result if !item.calls.is_empty() => hidden_calls.contains(&item.id),
                _ => {
                    is_condensed
                        && hidden.contains(&item.id)
                        && !elements_of(&self.elements, item).any(|it| it.must_stay)
                }
            };
            if is_hidden {
                hidden_calls.extend(item.calls.iter().map(|(call, _)| call));
                self.remove_blocks(item, |_| true, &mut changes);
            } else if without_reasoning.contains(&item.id) {
                self.remove_reasoning(item, &mut changes);
            } else if let Content::Result(output) = self.content(item.first())
                && let Some(shown) =
                    replaced.get(&item.id).filter(|shown| shown.reference == item.digest.short())
            {
                changes[item.first().element].inside.extend(output.replaced_by(&shown.text));
            }
            for note in edits
                .notes
                .iter()
                .filter(|note| note.after.as_ref() == Some(&item.id) && self.can_take_notes())
            {
                // Nothing may stand between the results of one reply.
                let results = self.items[index..].iter().take_while(|item| item.kind == ItemKind::Result);
                let at = results.last().unwrap_or(item).first().element;
                let begins_turn = note.purpose == NotePurpose::GoOn;
                changes[at].after.push(Message { begins_turn, ..Message::user(form, at, &note.text) });
            }
        }
        if let Some(outline) = edits.outline.as_ref()
            && is_condensed
        {
            self.place_outline(&outline.text, &hidden, &mut changes);
        }
        let mut splices = self.lengthen_cache_marks(body, edits.cache_seconds, &mut changes);
        let new_mark = if self.cache_seconds().is_none() { edits.cache_seconds } else { None };
        let (system_mark, message_mark) =
            if edits.cache_only_system { (new_mark, None) } else { (None, new_mark) };
        splices.extend(system_mark.and_then(|seconds| self.mark_system_prompt(body, seconds)));
        splices.extend(self.splices(body, changes, is_condensed, message_mark));
        let changed = splice(body, splices);
        match changed {
            _ if cache_marks::of_settings(&self.settings)
                .is_some_and(|own| Some(own) < edits.cache_seconds) =>
            {
                cache_marks::with_longer_top_level_mark(&changed)
            }
            Cow::Owned(changed) => Some(changed),
            Cow::Borrowed(_) => None,
        }
    }

    /// The change that has the tools and the system prompt cached.
    fn mark_system_prompt(&self, body: &str, seconds: u32) -> Option<Splice> {
        let is_fixed_text =
            |placed: &&Placed| placed.section != Section::Messages && !placed.element.blocks.is_empty();
        let last = self.elements.iter().rfind(is_fixed_text)?.span.clone();
        Some((
            last.clone(),
            Some(cache_marks::marked(self.api.facts().cache_marks?, Json(&body[last]), seconds)?),
        ))
    }

    /// Adds the changes to the marks in messages to `changes`, and returns those to the tools and the system prompt.
    fn lengthen_cache_marks(
        &self,
        body: &str,
        wanted: Option<u32>,
        changes: &mut [Changes<'_>],
    ) -> Vec<Splice> {
        let mut outside = Vec::new();
        for (placed, changes) in self.elements.iter().zip(changes) {
            for (mark, _) in placed.element.cache_marks.iter().filter(|(_, seconds)| Some(*seconds) < wanted)
            {
                let in_body = placed.span.start + mark.start..placed.span.start + mark.end;
                let Some(longer) = cache_marks::lengthened(&body[in_body.clone()]) else { continue };
                match placed.section {
                    Section::Messages => changes.inside.push((mark.clone(), Some(longer))),
                    _ => outside.push((in_body, Some(longer))),
                }
            }
        }
        outside
    }

    /// Makes the changes, puts the messages into a valid order, and says what then stands in each element's place.
    fn splices<'a>(
        &self,
        body: &'a str,
        changes: Vec<Changes<'a>>,
        is_condensed: bool,
        mark: Option<u32>,
    ) -> Vec<Splice> {
        let mut messages = Vec::new();
        let conversation =
            || self.elements.iter().enumerate().filter(|(_, placed)| placed.section == Section::Messages);
        let first = conversation().next().map_or(0, |(first, _)| first);
        for ((at, placed), changes) in conversation().zip(changes.into_iter().skip(first)) {
            let own =
                || Message::of_host(&placed.element, at, splice(&body[placed.span.clone()], changes.inside));
            messages.extend(
                changes.before.into_iter().chain((!changes.is_removed).then(own)).chain(changes.after),
            );
        }
        if is_condensed && self.api.facts().places_system_messages_strictly {
            messages = order::move_system_messages(self.api.facts(), messages);
        }
        let roles: Vec<_> =
            conversation().map(|(_, placed)| messages::Speaker::of(&placed.element)).collect();
        if is_condensed {
            messages = order::join_settings(messages);
        }
        let mut messages = order::alternate(self.api, &roles, messages);
        if let Some(last) = messages.last_mut()
            && let Some(marked) = mark.and_then(|seconds| {
                cache_marks::marked_message(self.api.facts().cache_marks?, &last.json, seconds)
            })
        {
            last.json = marked.into();
        }
        let mut messages = messages.into_iter().peekable();

        let splices = conversation().filter_map(|(at, placed)| {
            let here = std::iter::from_fn(|| messages.next_if(|message| message.place <= at));
            match &here.map(|message| message.json).collect::<Vec<_>>()[..] {
                [Cow::Borrowed(json)] if std::ptr::eq(*json, &body[placed.span.clone()]) => None,
                here => Some((placed.span.clone(), (!here.is_empty()).then(|| here.join(",")))),
            }
        });
        splices.collect()
    }

    fn remove_blocks(&self, item: &Item, goes: impl Fn(&Content) -> bool, changes: &mut [Changes<'_>]) {
        for &place in item.places.iter().filter(|&&place| goes(self.content(place))) {
            changes[place.element].remove(&self.elements[place.element].element, place.block);
        }
    }

    fn remove_reasoning(&self, reply: &Item, changes: &mut [Changes<'_>]) {
        if elements_of(&self.elements, reply).any(|element| element.needs_reasoning) {
            return;
        }
        self.remove_blocks(reply, |content| matches!(content, Content::Reasoning(_)), changes);
        for place in reply.places.iter().filter(|place| place.block == 0) {
            let members = &self.elements[place.element].element.reasoning_members;
            changes[place.element].inside.extend(members.iter().map(|member| (member.clone(), None)));
        }
    }

    /// The outline opens the conversation, after the host's summary and the instructions in its first message.
    fn place_outline(&self, outline: &str, hidden: &HashSet<&ItemId>, changes: &mut [Changes<'_>]) {
        let opens = |item: &&Item| item.is_conversation() && item.kind != ItemKind::Summary;
        let Some(first) = self.items.iter().find(opens) else { return };
        let at = first.first().element;
        let place = if hidden.contains(&first.id) { &mut changes[at].after } else { &mut changes[at].before };
        place.insert(0, Message::user(self.api.facts(), at, outline));
    }
}
