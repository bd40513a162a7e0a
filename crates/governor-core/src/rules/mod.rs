//! The rules. Each is one file; `shorten.rs` lists those that shorten a new result.

mod arrival;
mod clamp;
mod condense;
mod dedup;
mod evict;
mod idle;
mod marker;
mod meter;
mod outlook;
mod overlap;
mod recall_hint;
mod runs;
mod shed;
mod shorten;
mod stub;
mod trim;

use crate::decision::Reason;
use crate::input::Request;
use crate::text::{MissingText, Texts};
use crate::{Decision, Fact, ItemId, State, Timestamp, Tokens};
use outlook::Outlook;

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
    let (edit, freed) = match edit_history(&Outlook::new(state, at, request, size), request, texts) {
        Ok(Some((edit, freed))) => (Some(edit), freed),
        Ok(None) => Default::default(),
        Err(missing) => (Some(failed(missing)), Tokens(0)),
    };
    let metering = meter::decide(state, size.map(|size| size - freed), request.context_window, texts);
    edit.into_iter().chain(metering).collect()
}

/// The condensing or else the eviction that is due, and the tokens that it frees.
fn edit_history(
    outlook: &Outlook<'_>,
    request: &Request,
    texts: &mut Texts<'_>,
) -> Result<Option<(Decision, Tokens)>, MissingText> {
    if let Some(condensation) = condense::decide(outlook, texts)? {
        let freed = condensation.freed;
        return Ok(Some((Decision::Condensed(condensation), freed)));
    }
    let eviction = evict::decide(outlook, &request.model, texts)?;
    Ok(eviction.map(|(eviction, freed)| (Decision::Evicted(eviction), freed)))
}

fn failed(_: MissingText) -> Decision {
    Decision::Failed { reason: Reason::TextMissing }
}
