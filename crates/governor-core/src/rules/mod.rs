//! The rules. Each is one module; `shorten.rs` lists those that shorten a new result.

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
        Fact::Meter(request) if state.setup().policy.enabled => {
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

fn before_request(state: &State, at: Timestamp, request: &Request, texts: &mut Texts<'_>) -> Vec<Decision> {
    if let Some(restoration) = rejection::restoration_if_due(state, &request.model, texts) {
        return vec![Decision::Restored(restoration)];
    }
    if !state.setup().policy.enabled {
        return Vec::new();
    }
    let size = request.context_tokens.map(|actual| state.proposed_size(actual, &state.rates(&request.model)));
    let (mut decisions, freed) = edit_history(&NextRequest::new(state, at, request, size), texts)
        .unwrap_or_else(|missing| (vec![failed(missing)], Tokens(0)));
    decisions.extend(meter::decide(state, size.map(|size| size - freed), request.context_window, texts));
    decisions
}

/// The condensing and the eviction that are due, and the tokens that they free.
fn edit_history(
    next: &NextRequest<'_>,
    texts: &mut Texts<'_>,
) -> Result<(Vec<Decision>, Tokens), MissingText> {
    let (mut decisions, mut freed) = (Vec::new(), Tokens(0));
    if !next.state.may_edit() || (next.state.edits.just_forked && !next.state.edits.too_long) {
        return Ok((decisions, freed));
    }
    let eviction = match condense::decide(next, texts)? {
        None => evict::decide(next, texts)?,
        Some(condensation) => {
            freed = condensation.freed;
            let condensed = next.state.after(decisions.push_mut(Decision::Condensed(condensation)));
            evict::decide(&next.after_rewrite(&condensed, freed), texts)?
        }
    };
    if let Some((eviction, tokens)) = eviction {
        decisions.push(Decision::Evicted(eviction));
        freed += tokens;
    }
    Ok((decisions, freed))
}

fn failed(_: MissingText) -> Decision {
    Decision::Failed { reason: Reason::TextMissing }
}
