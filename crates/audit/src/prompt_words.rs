//! What a user has said in a message, apart from what the host has put around it.

use crate::labels::excerpt;

/// A shorter prompt, such as "yes" or "go on", answers something and does not say what the user wants.
const MIN_TELLING_BYTES: usize = 12;

/// The user's part of a message.
pub struct PromptWords<'a> {
    /// The slash command that was typed, or nothing.
    command: &'a str,
    words: &'a str,
}

impl<'a> PromptWords<'a> {
    /// `None` if the host has written all of the message.
    pub fn of(message: &'a str) -> Option<Self> {
        match governor_hosts::command_in(message) {
            Some((command, words)) => Some(Self { command, words }),
            None if is_from_host(message) => None,
            None => Some(Self { command: "", words: after_tags(message) }),
        }
    }

    /// Whether they say what the user wants.
    pub(crate) fn is_telling(&self) -> bool {
        self.words.trim().len() >= MIN_TELLING_BYTES
    }

    /// Their start, on one line.
    pub fn opening(&self, chars: usize) -> String {
        excerpt(&format!("{} {}", self.command, self.words), chars)
    }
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
