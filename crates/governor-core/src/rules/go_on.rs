//! The note that follows an edit which removes the reasoning of an unfinished turn.
//!
//! Providers require the reasoning of the turn that is under way. The note begins a new turn, which needs none.

use crate::state::{ItemKind, State};
use crate::text::{TextRef, Texts};

pub(super) const CONDENSED: &str = "[governor] The older part of this conversation has just been condensed into the \
    outline at its start. This is not a new request, and the task is not finished: go on from the results above.";

pub(super) const RESTORED: &str = "[governor] The whole conversation is shown again, without your earlier reasoning. \
    This is not a new request, and the task is not finished: go on from the results above.";

/// Stores `text` as the note, unless a prompt has begun a new turn already.
pub(super) fn note(state: &State, text: &str, texts: &mut Texts<'_>) -> Option<TextRef> {
    let last = state.items().iter().rfind(|item| !item.is_from_governor() && item.kind != ItemKind::System);
    last.is_some_and(|item| item.kind == ItemKind::Result).then(|| texts.put(text))
}
