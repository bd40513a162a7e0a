//! A session's title, which is the start of its first prompt.

use governor_core::text::TextRef;
use governor_engine::{Error, Records};

use crate::prompt_words::PromptWords;

const TITLE_CHARS: usize = 100;

/// The start of the first prompt that says what the user wants; `None` if there is none, or it was forgotten.
pub fn title(engine: &Records, opening_prompts: &[TextRef]) -> Result<Option<String>, Error> {
    let mut short = None;
    for prompt in opening_prompts {
        // A later prompt would give the session another name than it had.
        let Some(text) = engine.text(prompt)? else { break };
        let Some(words) = PromptWords::of(&text) else { continue };
        let title = words.opening(TITLE_CHARS);
        if words.states_a_task() {
            return Ok(Some(title));
        }
        if short.is_none() && !title.is_empty() {
            short = Some(title);
        }
    }
    Ok(short)
}
