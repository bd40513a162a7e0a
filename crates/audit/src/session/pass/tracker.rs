//! Follows the context from step to step, with and without the governor, in time that grows only with what changes.

use std::collections::BTreeMap;

use governor_core::FixedItem;
use governor_core::input::Role;
use governor_core::state::{Item, ItemKind, ItemNo, NoteKind, ViewItem};
use governor_core::{Fact, State, Tokens};

use crate::session::audit::Audit;
use crate::session::composition::Composition;
use crate::session::step::Step;

/// Identifies an item. An outline and notes can come with the same request, and so have the same number.
pub(in crate::session) type ItemKey = (ItemNo, ItemKind, Option<NoteKind>);

pub(in crate::session) fn key_of(item: &Item) -> ItemKey {
    (item.no, item.kind, item.note)
}

/// The size of an item's text and arguments with no governor.
pub(in crate::session) fn full_bytes(item: &Item) -> u64 {
    item.text_bytes() + item.all_call_bytes()
}

/// The same as the rules have left it.
pub(in crate::session) fn visible_bytes(item: &ViewItem) -> u64 {
    if item.is_condensed() { 0 } else { item.context_bytes() }
}

/// The tool that an item defines, if it is a tool definition.
pub(in crate::session) fn defined_tool(item: &Item) -> Option<&str> {
    match item.id.as_ref()?.fixed_item()? {
        FixedItem::Tool(name) if item.kind == ItemKind::System => Some(name),
        _ => None,
    }
}

/// The sizes of the texts behind a [`Composition`], in bytes, and of the reasoning, in tokens.
#[derive(Debug, Clone, Copy, Default)]
struct Sizes {
    prompts: u64,
    instructions: u64,
    tool_definitions: u64,
    replies: u64,
    results: u64,
    governor: u64,
    reasoning: u64,
}

/// An item that entered the context, left it, or is shown differently.
pub(in crate::session) struct Change {
    pub before: Option<ViewItem>,
    pub after: Option<ViewItem>,
}

impl Change {
    /// Whether the governor has changed an item that was there before, or has taken back one of its own.
    fn is_edit(&self) -> bool {
        self.before.as_ref().is_some_and(|before| self.after.is_some() || before.is_from_governor())
    }
}

/// Both contexts at one request, fitted to the prompt size that the provider reported.
pub(in crate::session) struct Measurement {
    /// Its `unrecorded` is not filled in yet, and neither is that of `governed`.
    pub untouched: Composition,
    pub governed: Composition,
    /// The share of the recorded text that the provider counted. Another extension may have pruned the rest.
    pub counted: f64,
    /// The tokens that the governor has taken out of the context.
    pub removed: Tokens,
    /// The part of `removed` that is reasoning.
    pub removed_reasoning: Tokens,
}

pub(in crate::session) struct ContextTracker<'a> {
    audit: &'a Audit<'a>,
    /// The last prompt before the first reply. Whatever else precedes that reply is instructions.
    first_prompt: ItemNo,
    first_reply: ItemNo,
    now: Contexts,
}

/// Both contexts after the steps so far.
#[derive(Default)]
struct Contexts {
    state: State,
    /// Every item that the host holds, and those that the governor has added.
    items: BTreeMap<ItemKey, ViewItem>,
    /// How many items the model saw after the last step.
    shown_count: usize,
    untouched: Sizes,
    governed: Sizes,
    fixed_start: Option<Tokens>,
    /// The reasoning that the condensings behind the current outline expected to remove.
    condensed_reasoning: Tokens,
    /// How many steps have changed the way in which an earlier item is shown.
    edits: u64,
}

impl<'a> ContextTracker<'a> {
    pub(in crate::session) fn new(audit: &'a Audit<'a>) -> Self {
        let is_from =
            |role: Role| move |step: &Step<'_>| matches!(&*step.fact, Fact::Message(it) if it.role == role);
        let first_reply = audit.steps.iter().position(is_from(Role::Assistant)).unwrap_or(audit.steps.len());
        let first_prompt =
            audit.steps[..first_reply].iter().rposition(is_from(Role::User)).unwrap_or(first_reply);
        let [first_prompt, first_reply] = [first_prompt, first_reply].map(|index| ItemNo(index as u64 + 1));
        Self { audit, first_prompt, first_reply, now: Contexts::default() }
    }

