//! The rules. Each is one module; `shorten.rs` lists those that shorten a new result.

mod clamp;
mod condense;
mod dedup;
mod diagnostics;
mod evict;
mod excerpt;
mod marker;
mod meter;
mod naming;
mod new_result;
mod next_request;
mod overlap;
mod recall_hint;
mod shed;
mod shorten;
mod trim;

use crate::decision::Reason;
use crate::input::Request;
use crate::text::{MissingText, Texts};
use crate::{Decision, Fact, ItemId, State, Timestamp, Tokens};
use next_request::NextRequest;

/// Raised only when a wrong decision is corrected. New behaviour goes behind a new policy value instead, so
/// that old sessions still re-decide exactly.
pub const RULES_VERSION: u32 = 2;

/// An input that makes no sense in its session. Nothing is recorded for it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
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
        Fact::Request(request) if state.setup().policy.enabled => before_request(state, at, request, texts),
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
    let size = request.context_tokens.map(|actual| state.proposed_size(actual, &state.rates(&request.model)));
    let (mut decisions, freed) =
        edit_history(&NextRequest::new(state, at, request, size), &request.model, texts)
            .unwrap_or_else(|missing| (vec![failed(missing)], Tokens(0)));
    decisions.extend(meter::decide(state, size.map(|size| size - freed), request.context_window, texts));
    decisions
}

/// The condensing and the eviction that are due, and the tokens that they free.
fn edit_history(
    next: &NextRequest<'_>,
    model: &str,
    texts: &mut Texts<'_>,
) -> Result<(Vec<Decision>, Tokens), MissingText> {
    let (mut decisions, mut freed) = (Vec::new(), Tokens(0));
    let eviction = match condense::decide(next, texts)? {
        None => evict::decide(next, model, texts)?,
        Some(condensation) => {
            freed = condensation.freed;
            let condensed = next.state.after(decisions.push_mut(Decision::Condensed(condensation)));
            evict::decide(&next.after_rewrite(&condensed, freed), model, texts)?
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
