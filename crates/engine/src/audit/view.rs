//! The context, followed from step to step at the cost of what changes.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use governor_core::input::Mode;
use governor_core::state::{Item, ItemKind};
use governor_core::{Fact, State, Tokens};
use serde::Serialize;

use super::twin::scale;
use super::{Audit, Step};

/// Tokens by what they are. The sum is the size of the prompt; the parts are estimated from their text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Composition {
    /// What no event records: the system prompt, tool schemas, reasoning and images.
    pub unrecorded: Tokens,
    /// Prompts, the host's own messages, and summaries.
    pub prompts: Tokens,
    /// The model's replies and calls.
    pub replies: Tokens,
    /// Tool results.
    pub results: Tokens,
    /// Steer notes and recalled text.
    pub governor: Tokens,
}

impl Composition {
    pub(super) fn total(&self) -> Tokens {
        self.unrecorded + self.prompts + self.replies + self.results + self.governor
    }

    /// These parts as those of a prompt of `size`: the rest is unrecorded, and an excess is scaled away.
    pub(super) fn fitted(self, size: Tokens) -> Self {
        let whole = self.total().max(size);
        let [prompts, replies, results, governor] =
            [self.prompts, self.replies, self.results, self.governor].map(|part| scale(part, size, whole));
        Self {
            unrecorded: size - prompts - replies - results - governor,
            prompts,
            replies,
            results,
            governor,
        }
    }
}

impl AddAssign for Composition {
    fn add_assign(&mut self, other: Self) {
        self.unrecorded += other.unrecorded;
        self.prompts += other.prompts;
        self.replies += other.replies;
        self.results += other.results;
        self.governor += other.governor;
    }
}

/// The sizes of the texts behind a [`Composition`].
#[derive(Debug, Clone, Copy, Default)]
struct Bytes {
    prompts: u64,
    replies: u64,
    results: u64,
    governor: u64,
}

/// An item that entered the context, left it, or is shown differently.
pub(super) struct Change {
    pub before: Option<Item>,
    pub after: Option<Item>,
}

pub(super) struct View<'a> {
    audit: &'a Audit<'a>,
    state: State,
    items: Vec<Item>,
    untouched: Bytes,
    governed: Bytes,
}

impl<'a> View<'a> {
    pub(super) fn new(audit: &'a Audit<'a>) -> Self {
        let (state, items, untouched, governed) = Default::default();
        Self { audit, state, items, untouched, governed }
    }

    pub(super) fn state(&self) -> &State {
        &self.state
    }

    /// Whether the model saw the governed context, and not the untouched one.
    pub(super) fn is_live(&self) -> bool {
        self.state.setup().mode == Mode::Govern
    }

    pub(super) fn untouched(&self) -> Composition {
        self.in_tokens(self.untouched)
    }

    pub(super) fn governed(&self) -> Composition {
        self.in_tokens(self.governed)
    }

    pub(super) fn actual(&self) -> Composition {
        if self.is_live() { self.governed() } else { self.untouched() }
    }

    /// The tokens that the governor has taken out of the context, and those that it has put in.
    pub(super) fn removed_and_added(&self) -> (Tokens, Tokens) {
        let governed = self.governed();
        (self.untouched().results - governed.results, governed.governor)
    }

    pub(super) fn advance(&mut self, step: &Step<'_>) -> Vec<Change> {
        self.state.evolve(step.at, &step.fact, &step.decisions);
        let appends =
            matches!(*step.fact, Fact::Message(_) | Fact::ToolResult(_) | Fact::Request(_) | Fact::Meter(_))
                && step.eviction().is_none();
        let settled = if appends { self.items.len() } else { 0 };
        let mut old: BTreeMap<_, _> = self.items.drain(settled..).map(|item| (item.no, item)).collect();
        let mut changes = Vec::new();
        for item in &self.state.items()[settled..] {
            match old.remove(&item.no) {
                Some(same) if same.shown() == item.shown() => self.items.push(same),
                before => {
                    self.items.push(item.clone());
                    changes.push(Change { before, after: Some(item.clone()) });
                }
            }
        }
        changes.extend(old.into_values().map(|item| Change { before: Some(item), after: None }));
        for change in &changes {
            change.before.iter().for_each(|item| self.count(item, u64::saturating_sub));
            change.after.iter().for_each(|item| self.count(item, u64::saturating_add));
        }
        changes
    }

    fn count(&mut self, item: &Item, apply: fn(u64, u64) -> u64) {
        let recalled = item.id.as_ref().is_some_and(|id| self.audit.recalls.contains(id));
        let part: fn(&mut Bytes) -> &mut u64 = match item.kind {
            ItemKind::Note => |bytes| &mut bytes.governor,
            ItemKind::Result if recalled => |bytes| &mut bytes.governor,
            ItemKind::Result => |bytes| &mut bytes.results,
            ItemKind::Assistant => |bytes| &mut bytes.replies,
            _ => |bytes| &mut bytes.prompts,
        };
        let shown = item.shown_bytes() + item.call_bytes;
        for (side, bytes) in [(&mut self.governed, shown), (&mut self.untouched, shown + item.hidden_bytes())]
        {
            *part(side) = apply(*part(side), bytes);
        }
        self.untouched.governor = 0;
    }

    fn in_tokens(&self, bytes: Bytes) -> Composition {
        let [prompts, replies, results, governor] =
            [bytes.prompts, bytes.replies, bytes.results, bytes.governor]
                .map(|bytes| self.audit.rates.tokens(bytes));
        Composition { unrecorded: Tokens(0), prompts, replies, results, governor }
    }
}