    pub(in crate::session) fn state(&self) -> &State {
        &self.now.state
    }

    /// Whether the model saw the governed context, and not the untouched one.
    pub(in crate::session) fn is_live(&self) -> bool {
        self.now.state.is_governed()
    }

    /// The estimated size of the text that was really sent.
    pub(in crate::session) fn actual_text(&self) -> Tokens {
        self.in_tokens(if self.is_live() { self.now.governed } else { self.now.untouched }).text()
    }

    /// The estimated size of all text and reasoning that the context would hold without the governor.
    pub(in crate::session) fn untouched_content(&self) -> Tokens {
        self.in_tokens(self.now.untouched).text() + Tokens(self.now.untouched.reasoning)
    }

    /// The same for the items before this one.
    pub(in crate::session) fn content_before(&self, end: ItemNo) -> Tokens {
        let earlier =
            self.now.items.values().take_while(|item| item.no < end).filter(|it| !it.is_from_governor());
        earlier.map(|item| self.audit.rates.tokens(full_bytes(item)) + self.reasoning_of(item)).sum()
    }

    /// By how many tokens the governor has made the text smaller. It is negative if the governor has added more.
    pub(in crate::session) fn hidden_text(&self) -> i64 {
        let size = |sizes| i64::try_from(self.in_tokens(sizes).text().0).unwrap_or(i64::MAX);
        size(self.now.untouched) - size(self.now.governed)
    }

    /// A number that rises whenever the governor changes old text.
    pub(in crate::session) fn edits(&self) -> u64 {
        self.now.edits
    }

    /// The number of the item that the next step brings.
    pub(in crate::session) fn next_item(&self) -> ItemNo {
        ItemNo(self.now.state.latest_fact().0 + 1)
    }

    /// The number of the item that the last step has brought.
    pub(in crate::session) fn latest_item(&self) -> ItemNo {
        ItemNo(self.now.state.latest_fact().0)
    }

    pub(in crate::session) fn holds_reply(&self, reply: ItemNo) -> bool {
        self.now.items.contains_key(&(reply, ItemKind::Assistant, None))
    }

    /// Measures both contexts, given the size of the one that was really sent if that is known.
    pub(in crate::session) fn measure(&self, prompt: Option<Tokens>) -> Measurement {
        let text = self.actual_text();
        let fixed_start = self.now.fixed_start.or(prompt.map(|prompt| prompt - text)).unwrap_or_default();
        let room = prompt.map(|prompt| prompt - fixed_start);
        let counted = room.unwrap_or(text).min(text);
        let [mut untouched, mut governed] = [self.now.untouched, self.now.governed].map(|sizes| {
            let mut parts = self.in_tokens(sizes);
            parts.detail.fixed_start = fixed_start;
            if counted < text { parts.scaled(counted, text) } else { parts }
        });
        // The governor's own text is added last, so nothing has pruned it.
        governed.governor = self.in_tokens(self.now.governed).governor;
        let mut removed_reasoning =
            (untouched.detail.reasoning - governed.detail.reasoning).min(self.now.condensed_reasoning);
        if let Some(room) = room
            && !self.is_live()
        {
            // A provider may drop earlier reasoning by itself. Only what it counted can be saved.
            untouched.detail.reasoning = untouched.detail.reasoning.min(room - text);
            removed_reasoning = removed_reasoning.min(room - text);
        }
        governed.detail.reasoning = untouched.detail.reasoning - removed_reasoning;
        let removed = untouched.text() - (governed.text() - governed.governor) + removed_reasoning;
        let counted = if counted < text { counted.0 as f64 / text.0 as f64 } else { 1.0 };
        Measurement { untouched, governed, counted, removed, removed_reasoning }
    }

    pub(in crate::session) fn advance(&mut self, step: &Step<'_>) -> Vec<Change> {
        if let Fact::Message(reply) = &*step.fact
            && let Some(usage) =
                reply.usage.filter(|usage| self.now.fixed_start.is_none() && usage.prompt() > Tokens(0))
        {
            self.now.fixed_start = Some(usage.prompt() - self.actual_text());
        }
        self.now.state.evolve(step.at, &step.fact, &step.decisions);
        if self.now.state.outline().is_none() {
            self.now.condensed_reasoning = Tokens(0);
        }
        self.now.condensed_reasoning += step.condensing().map(|it| it.reasoning).unwrap_or_default();

        let changes = if step.only_appends() { self.appended() } else { self.compared() };
        self.now.shown_count = self.now.state.items().len();
        self.now.edits += u64::from(changes.iter().any(Change::is_edit));
        for change in &changes {
            if let Some(item) = &change.before {
                self.count(item, u64::saturating_sub);
            }
            if let Some(item) = &change.after {
                self.count(item, u64::saturating_add);
            }
        }
        changes
    }

