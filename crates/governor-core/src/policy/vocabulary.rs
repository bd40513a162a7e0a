//! The names by which a host's tools, files and messages are known to a policy.

use super::{Policy, Tool, ToolKind};

/// What one host calls things.
#[derive(Debug, Clone, Copy)]
pub struct Vocabulary {
    /// Tool names in lower case, their kind, and the arguments that say what a call is about.
    pub tools: &'static [(&'static [&'static str], ToolKind, &'static [&'static str])],
    /// Globs for the files from which it takes instructions.
    pub instruction_files: &'static [&'static str],
    /// Globs for the files in which it keeps plans.
    pub plan_files: &'static [&'static str],
    /// The phrases with which it puts the user's words, or instructions, into a tool's result.
    pub phrases: &'static [&'static str],
}

impl Vocabulary {
    /// No names at all.
    pub const NONE: Self = Self { tools: &[], instruction_files: &[], plan_files: &[], phrases: &[] };

    pub(super) fn added_to(&self, mut policy: Policy) -> Policy {
        for &(names, kind, subject) in self.tools {
            policy
                .tools
                .extend(owned(names).into_iter().map(|name| (name, Tool { kind, subject: owned(subject) })));
        }
        policy.must_stay.instructions.extend(owned(self.instruction_files));
        policy.must_stay.plans.extend(owned(self.plan_files));
        policy.must_stay.phrases.extend(owned(self.phrases));
        policy
    }
}

pub(super) fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}
