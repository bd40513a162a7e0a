//! Some hosts compact only when the provider reports a large prompt, and cannot go on once their history has outgrown
//! the window. Under the governor they would never compact, and could then no longer be resumed without it.
//!
//! So shortly before that, the governor steps aside until the host has compacted.

use super::next_request::NextRequest;
use crate::decision::{Decision, Fill, Rule};
use crate::input::Ability;
use crate::state::HandBack;
use crate::text::{MissingText, Texts};
use crate::units::Decimal;

/// The size of the host's history is only an estimate, so this stays below the point at which the host compacts.
const DUE_AT: Decimal = Decimal::percent(95);
/// A history of this size has been compacted.
const DONE_AT: Decimal = Decimal::percent(60);

pub(super) fn decide(next: &NextRequest<'_>, _: &mut Texts<'_>) -> Result<Vec<Decision>, MissingText> {
    let state = next.state;
    let Some(window) = next.request.context_window else { return Ok(Vec::new()) };
    let tokens = next.size_without_edits();
    let is_needed = state.setup().policy.hand_back && state.setup().can(Ability::HandBack);
    let can_compact_now = || state.setup().can(Ability::HandBackInTurn) || state.is_between_turns();
    let is_due =
        || tokens >= DUE_AT * window && state.is_on() && state.view().is_edited() && can_compact_now();
    let decision = match state.hand_back {
        HandBack::NotDue if is_needed && is_due() => {
            Some(Decision::HandedBack { fill: Fill { tokens, window } })
        }
        HandBack::Waiting | HandBack::Failed if !is_needed || tokens < DONE_AT * window => {
            Some(Decision::Rearmed { rule: Rule::HandBack })
        }
        HandBack::NotDue | HandBack::Waiting | HandBack::Failed => None,
    };
    Ok(Vec::from_iter(decision))
}
