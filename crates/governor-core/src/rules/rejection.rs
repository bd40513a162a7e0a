//! What becomes of the edits when the provider answers a request, or rejects it.

use super::go_on;
use crate::decision::{Decision, Reason, Restoration, Suspension};
use crate::input::{Ability, Rejected};
use crate::state::{ItemKind, ItemNo, State};
use crate::text::Texts;

/// What a finished reply settles.
pub(super) fn after_reply(state: &State) -> Option<Decision> {
    if state.has_suspended_edits() {
        return Some(Decision::Withdrawn {});
    }
    let has_new_edits = || state.is_edited_since(state.edits.accepted_until);
    (can_take_back(state) && has_new_edits()).then_some(Decision::Accepted {})
}

/// Suspends the edits that may have caused a rejection. The newest are suspected first, and all of them only when the
/// request fails again, because leaving those out loses the prompt cache.
pub(super) fn after_rejection(state: &State, rejected: Rejected, texts: &mut Texts<'_>) -> Option<Decision> {
    if state.has_suspended_edits() {
        return Some(Decision::Reinstated {});
    }
    // Without its edits, a request that is too long would only be longer.
    if rejected.too_long || !can_take_back(state) || !state.is_edited_since(ItemNo(0)) {
        return None;
    }
    let all = match state.edits.rejections {
        0 if state.is_edited_since(state.edits.accepted_until) => None,
        0 => return None,
        _ => Some(restoration(state, state.window.requested_model(), Reason::Rejected, texts)),
    };
    Some(Decision::Suspended(Suspension { all }))
}

/// The return to the host's own history that is due before a request to `model`, if any.
pub(super) fn restoration_if_due(state: &State, model: &str, texts: &mut Texts<'_>) -> Option<Restoration> {
    let reason = match () {
        () if !state.is_on() => Reason::Off,
        () if state.edits.ran_unedited && state.binds_reasoning(model) => Reason::RanUnedited,
        () => return None,
    };
    let has_outline = state.is_governed() && state.outline().is_some();
    let is_due = match state.setup().can(Ability::RestoreCondensed) {
        true => has_outline,
        false => can_take_back(state) && state.context.is_edited_since(ItemNo(0)),
    };
    is_due.then(|| restoration(state, model, reason, texts))
}

fn restoration(state: &State, model: &str, reason: Reason, texts: &mut Texts<'_>) -> Restoration {
    let has_reasoning = state.history().any(|item| item.kind == ItemKind::Assistant && item.has_reasoning);
    let drops_reasoning = state.binds_reasoning(model);
    let go_on =
        (drops_reasoning && has_reasoning).then(|| go_on::note(state, go_on::RESTORED, texts)).flatten();
    Restoration { reason, drops_reasoning, go_on }
}

fn can_take_back(state: &State) -> bool {
    state.is_governed() && state.setup().can(Ability::Restore)
}
