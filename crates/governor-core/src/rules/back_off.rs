//! A session becomes careful when getting text back costs the agent more than the edits save.

use crate::{Decision, State};

/// One or two can be bad luck, as just after an edit that has had no time to pay back.
const LEAST_REFETCHES: u32 = 3;

pub(super) fn decide(state: &State) -> Option<Decision> {
    let (cost, saved) = (state.ledger.refetched, state.ledger.saved);
    let is_due = state.ledger.refetches >= LEAST_REFETCHES && cost > saved && !state.has_backed_off();
    is_due.then_some(Decision::BackedOff { cost, saved })
}
