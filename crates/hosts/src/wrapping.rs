//! How a host behaves under a wrapper.

use std::ffi::OsString;

use crate::program::quote;

/// How a host behaves under a wrapper.
pub struct Wrapping {
    /// The subcommands that ask no model.
    pub(crate) plain_commands: &'static [&'static str],
    /// The arguments, in any place, with which it asks no model or outlives a proxy that ends with the command.
    pub(crate) plain_options: &'static [&'static str],
    /// The editors that do not look it up on the PATH, each with the setting that takes the wrapper's path.
    pub editors: &'static [(&'static str, &'static str)],
    /// Its arguments that resume a session. `{id}` stands for the session's id.
    pub(crate) resume: &'static str,
    /// A variable that it sets for its shell, with a value of each session's own if it has such a one.
    pub(crate) shell_sign: &'static str,
}

impl Wrapping {
    pub(crate) const NONE: Self =
        Self { plain_commands: &[], plain_options: &[], editors: &[], resume: "", shell_sign: "" };

    /// The one among these arguments with which the host is to get no proxy, if there is one.
    pub fn plain_argument<'a>(&self, arguments: &'a [OsString]) -> Option<&'a str> {
        let mut words =
            arguments.iter().map(|word| word.to_str().unwrap_or_default()).take_while(|word| *word != "--");
        let command = words.clone().next().filter(|first| self.plain_commands.contains(first));
        let is_plain = |word: &&str| {
            let name = word.split('=').next().unwrap_or_default();
            let asks_for_help =
                !self.plain_commands.is_empty() && ["--help", "-h", "--version"].contains(word);
            asks_for_help || self.plain_options.contains(&name)
        };
        command.or_else(|| words.find(is_plain))
    }

    /// The arguments that resume this session, if the host has any.
    pub fn resume(&self, session: &str) -> Option<String> {
        Some(self.resume.replace("{id}", &quote(session))).filter(|arguments| !arguments.is_empty())
    }
}
