//! What becomes of the edits when the provider answers a request, or rejects it.
//!
//! A rejection seldom says that an edit is its cause. So the next request tests one suspicion, the likeliest first.

use super::next_request::NextRequest;
use super::{condense, reasoning, restore};
use crate::decision::{Decision, Reason, Suspension};
use crate::edit::Change;
use crate::input::{Ability, Rejected};
use crate::state::{SizeTest, State};
use crate::text::Texts;
use crate::units::{Decimal, Timestamp};

/// A request that is this much larger than any that has succeeded may have passed a limit that nobody has stated.
const SUSPICIOUS_GROWTH: Decimal = Decimal::percent(120);
/// So may one that fills this much of the window, since its size is only an estimate.
const SUSPICIOUS_FILL: Decimal = Decimal::percent(80);
/// While a server keeps failing, one try in so many goes without the new edits.
const SERVER_ERRORS_PER_TEST: u32 = 3;

/// What a finished reply settles.
pub(super) fn after_reply(state: &State) -> Option<Decision> {
    if state.has_suspended_edits() {
        return Some(Decision::Withdrawn {});
    }
    if can_suspend(state) && has_new_edits(state) { Some(Decision::Accepted {}) } else { None }
}

pub(super) fn after_rejection(
    state: &State,
    at: Timestamp,
    rejected: Rejected,
    texts: &mut Texts<'_>,
) -> Vec<Decision> {
    if state.has_suspended_edits() {
        let mut decisions = vec![Decision::Reinstated {}];
        decisions.extend(remove_stale_reasoning(&state.after(&decisions[0]), at, rejected, texts));
        return decisions;
    }
    // The rules decide anew about a request that is too long. Without its edits it would only be longer.
    if rejected.too_long || !can_suspend(state) {
        return Vec::new();
    }
    // With no new edit to blame, the reasoning was written under edits that this session does not know.
    if !has_new_edits(state)
        && let Some(decision) = remove_stale_reasoning(state, at, rejected, texts)
    {
        return vec![decision];
    }
    // The state does not count this rejection yet.
    if rejected.server_error {
        let is_due = state.rejections.server_errors % SERVER_ERRORS_PER_TEST == 1 && has_new_edits(state);
        return if is_due { suspend(state, at, Suspension { all: None }, texts) } else { Vec::new() };
    }
    match state.rejections.size_test {
        SizeTest::NotTried if may_be_too_long(state, at, texts) => vec![Decision::SizeSuspected {}],
        SizeTest::NotTried | SizeTest::RuledOut => {
            suspend_suspects(state, at, state.rejections.invalid, texts)
        }
        SizeTest::Running(_) => {
            // The rejection of the smaller request does not count against the other edits.
            let earlier_rejections = state.rejections.invalid - 1;
            let mut decisions = vec![Decision::SizeRuledOut {}];
            decisions.extend(suspend_suspects(&state.after(&decisions[0]), at, earlier_rejections, texts));
            decisions
        }
    }
}

fn remove_stale_reasoning(
    state: &State,
    at: Timestamp,
    rejected: Rejected,
    texts: &mut Texts<'_>,
) -> Option<Decision> {
    let has_reasoning = state.items().iter().any(|item| item.has_reasoning && !item.lost_reasoning());
    if !rejected.stale_reasoning || !has_reasoning {
        return None;
    }
    reasoning::removal(&NextRequest::repeated(state, at), texts)
}

/// The newest edits are suspected first. All of them are only when the request fails again, because leaving those out
/// loses the prompt cache.
fn suspend_suspects(
    state: &State,
    at: Timestamp,
    earlier_rejections: u32,
    texts: &mut Texts<'_>,
) -> Vec<Decision> {
    let is_edited = state.view().is_edited() || state.cache_seconds().is_some();
    let next = NextRequest::repeated(state, at);
    let all = match earlier_rejections {
        0 if has_new_edits(state) => None,
        // An old edit may not fit a history that the host has just changed, and some hosts give up after one rejection.
        _ if (earlier_rejections > 0 || state.window.has_changed())
            && is_edited
            && next.fits_without_edits() =>
        {
            Some(restore::restoration(state, next.model, Reason::Rejected, texts))
        }
        _ => return Vec::new(),
    };
    suspend(state, at, Suspension { all }, texts)
}

fn suspend(state: &State, at: Timestamp, suspension: Suspension, texts: &mut Texts<'_>) -> Vec<Decision> {
    let mut decisions = vec![Decision::Suspended(suspension)];
    // A suspended condensing may have been what removed stale reasoning.
    let suspended = state.after(&decisions[0]);
    decisions.extend(reasoning::decide(&NextRequest::repeated(&suspended, at), texts).unwrap_or_default());
    decisions
}

/// Whether the size is the likeliest cause, whatever the provider has said, and a condensing could lower it.
fn may_be_too_long(state: &State, at: Timestamp, texts: &mut Texts<'_>) -> bool {
    let next = NextRequest::repeated(state, at);
    let Some(largest) = state.window.largest_prompt().filter(|largest| next.size > *largest) else {
        return false;
    };
    let is_suspicious = match next.model_window() {
        _ if next.size >= SUSPICIOUS_GROWTH * largest => true,
        Some(window) => next.size >= SUSPICIOUS_FILL * window,
        None => state.rejections.invalid > 0,
    };
    is_suspicious && state.may_condense() && condense::can_shrink(&next, texts)
}

fn has_new_edits(state: &State) -> bool {
    state.context.unanswered_edits().any(|edit| match edit.change {
        Change::RemoveReasoning { .. } => false,
        Change::Cache(_) => state.cache_seconds().is_some(),
        Change::Shorten(_) | Change::Evict(_) | Change::Condense(_) | Change::Note { .. } => true,
    })
}

fn can_suspend(state: &State) -> bool {
    state.is_governed() && state.setup().can(Ability::Restore)
}
