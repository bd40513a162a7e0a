//! The rules. Each is one module; `shorten.rs` lists those that shorten a new result.

mod back_off;
mod bring_back;
mod cache;
mod clamp;
mod condense;
mod dedup;
mod diagnostics;
mod evict;
mod excerpt;
mod go_on;
mod marker;
mod meter;
mod must_stay;
mod naming;
mod new_result;
mod next_request;
mod overlap;
mod recall_hint;
mod rejection;
mod shed;
mod shorten;
mod trim;

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::decision::Reason;
use crate::input::{Request, Role};
use crate::text::{MissingText, Texts};
use crate::{Decision, Fact, ItemId, State, Timestamp, Tokens};
use next_request::NextRequest;

/// Raised whenever a rule changes. A session of older rules still opens, but may not be decided again as it was.
pub const RULES_VERSION: u32 = 3;

/// An input that makes no sense in its session. Nothing is recorded for it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// A rewind names an item that the session never had.
    #[error("item: the session has no item {:?}", .0.as_str())]
    UnknownItem(ItemId),
}

/// Decides what to do about `fact`. New texts go to `texts`; a text that is missing there makes the rule fail
/// and the host keep what it had.
pub fn decide(
    state: &State,
    at: Timestamp,
    fact: &Fact,
    texts: &mut Texts<'_>,
) -> Result<Vec<Decision>, Refusal> {
    Ok(match fact {
        Fact::ToolResult(result) => vec![shorten::decide(state, result, texts).unwrap_or_else(failed)],
        Fact::Request(request) => match request.profile {
            Some(profile) => before_request(&state.with_profile(&request.model, profile), at, request, texts),
            None => before_request(state, at, request, texts),
        },
        Fact::Message(message) if message.role == Role::Assistant => {
            Vec::from_iter(rejection::after_reply(state))
        }
        Fact::Rejected(rejected) => Vec::from_iter(rejection::after_rejection(state, *rejected, texts)),
        Fact::Meter(request) if state.is_on() => {
            let rates = state.rates(&request.model);
            let size = request.context_tokens.map(|actual| state.proposed_size(actual, &rates));
            meter::decide(state, size, request.context_window, texts)
        }
        Fact::Rewind(rewind) => match &rewind.item {
            Some(item) if state.context.find_ever(item).is_none() => {
                return Err(Refusal::UnknownItem(item.clone()));
            }
            _ => vec![],
        },
        _ => vec![],
    })
}

/// As [`decide`], but a panic in a rule becomes a decision that lets the host keep what it had.
pub fn decide_safely(
    state: &State,
    at: Timestamp,
    fact: &Fact,
    texts: &mut Texts<'_>,
) -> Result<Vec<Decision>, Refusal> {
    // The rules only read the state, so a panic leaves it sound.
    catch_unwind(AssertUnwindSafe(|| decide(state, at, fact, texts)))
        .unwrap_or_else(|_| Ok(vec![Decision::Failed { reason: Reason::Crashed }]))
}

/// Each rule decides on the state that those before it leave.
fn before_request(state: &State, at: Timestamp, request: &Request, texts: &mut Texts<'_>) -> Vec<Decision> {
    let mut decided = Decided { state: Cow::Borrowed(state), decisions: Vec::new() };
    decided.add(rejection::restoration_if_due(state, &request.model, texts).map(Decision::Restored));
    if !state.is_on() {
        return decided.decisions;
    }
    let mut size =
        request.context_tokens.map(|actual| state.proposed_size(actual, &state.rates(&request.model)));
    if state.may_edit() {
        decided.add(back_off::decide(state));
        decided.add(cache::decide(&NextRequest::new(&decided.state, at, request, size), at, request));
        match edit_history(&mut decided, at, request, size, texts) {
            Ok(freed) => size = size.map(|size| size - freed),
            Err(missing) => decided.decisions.push(failed(missing)),
        }
        decided.add(bring_back::decide(&decided.state, texts));
    }
    decided.decisions.extend(meter::decide(&decided.state, size, request.context_window, texts));
    decided.decisions
}

/// The decisions about one request so far, and the state that they lead to.
struct Decided<'a> {
    state: Cow<'a, State>,
    decisions: Vec<Decision>,
}

impl Decided<'_> {
    fn add(&mut self, decisions: impl IntoIterator<Item = Decision>) {
        for decision in decisions {
            self.state = Cow::Owned(self.state.after(&decision));
            self.decisions.push(decision);
        }
    }
}

/// Adds the condensing and the eviction that are due. Returns the tokens that they free.
fn edit_history(
    decided: &mut Decided<'_>,
    at: Timestamp,
    request: &Request,
    size: Option<Tokens>,
    texts: &mut Texts<'_>,
) -> Result<Tokens, MissingText> {
    // The prompt cache holds a fork's history as its parent sent it.
    if decided.state.edits.just_forked && !decided.state.edits.too_long {
        return Ok(Tokens(0));
    }
    let next = NextRequest::new(&decided.state, at, request, size);
    let (size, condensation) = (next.size, condense::decide(&next, texts)?);
    let freed = condensation.as_ref().map(|condensation| condensation.freed);
    decided.add(condensation.map(Decision::Condensed));

    let next = NextRequest::new(&decided.state, at, request, Some(size - freed.unwrap_or_default()));
    let next = if freed.is_some() { next.with_cold_cache() } else { next };
    let (eviction, evicted) = evict::decide(&next, texts)?.unzip();
    decided.add(eviction.map(Decision::Evicted));
    Ok(freed.unwrap_or_default() + evicted.unwrap_or_default())
}

fn failed(_: MissingText) -> Decision {
    Decision::Failed { reason: Reason::TextMissing }
}