    fn appended(&mut self) -> Vec<Change> {
        let new = &self.now.state.items()[self.now.shown_count..];
        self.now.items.extend(new.iter().map(|item| (key_of(item), item.clone())));
        new.iter().map(|item| Change { before: None, after: Some(item.clone()) }).collect()
    }

    fn compared(&mut self) -> Vec<Change> {
        let form = |item: &ViewItem| (item.shown(), item.is_condensed(), item.lost_reasoning());
        let added = self
            .now
            .state
            .items()
            .iter()
            .filter(|item| matches!(item.kind, ItemKind::Note | ItemKind::Outline));
        let mut old = std::mem::take(&mut self.now.items);
        let mut changes = Vec::new();
        let follow = |item: &ViewItem| match old.remove(&key_of(item)) {
            Some(same) if form(&same) == form(item) => (key_of(item), same),
            before => {
                changes.push(Change { before, after: Some(item.clone()) });
                (key_of(item), item.clone())
            }
        };
        self.now.items = self.now.state.history().chain(added).map(follow).collect();
        changes.extend(old.into_values().map(|item| Change { before: Some(item), after: None }));
        changes
    }

    fn count(&mut self, item: &ViewItem, apply: fn(u64, u64) -> u64) {
        let is_recalled = item.id.as_ref().is_some_and(|id| self.audit.recalls.contains(id));
        let is_opening = item.no < self.first_reply && item.no != self.first_prompt;
        let is_system_prompt =
            item.id.as_ref().is_some_and(|id| id.fixed_item() == Some(FixedItem::SystemPrompt));
        let part: fn(&mut Sizes) -> &mut u64 = match item.kind {
            ItemKind::Note | ItemKind::Outline => |sizes| &mut sizes.governor,
            ItemKind::Result if is_recalled => |sizes| &mut sizes.governor,
            ItemKind::Result => |sizes| &mut sizes.results,
            ItemKind::Assistant => |sizes| &mut sizes.replies,
            ItemKind::System if defined_tool(item).is_some() => |sizes| &mut sizes.tool_definitions,
            ItemKind::System | ItemKind::User if is_opening || is_system_prompt => {
                |sizes| &mut sizes.instructions
            }
            _ => |sizes| &mut sizes.prompts,
        };
        let reasoning = self.reasoning_of(item).0;
        let governed = (visible_bytes(item), if item.lost_reasoning() { 0 } else { reasoning });
        for (side, (bytes, reasoning)) in
            [(&mut self.now.governed, governed), (&mut self.now.untouched, (full_bytes(item), reasoning))]
        {
            *part(side) = apply(*part(side), bytes);
            side.reasoning = apply(side.reasoning, reasoning);
        }
        self.now.untouched.governor = 0;
    }

    /// Transcripts hold at most a summary of a reply's reasoning, but its output tokens include all of it.
    fn reasoning_of(&self, item: &Item) -> Tokens {
        match self.audit.step_of(item.no).map(|step| &*step.fact) {
            Some(Fact::Message(reply)) if item.kind == ItemKind::Assistant => match reply.usage {
                Some(usage) => usage.output - self.audit.rates.tokens(item.text_bytes() + item.call_bytes),
                None => self.audit.rates.tokens(reply.reasoning_bytes),
            },
            _ => Tokens(0),
        }
    }

    fn in_tokens(&self, sizes: Sizes) -> Composition {
        let mut parts = Composition::default();
        let tokens = |bytes| self.audit.rates.tokens(bytes);
        parts.prompts = tokens(sizes.prompts + sizes.instructions + sizes.tool_definitions);
        [parts.replies, parts.results, parts.governor] =
            [sizes.replies, sizes.results, sizes.governor].map(tokens);
        parts.detail.instructions = tokens(sizes.instructions);
        parts.detail.tool_definitions = tokens(sizes.tool_definitions);
        parts.detail.reasoning = Tokens(sizes.reasoning);
        parts
    }
}
