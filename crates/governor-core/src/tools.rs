//! What a call's arguments say, whichever host made it.

use serde_json::Value;

use crate::policy::{Policy, ToolKind};

/// Store commands that return one record.
const RECORD_READS: [&str; 5] = ["read", "get", "get-task", "get-bug", "get-sprint"];
const OTHER_READS: [&str; 5] = ["get-summary", "get-bug-summary", "list", "describe", "template"];

const LABEL_LEN: usize = 56;

impl Policy {
    /// The path, command or pattern that a call is about.
    pub fn subject_of<'a>(&self, tool: &'a str, input: &'a Value) -> Option<&'a str> {
        ToolCall::new(self, tool, input).subject
    }

    /// A call in a few words, as markers name it.
    pub fn label_of(&self, tool: &str, input: &Value) -> String {
        ToolCall::new(self, tool, input).label()
    }
}

/// A call, read through the policy's table of tools.
pub(crate) struct ToolCall<'a> {
    pub tool: &'a str,
    pub kind: ToolKind,
    pub input: &'a Value,
    /// Its path, command or pattern.
    pub subject: Option<&'a str>,
}

impl<'a> ToolCall<'a> {
    pub(crate) fn new(policy: &Policy, tool: &'a str, input: &'a Value) -> Self {
        let subject =
            policy.tool(tool).and_then(|tool| tool.subject.iter().find_map(|name| input[name].as_str()));
        Self { tool, kind: policy.kind_of(tool), input, subject }
    }

    fn store_command(&self) -> &'a str {
        self.input["command"].as_str().unwrap_or_default()
    }

    pub(crate) fn is_mutation(&self) -> bool {
        let command = self.store_command();
        match self.kind {
            ToolKind::Edit => true,
            ToolKind::Store | ToolKind::Artifact => {
                !RECORD_READS.contains(&command) && !OTHER_READS.contains(&command)
            }
            _ => false,
        }
    }

    pub(crate) fn reads_record(&self) -> bool {
        self.kind == ToolKind::Store && RECORD_READS.contains(&self.store_command())
    }

    /// The id of the record that it reads: `entityId`, or what follows the entity type in `args`.
    pub(crate) fn entity(&self) -> Option<&'a str> {
        let args = self.input["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let last_positional = args.take_while(|arg| !arg.starts_with('-')).take(2).last();
        self.input["entityId"].as_str().or(last_positional).filter(|_| self.reads_record())
    }

    /// A few words by which the model will recognise the call.
    pub(crate) fn label(&self) -> String {
        let Some(subject) = self.subject.or(self.entity()) else { return self.tool.to_owned() };
        let subject = subject.trim();
        let line = subject.split(char::is_control).next().unwrap_or_default();
        // The end tells paths apart; the start, commands.
        if matches!(self.kind, ToolKind::Read | ToolKind::Edit) {
            let tail = &line[line.ceil_char_boundary(line.len().saturating_sub(LABEL_LEN))..];
            format!("{} {}{tail}", self.tool, if tail.len() < line.len() { "…" } else { "" })
        } else {
            let head = &line[..line.floor_char_boundary(LABEL_LEN)];
            format!("{} `{head}{}`", self.tool, if head.len() < subject.len() { "…" } else { "" })
        }
    }
}
