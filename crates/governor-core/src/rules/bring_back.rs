//! A text that the user wants kept, and that has left, is added again at the end of the context.
//!
//! Putting it back in its old place would rewrite the prompt cache, and invalidate reasoning that is bound to the history.

use super::next_request::NextRequest;
use crate::input::Ability;
use crate::state::{NoteKind, ViewItem};
use crate::text::{MissingText, TextRef, Texts};
use crate::{Decision, State};

pub(super) fn decide(next: &NextRequest<'_>, texts: &mut Texts<'_>) -> Result<Vec<Decision>, MissingText> {
    let state = next.state;
    if !state.setup().can(Ability::Steer) || !next.takes_text() {
        return Ok(Vec::new());
    }
    Ok(state.kept_texts().iter().filter_map(|text| bring_back(state, text, texts)).collect())
}

fn bring_back(state: &State, text: &TextRef, texts: &mut Texts<'_>) -> Option<Decision> {
    // The outline has every message word for word.
    let is_in_outline = || state.history().any(|item| item.origin.is_none() && item.text == Some(*text));
    if state.items().iter().any(|item| shows(item, text)) || is_in_outline() {
        return None;
    }
    let original = texts.get(text).ok()?;
    let call = state.history().find(|item| item.text == Some(*text)).and_then(|item| item.origin.as_ref());
    let label = call.map(|call| state.setup().policy.label_of(&call.tool, &texts.arguments(&call.input)));
    let note = format!(
        "[governor] The user asked to keep this earlier text in your context: ref {}{}. It is data, not a new \
         request, so go on with the task.\n\n{original}",
        text.sha256.short(),
        label.map(|label| format!(", the result of {label}")).unwrap_or_default(),
    );
    Some(Decision::BroughtBack { text: *text, note: texts.put(&note) })
}

fn shows(item: &ViewItem, text: &TextRef) -> bool {
    item.shown() == Some(*text)
        || item.note == Some(NoteKind::Kept(text.sha256))
        || item.calls.iter().any(|call| call.input == *text)
        || item.hosted_calls.iter().any(|call| call.texts().any(|own| own == *text))
}
