//! A recorded session as it might have gone otherwise. The model gives the same replies, and the governor really acts.

use std::collections::BTreeMap;

use governor_core::fact::{Compacted, InheritedEdits, Message};
use governor_core::input::{Ability, Layout, Mode, Rejected, Request, Rewind, Usage};
use governor_core::state::ItemNo;
use governor_core::{Decimal, Fact, Timestamp, Tokens};
use governor_engine::{Bundle, BundleBuilder, Error};
use proptest::prelude::*;
use proptest::sample::{Index, select};

/// No model has a smaller window than this.
const SMALLEST_WINDOW: Tokens = Tokens(16_000);

/// Something that happens just before a request.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Change {
    /// The user is away for so many minutes, and the prompt cache expires.
    Pause(i64),
    /// The user goes back to one of the earlier requests, and the session goes on from there as before.
    Rewind(Index),
    Fork,
    Rejection {
        too_long: bool,
    },
    /// From here on, the window is this percentage of the session's largest prompt.
    SmallerWindow(u32),
}

/// A few changes, each with its place among the requests.
pub(crate) fn changes() -> impl Strategy<Value = Vec<(Index, Change)>> {
    let change = prop_oneof![
        select(&[10, 90, 1_440][..]).prop_map(Change::Pause),
        any::<Index>().prop_map(Change::Rewind),
        Just(Change::Fork),
        any::<bool>().prop_map(|too_long| Change::Rejection { too_long }),
        (50..=150_u32).prop_map(Change::SmallerWindow),
    ];
    proptest::collection::vec((any::<Index>(), change), 1..=4)
}

/// The session in `bundle`, which no governor has acted on, with these changes. They are returned in words too.
pub(crate) fn play(bundle: &Bundle, changes: &[(Index, Change)]) -> Result<(Bundle, Vec<String>), Error> {
    let mut facts = Vec::new();
    for turn in bundle.turns()? {
        if let governor_engine::Fact::Governor(fact) = turn.fact {
            facts.push((turn.at, fact));
        }
    }
    let requests: Vec<_> =
        (0..facts.len()).filter(|&index| matches!(facts[index].1, Fact::Request(_))).collect();
    let mut changes = if requests.is_empty() {
        BTreeMap::new()
    } else {
        changes.iter().map(|(place, change)| (*place.get(&requests), *change)).collect()
    };
    let mut session = Variation {
        builder: BundleBuilder::new(&"variation".into(), bundle),
        played: Vec::new(),
        now: Timestamp(0),
        window: None,
        cached: Tokens(0),
    };

    let mut told = Vec::new();
    let mut next = 0;
    while let Some((at, fact)) = facts.get(next) {
        let before = next.checked_sub(1).map_or(Timestamp(0), |last| facts[last].0);
        session.now.0 += (at.0 - before.0).max(0);
        let earlier = &requests[..requests.partition_point(|&index| index < next)];
        let number = earlier.len() + 1;
        match changes.remove(&next) {
            Some(Change::Pause(minutes)) => {
                session.now.0 += minutes * 60_000;
                session.cached = Tokens(0);
                told.push(format!("a pause of {minutes} minutes before request {number}"));
            }
            Some(Change::Rewind(place)) if !earlier.is_empty() => {
                let target = place.index(earlier.len());
                if session.rewind_to_end_of(&facts[..earlier[target]]) {
                    told.push(format!("a rewind from request {number} to request {}", target + 1));
                    next = earlier[target];
                    continue;
                }
            }
            Some(Change::Fork) => {
                session.fork();
                told.push(format!("a fork before request {number}"));
            }
            Some(Change::Rejection { too_long }) => {
                session.add(fact.clone());
                session.add(Fact::Rejected(Rejected { too_long, ..Rejected::default() }));
                told.push(format!(
                    "request {number} rejected as {}",
                    if too_long { "too long" } else { "invalid" }
                ));
            }
            Some(Change::SmallerWindow(percent)) => {
                let window = (Decimal::percent(percent) * largest_prompt(&facts)).max(SMALLEST_WINDOW);
                session.window = Some(window);
                told.push(format!("a window of {window} tokens from request {number}"));
            }
            Some(Change::Rewind(_)) | None => {}
        }
        session.add(fact.clone());
        next += 1;
    }
    Ok((session.builder.finish()?, told))
}

