//! Finds the calls that ask again for what an earlier call has given.

use std::collections::{HashMap, HashSet};

use governor_core::calls::{Action, FileRead};
use governor_core::fact::ToolResult;
use governor_core::policy::ToolKind;
use governor_core::text::Digest;

use crate::session::audit::Audit;
use crate::session::rows::RepeatOf;

#[derive(Default)]
pub(super) struct EarlierCalls<'a> {
    /// The first result of each tool and its arguments.
    calls: HashMap<(&'a str, Digest), u64>,
    /// By file, the reads that no earlier one covered.
    reads: HashMap<String, Vec<(FileRead, u64)>>,
    /// The texts that each first call and its repeats have given.
    texts: HashSet<(u64, Digest)>,
}

impl<'a> EarlierCalls<'a> {
    /// Adds the next result, and returns the earlier call that it repeats.
    pub(super) fn add(&mut self, audit: &Audit<'_>, seq: u64, result: &'a ToolResult) -> Option<RepeatOf> {
        let kind = audit.setup().policy.kind_of(&result.tool);
        if !matches!(kind, ToolKind::Read | ToolKind::Shell | ToolKind::Search) {
            return None;
        }
        // With the text forgotten, only equal arguments show a repeat.
        let covering = if kind == ToolKind::Read { self.covering_read(audit, seq, result) } else { None };
        let first = *self.calls.entry((&result.tool, result.input.sha256)).or_insert(covering.unwrap_or(seq));
        let is_unchanged = !self.texts.insert((first, result.text.sha256));
        (first != seq).then_some(RepeatOf { seq: first, is_unchanged })
    }

    /// The earlier read that has shown all the lines of this one.
    fn covering_read(&mut self, audit: &Audit<'_>, seq: u64, result: &ToolResult) -> Option<u64> {
        let read =
            Action::of(&audit.setup().policy, &result.tool, &audit.arguments(&result.input)?).reads.pop()?;
        let earlier = self.reads.entry(read.path.to_string()).or_default();
        let covering = earlier.iter().find(|(earlier, _)| earlier.covers(&read)).map(|(_, seq)| *seq);
        if covering.is_none() {
            earlier.push((read, seq));
        }
        covering
    }
}
