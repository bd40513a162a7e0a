//! The note that follows an edit which removes the reasoning of an unfinished turn.
//!
//! Providers require the reasoning of the turn that is under way. The note begins a new turn, which needs none.

use super::next_request::NextRequest;
use crate::state::{ItemKind, State};
use crate::text::{TextRef, Texts};

pub(super) const CONDENSED: &str = "[governor] The older part of this conversation has just been condensed into the \
    outline at its start. This is not a new request, and the task is not finished: go on from the results above.";
pub(super) const RESTORED: &str = "[governor] The whole conversation is shown again, without your earlier reasoning. \
    This is not a new request, and the task is not finished: go on from the results above.";
pub(super) const WITHOUT_REASONING: &str = "[governor] Your earlier reasoning is no longer shown. \
    This is not a new request, and the task is not finished: go on from the results above.";

/// Stores `text` as the note, unless a prompt has begun a new turn already.
pub(super) fn note(state: &State, text: &str, texts: &mut Texts<'_>) -> Option<TextRef> {
    let last = state.items().iter().rfind(|item| !item.is_from_governor() && item.kind != ItemKind::System);
    last.is_some_and(|item| item.kind == ItemKind::Result).then(|| texts.put(text))
}

/// Likewise, but only if there is reasoning to lose.
pub(super) fn note_for_lost_reasoning(state: &State, text: &str, texts: &mut Texts<'_>) -> Option<TextRef> {
    if has_reasoning(state) { note(state, text, texts) } else { None }
}

/// Whether the reasoning cannot go before this request, because the request cannot take the note.
pub(super) fn must_wait(next: &NextRequest<'_>) -> bool {
    !next.takes_text() && has_reasoning(next.state)
}

fn has_reasoning(state: &State) -> bool {
    state.history().any(|item| item.has_reasoning)
}
