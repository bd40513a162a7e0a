//! Whether the model sees a text in every request after it has arrived.

use std::collections::HashMap;

use governor_audit::describe;
use governor_core::state::ViewItem;
use governor_core::text::{Archive, Digest, TextRef};
use governor_core::{Decision, Fact, State};
use governor_engine::{Bundle, Error};

/// What became of a text in one session.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Visibility {
    /// No request follows an item that has it.
    NeverSent,
    Seen,
    Hidden(Hiding),
}

/// The first request that lacks a text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Hiding {
    pub request: u64,
    /// The rule that took it away, or what the host did.
    pub by: String,
    /// That decision in words.
    pub decision: String,
}

/// Looks for one text, and reads each stored text only once.
struct Finder<'a> {
    bundle: &'a Bundle,
    wanted: &'a str,
    /// As it is spelled in a call's arguments.
    in_json: String,
    known: HashMap<Digest, bool>,
}

impl Finder<'_> {
    fn is_in(&mut self, text: TextRef) -> bool {
        *self.known.entry(text.sha256).or_insert_with(|| {
            let text = self.bundle.text(&text.sha256).unwrap_or_default();
            text.contains(self.wanted) || text.contains(&self.in_json)
        })
    }

    /// Whether an item has it in `text`, which is its own or the one that is shown, or else in its calls.
    fn is_in_item(&mut self, item: &ViewItem, text: Option<TextRef>) -> bool {
        let calls = item.calls.iter().map(|call| call.input);
        let hosted = item.hosted_calls.iter().flat_map(|call| call.texts());
        text.into_iter().chain(calls).chain(hosted).any(|text| self.is_in(text))
    }
}

/// Follows the decisions that a bundle holds.
pub(crate) fn of(wanted: &str, bundle: &Bundle) -> Result<Visibility, Error> {
    let quoted = serde_json::Value::from(wanted).to_string();
    let mut finder =
        Finder { bundle, wanted, in_json: quoted[1..quoted.len() - 1].to_owned(), known: HashMap::new() };
    let mut state = State::default();
    let mut outcome = Visibility::NeverSent;
    let mut has_arrived = false;
    let mut hiding = None;
    for turn in bundle.turns()? {
        let governor_engine::Fact::Governor(fact) = &turn.fact else { continue };
        let decisions = turn.governor_decisions();
        state.evolve(turn.at, fact, &decisions);
        match fact {
            // A text of a branch that was left is no longer owed to the model.
            Fact::Rewind(_) => has_arrived = state.history().any(|item| finder.is_in_item(item, item.text)),
            _ => has_arrived |= fact.item_texts().into_iter().any(|text| finder.is_in(text)),
        }
        if !has_arrived || state.items().iter().rev().any(|item| finder.is_in_item(item, item.shown())) {
            hiding = None;
        } else if hiding.is_none() {
            hiding = Some(cause(fact, &decisions));
        }
        if has_arrived && matches!(fact, Fact::Request(_)) {
            match hiding {
                Some(hiding) => {
                    return Ok(Visibility::Hidden(Hiding { request: state.totals().requests, ..hiding }));
                }
                None => outcome = Visibility::Seen,
            }
        }
    }
    Ok(outcome)
}

/// What has taken a text away, in the turn after which the model no longer sees it.
fn cause(fact: &Fact, decisions: &[Decision]) -> Hiding {
    let edit = decisions.iter().find_map(|decision| {
        let verb = match decision {
            Decision::Replaced(_) => "its result was shortened",
            Decision::Evicted(_) => "its result was evicted",
            Decision::Condensed(_) => "it was condensed",
            _ => return None,
        };
        Some((decision.rule()?.to_string(), format!("{verb} ({})", describe::governor_decision(decision))))
    });
    let (by, decision) = edit.unwrap_or_else(|| {
        let what = match fact {
            Fact::Compacted(_) => "the host's own compaction left it out",
            Fact::Dropped(_) => "the host cleared it",
            _ => "an earlier edit hides it",
        };
        (what.to_owned(), what.to_owned())
    });
    Hiding { request: 0, by, decision }
}
