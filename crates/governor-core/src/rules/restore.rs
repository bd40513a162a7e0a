//! While the governor is off, the model gets the host's own history.
//!
//! That history can have outgrown the window while it was governed. Every request would then fail, so the edits stay
//! until the host has compacted it.

use super::go_on;
use super::next_request::NextRequest;
use crate::decision::{Decision, Reason, Restoration};
use crate::input::Ability;
use crate::state::{HandBack, State};
use crate::text::{MissingText, Texts};

pub(super) fn decide(next: &NextRequest<'_>, texts: &mut Texts<'_>) -> Result<Vec<Decision>, MissingText> {
    let state = next.state;
    if !state.can_take_edits_back() {
        return Ok(Vec::new());
    }
    let has_edits = if state.setup().can(Ability::RestoreCondensed) {
        state.outline().is_some()
    } else {
        state.view().is_edited()
    };
    // The size at which it was found too long counts for more than the window, which may be unknown or wrong.
    let is_still_too_long =
        state.too_long_to_restore.is_some_and(|bytes| state.view().full_bytes() >= bytes / 10 * 9);
    if is_still_too_long {
        return Ok(Vec::new());
    }
    let was_too_long = state.rejections.too_long
        && (state.rejections.restored_at.is_some() || state.context.was_ever_shrunk());
    if was_too_long || (has_edits && !next.fits_without_edits()) {
        return Ok(vec![Decision::RestorationDeferred {}]);
    }
    if !has_edits || (state.binds_reasoning(next.model) && go_on::must_wait(next)) {
        return Ok(Vec::new());
    }
    let reason = if state.hand_back == HandBack::Waiting { Reason::HostMustCompact } else { Reason::Off };
    Ok(vec![Decision::Restored(restoration(state, next.model, reason, texts))])
}

/// The return to the host's own history, before a request to `model`.
pub(super) fn restoration(state: &State, model: &str, reason: Reason, texts: &mut Texts<'_>) -> Restoration {
    let drops_reasoning = state.binds_reasoning(model) && state.view().is_edited();
    let go_on =
        if drops_reasoning { go_on::note_for_lost_reasoning(state, go_on::RESTORED, texts) } else { None };
    Restoration { reason, drops_reasoning, go_on }
}
