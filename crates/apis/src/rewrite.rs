//! Writing a request's body with the governor's edits in it.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use governor_core::ItemId;
use governor_core::input::Role;

use crate::api::Section;
use crate::block::{Content, Element};
use crate::items::{Item, ItemKind};
use crate::json::{Splice, splice};
use crate::request::Request;

/// How the body is to differ from the host's. Names that the request does not have are passed over.
#[derive(Debug, Default)]
pub struct Rewrite<'a> {
    /// For a result: the ref of the text that it must have, and the text to show instead.
    pub replaced: HashMap<&'a ItemId, (&'a str, &'a str)>,
    /// Notes, each with the item that it follows.
    pub notes: Vec<(&'a ItemId, &'a str)>,
    /// The text that stands for the hidden items.
    pub outline: &'a str,
    /// The items that are left out.
    pub hidden: HashSet<&'a ItemId>,
    /// The replies whose reasoning is left out.
    pub without_reasoning: HashSet<&'a ItemId>,
}

/// What becomes of one element.
#[derive(Default)]
struct Changes {
    inside: Vec<Splice>,
    removed_blocks: usize,
    is_removed: bool,
    before: Vec<String>,
    after: Vec<String>,
}

impl Changes {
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
    /// This request's `body` with the edits made; `None` if none of them applies to it.
    pub fn rewrite(&self, body: &str, rewrite: &Rewrite<'_>) -> Option<String> {
        let mut changes: Vec<_> = self.elements.iter().map(|_| Changes::default()).collect();
        let is_condensed =
            self.can_edit_history() && self.items.iter().any(|item| rewrite.hidden.contains(&item.id));
        let mut hidden_calls = HashSet::new();
        for item in &self.items {
            // A result goes or stays with its call, so that the two are always paired.
            let is_hidden = match item.kind {
                ItemKind::Result if !item.calls.is_empty() => hidden_calls.contains(&item.id),
                _ => is_condensed && rewrite.hidden.contains(&item.id),
            };
            if is_hidden {
                hidden_calls.extend(item.calls.iter().map(|(call, _)| call));
                self.remove_blocks(item, |_| true, &mut changes);
            } else if rewrite.without_reasoning.contains(&item.id) {
                self.remove_reasoning(item, &mut changes);
            } else if let Content::Result(output) = self.content(item.first())
                && let Some((_, text)) =
                    rewrite.replaced.get(&item.id).filter(|(of, _)| *of == item.digest.short())
            {
                changes[item.first().element].inside.extend(output.replaced_by(text));
            }
            for (_, note) in
                rewrite.notes.iter().filter(|(after, _)| **after == item.id && self.can_take_notes())
            {
                changes[item.first().element].after.push(self.api.user_message(note).to_string());
            }
        }
        if is_condensed {
            self.place_outline(rewrite, &mut changes);
            self.move_system_messages(body, &mut changes);
        }

        let splices = self.elements.iter().zip(changes).filter_map(|(placed, changes)| {
            let Changes { inside, is_removed, before, after, .. } = changes;
            if inside.is_empty() && !is_removed && before.is_empty() && after.is_empty() {
                return None;
            }
            let own = (!is_removed).then(|| splice(&body[placed.span.clone()], inside).into_owned());
            let elements: Vec<_> = before.into_iter().chain(own).chain(after).collect();
            Some((placed.span.clone(), (!elements.is_empty()).then(|| elements.join(","))))
        });
        match splice(body, splices.collect()) {
            Cow::Owned(changed) => Some(changed),
            Cow::Borrowed(_) => None,
        }
    }

    fn remove_blocks(&self, item: &Item, goes: impl Fn(&Content) -> bool, changes: &mut [Changes]) {
        for &place in item.places.iter().filter(|&&place| goes(self.content(place))) {
            changes[place.element].remove(&self.elements[place.element].element, place.block);
        }
    }

    fn remove_reasoning(&self, reply: &Item, changes: &mut [Changes]) {
        self.remove_blocks(reply, |content| matches!(content, Content::Reasoning(_)), changes);
        for place in reply.places.iter().filter(|place| place.block == 0) {
            let members = &self.elements[place.element].element.reasoning_members;
            changes[place.element].inside.extend(members.iter().map(|member| (member.clone(), None)));
        }
    }

    /// The outline opens the conversation, after the host's summary and the instructions in its first message.
    fn place_outline(&self, rewrite: &Rewrite<'_>, changes: &mut [Changes]) {
        let Some(first) =
            self.items.iter().find(|item| item.is_conversation() && item.kind != ItemKind::Summary)
        else {
            return;
        };
        let (changes, outline) =
            (&mut changes[first.first().element], self.api.user_message(rewrite.outline));
        let place = if rewrite.hidden.contains(&first.id) { &mut changes.after } else { &mut changes.before };
        place.insert(0, outline.to_string());
    }

    /// Where a system message must stand between a user message and a reply, one that has lost its neighbours moves
    /// to the next such place, and is joined with any others there.
    fn move_system_messages(&self, body: &str, changes: &mut [Changes]) {
        let (mut waiting, mut follows_user) = (Vec::new(), false);
        let settle = |waiting: &mut Vec<usize>, changes: &mut [Changes], place: usize| {
            let messages: Vec<_> =
                waiting.iter().map(|&index| &body[self.elements[index].span.clone()]).collect();
            if waiting[..] != [place]
                && !waiting.is_empty()
                && let Some(joined) = self.api.join_system_messages(&messages)
            {
                waiting.iter().for_each(|&index| changes[index].is_removed = true);
                changes[place].after.push(joined);
            }
            waiting.clear();
        };
        for (index, placed) in
            self.elements.iter().enumerate().filter(|(_, placed)| placed.section == Section::Messages)
        {
            follows_user |= !changes[index].before.is_empty();
            match placed.element.role {
                _ if changes[index].is_removed => {}
                Role::System => waiting.push(index),
                Role::User => follows_user = true,
                _ if std::mem::take(&mut follows_user) && changes[index].before.is_empty() => {
                    settle(&mut waiting, changes, index - 1);
                }
                _ => {}
            }
            follows_user |= !changes[index].after.is_empty();
        }
        settle(&mut waiting, changes, self.elements.len() - 1);
    }
}
