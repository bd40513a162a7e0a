//! What a user has said in a message, apart from what the host has put around it.

use crate::labels::excerpt;

/// A shorter prompt, such as "yes" or "go on", answers something and does not say what the user wants.
const MIN_TASK_BYTES: usize = 12;

/// The user's part of a message.
pub struct PromptWords<'a> {
    /// The slash command that was typed, or nothing.
    command: &'a str,
    words: &'a str,
}

impl<'a> PromptWords<'a> {
    /// `None` if the host has written all of the message.
    pub fn of(message: &'a str) -> Option<Self> {
        // A command that the host has run itself is sent together with the next prompt.
        let after_command = governor_hosts::after_command_output(message);
        let message = after_command.filter(|rest| !rest.trim().is_empty()).unwrap_or(message);
        match governor_hosts::command_in(message) {
            Some((command, words)) => Some(Self { command, words }),
            None if is_from_host(message) => None,
            None if after_tags(message).trim().is_empty() => Some(Self { command: "", words: message }),
            None => Some(Self { command: "", words: after_tags(message) }),
        }
    }

    /// Whether they say what the user wants.
    pub(crate) fn states_a_task(&self) -> bool {
        self.words.trim().len() >= MIN_TASK_BYTES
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
    let words = after_tags(message).trim();
    // Users write in tags too, so only the hosts' own tags count.
    governor_hosts::is_written_by_host(if words.is_empty() { message } else { words })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_that_comes_with_a_command_is_the_users_words() {
        let message =
            "<command-name>/model</command-name><local-command-stdout>Set</local-command-stdout>\nGo on.";
        assert_eq!(PromptWords::of(message).unwrap().opening(80), "Go on.");
    }

    #[test]
    fn pasted_html_is_the_users() {
        assert!(PromptWords::of("<div>why is this not centred</div>").is_some());
        assert!(PromptWords::of("<task-notification>It has ended.</task-notification>").is_none());
    }
}
