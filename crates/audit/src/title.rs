//! A session's title, which is the start of its first prompt.

use governor_engine::{Error, Records};

use crate::labels::excerpt;
use crate::ledger::SessionBill;

const TITLE_CHARS: usize = 100;

/// A shorter prompt, such as "yes" or "go on", answers something and does not say what the session is about.
const MIN_BYTES: usize = 12;

/// The start of the first prompt that says what the user wants; `None` if there is none, or it was forgotten.
pub fn title(engine: &Records, session: &SessionBill) -> Result<Option<String>, Error> {
    let mut short = None;
    for prompt in &session.opening_prompts {
        let Some(text) = engine.text(prompt)? else { continue };
        let (command, words) = match governor_hosts::command_in(&text) {
            Some((command, arguments)) => (command, arguments),
            None if is_from_host(&text) => continue,
            None => ("", after_tags(&text)),
        };
        let title = excerpt(&format!("{command} {words}"), TITLE_CHARS);
        if words.trim().len() >= MIN_BYTES {
            return Ok(Some(title));
        }
        short = short.or(Some(title).filter(|title| !title.is_empty()));
    }
    Ok(short)
}

/// A prompt without the tagged blocks that a host has put ahead of it, such as the text of a skill.
fn after_tags(mut prompt: &str) -> &str {
    while let Some((tag, inside)) =
        prompt.trim_start().strip_prefix('<').and_then(|rest| rest.split_once('>'))
        && let Some((_, rest)) = inside.split_once(&format!("</{}>", tag.split(' ').next().unwrap_or(tag)))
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
