//! A session's title, which is the start of its first prompt.

use governor_engine::{Engine, Error};

use crate::labels::excerpt;
use crate::ledger::SessionBill;

const TITLE_CHARS: usize = 100;

/// The start of the first prompt that the user wrote; `None` if there is none, or it was forgotten.
pub fn title(engine: &Engine, session: &SessionBill) -> Result<Option<String>, Error> {
    let mut command = None;
    for prompt in &session.opening_prompts {
        let Some(text) = engine.text(prompt)?.filter(|text| !text.trim().is_empty()) else { continue };
        if !is_from_host(&text) {
            return Ok(Some(excerpt(after_tags(&text), TITLE_CHARS)));
        }
        // A session may have no prompt but a slash command.
        command = command.or(governor_hosts::command_in(&text).map(|name| excerpt(name, TITLE_CHARS)));
    }
    Ok(command)
}

/// A prompt without the tagged blocks that a host has put ahead of it.
fn after_tags(mut prompt: &str) -> &str {
    while let Some((tag, inside)) =
        prompt.trim_start().strip_prefix('<').and_then(|rest| rest.split_once('>'))
        && let Some((_, rest)) = inside.split_once(&format!("</{tag}>"))
    {
        prompt = rest;
    }
    prompt
}

pub(crate) fn is_from_host(message: &str) -> bool {
    let message = message.trim();
    let is_in_tags = message.starts_with('<') && message.ends_with('>') && message.contains("</");
    is_in_tags || governor_hosts::is_written_by_host(after_tags(message))
}
