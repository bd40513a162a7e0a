//! The conversation that a run compacts, and where its recent tail begins.

use crate::Lines;

/// One item of a conversation.
#[derive(Debug, Clone, Copy)]
pub enum Entry<'a> {
    /// A user's message. Every line is protected.
    User(&'a str),
    /// A reply of the model.
    Assistant(&'a str),
    /// A note from the host.
    Note(&'a str),
    /// The summary of an earlier compaction.
    Summary {
        /// Its text.
        text: &'a str,
        /// Its [protected lines](crate::Summary::protected). Where they are not known, all are protected.
        protected: Option<&'a [Lines]>,
    },
    /// A tool call with its result.
    Tool(ToolUse<'a>),
}

/// A tool call with its result.
#[derive(Debug, Clone, Copy, Default)]
pub struct ToolUse<'a> {
    /// The tool's name.
    pub tool: &'a str,
    /// The call's arguments.
    pub input: &'a str,
    /// The result.
    pub output: &'a str,
    /// The file that it read or changed.
    pub file: Option<&'a str>,
    /// The tool failed.
    pub failed: bool,
}

impl<'a> ToolUse<'a> {
    /// What the call was about. A later success on the same subject closes a failure.
    pub(crate) fn subject(&self) -> &'a str {
        self.file.unwrap_or(self.input)
    }
}

impl Entry<'_> {
    fn bytes(&self) -> usize {
        match *self {
            Self::User(text) | Self::Assistant(text) | Self::Note(text) | Self::Summary { text, .. } => {
                text.len()
            }
            Self::Tool(used) => used.input.len() + used.output.len(),
        }
    }
}

/// The index of the tail's first entry: the last place that leaves `keep_bytes` after it and separates no call
/// from its result.
pub(crate) fn tail_start(entries: &[Entry], keep_bytes: usize) -> usize {
    let mut kept = 0;
    let mut awaits_call = false;
    for (index, entry) in entries.iter().enumerate().rev() {
        kept += entry.bytes();
        match entry {
            Entry::Tool(_) => awaits_call = true,
            // Some hosts send one reply as several messages, and any of them may hold the call.
            Entry::Assistant(_) => awaits_call = matches!(entries[..index].last(), Some(Entry::Assistant(_))),

            _ => {}
        }
        if kept >= keep_bytes && !awaits_call {
            return index;
        }
    }
    0
}