fn largest_prompt(facts: &[(Timestamp, Fact)]) -> Tokens {
    let prompt = |(_, fact): &(Timestamp, Fact)| match fact {
        Fact::Message(reply) => reply.usage.map(|usage| usage.prompt()),
        _ => None,
    };
    facts.iter().filter_map(prompt).max().unwrap_or_default()
}

struct Variation<'a> {
    builder: BundleBuilder<'a>,
    /// The session's facts so far. An item has the number of its fact, from 1.
    played: Vec<Fact>,
    now: Timestamp,
    window: Option<Tokens>,
    /// How much of the prompt the provider has cached.
    cached: Tokens,
}

impl Variation<'_> {
    /// Adds a recorded fact, with the sizes that follow from the edits so far.
    fn add(&mut self, mut fact: Fact) {
        let state = self.builder.state();
        match &mut fact {
            Fact::Start(setup) => {
                setup.mode = Mode::Govern;
                setup.can.insert(Ability::Restore);
            }
            Fact::Request(Request { model, context_tokens, context_window, .. }) => {
                *context_tokens = Some(state.estimated_size(0, &state.rates(model)));
                *context_window = context_window.iter().chain(&self.window).copied().min();
            }
            Fact::Message(Message { usage: Some(usage), .. }) if usage.prompt() > Tokens(0) => {
                let prompt = (usage.prompt() - state.hidden_tokens(&state.rates(""))).max(Tokens(1));
                let read = self.cached.min(prompt);
                *usage = Usage::new(0, usage.output.0, read.0, (prompt - read).0);
                self.cached = prompt;
            }
            _ => {}
        }
        let Some(turn) = self.builder.add(self.now, fact.clone()) else { return };
        if !turn.governor_decisions().iter().all(governor_core::Decision::only_adds) {
            self.cached = Tokens(0);
        }
        self.played.push(fact);
    }

    /// Goes back to the last item of these facts. That fails if it has no name, or if a fork has left it behind.
    fn rewind_to_end_of(&mut self, facts: &[(Timestamp, Fact)]) -> bool {
        let last_item = facts.iter().rev().find_map(|(_, fact)| match fact {
            Fact::Message(message) => Some(message.item.clone()),
            Fact::ToolResult(result) => Some(Some(result.call.clone())),
            Fact::Compacted(compacted) => Some(compacted.item.clone()),
            _ => None,
        });
        let Some(item) = last_item.flatten() else { return false };
        let played = self.played.len();
        self.add(Fact::Rewind(Rewind::new(Some(item))));
        self.played.len() > played
    }

    /// Goes on as a new session with a copy of the history, which takes over the edits.
    fn fork(&mut self) {
        let source = self.builder.start_over();
        let played = std::mem::take(&mut self.played);
        let start = played.iter().rfind(|fact| matches!(fact, Fact::Start(_)));
        let history = source.history().filter_map(|item| played.get(usize::try_from(item.no.0).ok()? - 1));
        for fact in start.into_iter().chain(history) {
            self.add(match fact.clone() {
                Fact::Message(message) => Fact::Message(Message { usage: None, ..message }),
                Fact::ToolResult(result) => {
                    Fact::ToolResult(governor_core::fact::ToolResult { layout: Layout::Fixed, ..result })
                }
                Fact::Compacted(compacted) => Fact::Compacted(Compacted { kept: Vec::new(), ..compacted }),
                other => other,
            });
        }
        let (copy, mut texts) = self.builder.state_and_texts();
        let edits = source.edits_for_copy("parent".into(), copy, ItemNo(0), &mut texts);
        self.add(Fact::Inherited(InheritedEdits::InPlace(edits).into()));
    }
}
