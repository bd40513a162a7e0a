//! A call by the policy's table of tools, and the labels by which markers name it.

use serde_json::Value;

use super::action::Action;
use crate::policy::{Policy, ToolKind};
use crate::text::abridge::{end_of, first_line, one_line};

/// Store commands that return one record.
const RECORD_READS: [&str; 5] = ["read", "get", "get-task", "get-bug", "get-sprint"];
const OTHER_READS: [&str; 5] = ["get-summary", "get-bug-summary", "list", "describe", "template"];

const LABEL_LEN: usize = 56;
const LONG_LABEL_LEN: usize = 120;

impl Policy {
    /// The path, command or pattern that a call is about.
    pub fn subject_of<'a>(&self, tool: &str, input: &'a Value) -> Option<&'a str> {
        self.tool(tool)?.subject.iter().find_map(|name| input[name].as_str())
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
    policy: &'a Policy,
}

impl<'a> ToolCall<'a> {
    pub(crate) fn new(policy: &'a Policy, tool: &'a str, input: &'a Value) -> Self {
        Self { tool, kind: policy.kind_of(tool), input, subject: policy.subject_of(tool, input), policy }
    }

    pub(crate) fn action(&self) -> Action {
        Action::of(self.policy, self.tool, self.input)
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
        if self.reads_record() { self.input["entityId"].as_str().or(last_positional) } else { None }
    }

    /// The call on one line, with enough of its path or command to tell it from the others.
    pub(crate) fn long_label(&self) -> String {
        let tool = one_line(self.tool, LABEL_LEN);
        match (self.subject.or(self.entity()), self.kind) {
            // Paths differ at their end, and commands at their start.
            (Some(path), ToolKind::Read | ToolKind::Edit) => {
                format!("{tool} {}", one_line(&end_of(path, LONG_LABEL_LEN), usize::MAX))
            }
            (Some(subject), _) => {
                format!("{tool} `{}`", one_line(without_cd(subject.trim()), LONG_LABEL_LEN))
            }
            (None, _) if self.input.is_null() => tool,
            (None, _) => {
                let patched: Vec<_> = self.action().paths().map(ToString::to_string).collect();
                let about = if patched.is_empty() { self.input.to_string() } else { patched.join(" ") };
                format!("{tool} {}", one_line(&about, LONG_LABEL_LEN))
            }
        }
    }

    /// A few words by which the model will recognise the call.
    pub(crate) fn label(&self) -> String {
        let Some(subject) = self.subject.or(self.entity()) else { return self.tool.to_owned() };
        let subject = subject.trim();
        // Paths differ at their end, and commands at their start.
        if matches!(self.kind, ToolKind::Read | ToolKind::Edit) {
            let line = subject.split(char::is_control).next().unwrap_or_default();
            format!("{} {}", self.tool, end_of(line, LABEL_LEN))
        } else {
            format!("{} `{}`", self.tool, first_line(without_cd(subject), LABEL_LEN))
        }
    }
}

/// Whether one of the `globs` matches `path` or an end of it, in any letter case. So `docs/*.md` matches the same
/// file whether a call gives its path in full or from the project's folder.
pub(crate) fn matches_any(globs: &[String], path: &str) -> bool {
    let path = path.replace('\\', "/").to_lowercase();
    let ends = || std::iter::once(&path[..]).chain(path.match_indices('/').map(|(at, _)| &path[at + 1..]));
    globs
        .iter()
        .map(|glob| glob.to_lowercase())
        .any(|glob| ends().any(|end| fast_glob::glob_match(glob.trim_start_matches("./"), end)))
}

/// Many of an agent's commands begin with the same `cd`.
pub(crate) fn without_cd(command: &str) -> &str {
    let rest = command.strip_prefix("cd ").and_then(|rest| rest.split_once(['&', ';', '\n']));
    rest.map_or(command, |(_, rest)| rest.trim_start_matches(['&', ' ', '\n']))
}
