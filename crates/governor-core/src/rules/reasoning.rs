//! Reasoning that is bound to another history than the model now gets would make the provider reject the request.
//!
//! That is so after an edit has been taken back, whatever the cause. So all the reasoning so far goes.

use super::go_on;
use super::next_request::NextRequest;
use crate::decision::Decision;
use crate::text::{MissingText, Texts};

pub(super) fn decide(next: &NextRequest<'_>, texts: &mut Texts<'_>) -> Result<Vec<Decision>, MissingText> {
    let state = next.state;
    if !state.view().has_stale_reasoning() || !state.binds_reasoning(next.model) {
        return Ok(Vec::new());
    }
    Ok(Vec::from_iter(removal(next, texts)))
}

/// The removal of all reasoning so far, unless that has to wait for a later request.
pub(super) fn removal(next: &NextRequest<'_>, texts: &mut Texts<'_>) -> Option<Decision> {
    if go_on::must_wait(next) {
        return None;
    }
    let go_on = go_on::note_for_lost_reasoning(next.state, go_on::WITHOUT_REASONING, texts);
    Some(Decision::ReasoningRemoved { go_on })
}
