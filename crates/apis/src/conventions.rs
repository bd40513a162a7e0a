//! What agents write into plain text, because no API has a field for it.

use governor_core::calls::{REMINDER_TAGS, reports_failure, start_of_reminders};
use governor_core::input::Role;
use governor_core::text::Digest;

use crate::block::{Content, Element};

/// The wording of one host.
#[derive(Debug, Clone, Copy)]
pub struct Conventions {
    /// How text begins that it adds to a user message, and that the user did not write.
    pub added_text: &'static [&'static str],
    /// How the summary begins that it leaves of a compacted history.
    pub summary: &'static [&'static str],
    /// How text begins that the provider does not pass on to the model.
    pub unseen_text: &'static [&'static str],
    /// What stands before the folder in which it works.
    pub folder: &'static [&'static str],
    /// It appends reminders to a tool's result.
    pub appends_reminders: bool,
    /// How a reminder begins that is only about the calls before it, and means nothing once they have left.
    pub transient_text: &'static [&'static str],
}

impl Conventions {
    /// Those of a host that adds nothing.
    pub const NONE: Self = Self {
        added_text: &[],
        summary: &[],
        unseen_text: &[],
        folder: &[],
        appends_reminders: false,
        transient_text: &[],
    };
}

/// Sets apart what these `hosts` have put into an element.
pub(crate) fn apply(hosts: &[Conventions], element: &mut Element) {
    let begins = |text: &str, openings: fn(&Conventions) -> &'static [&'static str]| {
        hosts.iter().flat_map(openings).any(|opening| text.trim_start().starts_with(opening))
    };
    element.blocks.retain_mut(|block| {
        match &mut block.content {
            Content::Text { text, .. } if begins(text, |host| host.unseen_text) => return false,
            Content::Text { role: role @ Role::User, text } if begins(text, |host| host.added_text) => {
                *role = Role::System;
                block.is_transient = is_transient(hosts, text);
            }
            Content::Text { role: Role::System, text } => {
                block.is_transient = is_transient(hosts, text);
            }
            Content::Text { text, .. } => block.is_summary = begins(text, |host| host.summary),
            Content::Result(output) => {
                let start = start_of_reminders(&output.text);
                if start < output.text.len() && hosts.iter().any(|host| host.appends_reminders) {
                    let reminders = output.text.split_off(start);
                    // A transient reminder is taken for a part of the result, so that it leaves with that.
                    for reminder in reminders.split_inclusive(REMINDER_TAGS[1]) {
                        let target = if is_transient(hosts, reminder) {
                            &mut output.text
                        } else {
                            &mut output.reminders
                        };
                        target.push_str(reminder);
                    }
                    block.digest = Digest::of(&output.text);
                }
                output.is_error |= reports_failure(&output.text);
            }
            _ => {}
        }
        true
    });
}

/// Whether all the reminders in a text are only about the calls before them.
fn is_transient(hosts: &[Conventions], text: &str) -> bool {
    let is_known = |reminder: &str| {
        let words = reminder.trim_start().trim_start_matches(REMINDER_TAGS[0]).trim_start();
        hosts.iter().flat_map(|host| host.transient_text).any(|opening| words.starts_with(opening))
    };
    let mut reminders =
        text.split_inclusive(REMINDER_TAGS[1]).filter(|reminder| !reminder.trim().is_empty()).peekable();
    reminders.peek().is_some() && reminders.all(is_known)
}

pub(crate) fn folder_in<'a>(hosts: &[Conventions], text: &'a str) -> Option<&'a str> {
    hosts.iter().flat_map(|host| host.folder).find_map(|opening| {
        let folder = text.split_once(opening)?.1.split(['\n', '<']).next()?.trim();
        folder.starts_with('/').then_some(folder)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trailing_reminders_are_set_apart() {
        let output = |result: &'static str| &result[..start_of_reminders(result)];
        assert_eq!(
            output("a\n\n<system-reminder>x</system-reminder>\n<system-reminder>y</system-reminder>\n"),
            "a"
        );
        for whole in ["<system-reminder>x</system-reminder>", "a <system-reminder>x</system-reminder> b\n\n"]
        {
            assert_eq!(output(whole), whole);
        }
    }

    #[test]
    fn a_status_other_than_zero_is_a_failure() {
        let failed = [
            "Process exited with code 1\nOutput:",
            "Script failed\n",
            "Output: x\nExit Code: 2",
            "Error: no",
        ];
        assert_eq!(failed.map(reports_failure), [true; 4]);
        assert_eq!(["Exit code: 0\nok", "fn exit_code() {}", ""].map(reports_failure), [false; 3]);
    }
}
