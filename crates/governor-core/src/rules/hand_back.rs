//! Some hosts compact only when the provider reports a large prompt, and cannot go on once their history has outgrown
//! the window. Under the governor they would never compact, and could then no longer be resumed without it.
//!
//! So shortly before that, the host is told the size of its own history. A host that could be told only by a false
//! bill gets to send that history unedited instead, which costs an uncached request.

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
    let setup = state.setup();
    let fill = Fill { tokens, window };
    let is_wanted =
        setup.policy.hand_back && (setup.can(Ability::ReportSize) || setup.can(Ability::HandBack));
    let decision = if state.hand_back != HandBack::NotDue {
        if !is_wanted || tokens < DONE_AT * window {
            Some(Decision::Rearmed { rule: Rule::HandBack })
        } else {
            None
        }
    } else if !is_wanted || tokens < DUE_AT * window || !state.view().is_edited() {
        None
    } else if setup.can(Ability::ReportSize) {
        Some(Decision::SizeReported { fill })
    } else {
        if state.is_on() && state.is_between_turns() { Some(Decision::HandedBack { fill }) } else { None }
    };
    Ok(Vec::from_iter(decision))
}
