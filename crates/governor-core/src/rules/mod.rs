//! The rules. Each is one module, and one row in `table.rs`.

mod back_off;
mod before_request;
mod bring_back;
mod budget;
mod cache;
mod call_reader;
mod caveat;
mod clamp;
mod condense;
mod dedup;
mod evict;
mod go_on;
mod hand_back;
mod hint;
mod latest_words;
mod loop_guard;
mod marker;
mod meter;
mod must_stay;
mod naming;
mod new_result;
mod next_request;
mod overlap;
mod reasoning;
mod recall_hint;
mod rejection;
mod restore;
mod shed;
mod shorten;
mod table;
mod trim;
mod wording;

pub use caveat::Caveat;
pub(crate) use must_stay::Protection;
use std::panic::{AssertUnwindSafe, catch_unwind};

use self::before_request::Occasion;
use crate::decision::Reason;
use crate::input::Role;
use crate::text::Texts;
use crate::{Decision, Fact, ItemId, State, Timestamp};

/// Raised whenever a rule changes. A session of older rules still opens, but may not be decided again as it was.
pub const RULES_VERSION: u32 = 4;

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
        Fact::ToolResult(result) => {
            vec![
                shorten::decide(state, result, texts)
                    .unwrap_or(Decision::Failed { reason: Reason::TextMissing }),
            ]
        }
        Fact::Request(request) => {
            let with_profile = request.profile.map(|profile| state.with_profile(&request.model, profile));
            before_request::decide(
                with_profile.as_ref().unwrap_or(state),
                at,
                request,
                Occasion::Request,
                texts,
            )
        }
        Fact::Meter(request) => before_request::decide(state, at, request, Occasion::Meter, texts),
        Fact::Message(message) if message.role == Role::Assistant => {
            Vec::from_iter(rejection::after_reply(state))
        }
        Fact::Spending(spending) => Vec::from_iter(budget::refusal(state, spending, texts)),
        Fact::RaiseAsked { usd, stopped_at, day } => vec![budget::raise(state, *usd, *stopped_at, *day)],
        Fact::Rejected(rejected) => rejection::after_rejection(state, at, *rejected, texts),
        Fact::Rewind(rewind) => match &rewind.item {
            Some(name) if state.all_items().all(|item| item.id.as_ref() != Some(name)) => {
                return Err(Refusal::UnknownItem(name.clone()));
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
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
