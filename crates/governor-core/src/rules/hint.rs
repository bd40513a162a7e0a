//! A hint of the user's is added at the end of the context, and again whenever a condensing or a compaction has taken it away.

use super::next_request::NextRequest;
use crate::Decision;
use crate::input::Ability;
use crate::state::NoteKind;
use crate::text::{MissingText, Texts};

pub(super) fn decide(next: &NextRequest<'_>, texts: &mut Texts<'_>) -> Result<Vec<Decision>, MissingText> {
    let state = next.state;
    if !state.setup().can(Ability::Steer) || !next.takes_text() {
        return Ok(Vec::new());
    }
    let mut decisions = Vec::new();
    for hint in &state.hints {
        let is_shown =
            state.items().iter().any(|item| item.note == Some(NoteKind::Hint) && item.text == Some(*hint));
        if !is_shown && texts.exists(hint) {
            decisions.push(Decision::Hinted { note: *hint });
        }
    }
    Ok(decisions)
}
