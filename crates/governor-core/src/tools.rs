//! What a call's arguments say, whichever host made it.

use serde_json::Value;

use crate::policy::{Policy, ToolKind};
use crate::text::abridge::{end_of, first_line, one_line};

/// Store commands that return one record.
const RECORD_READS: [&str; 5] = ["read", "get", "get-task", "get-bug", "get-sprint"];
const OTHER_READS: [&str; 5] = ["get-summary", "get-bug-summary", "list", "describe", "template"];

/// Commands that show a file's text.
const PRINTERS: [&str; 6] = ["cat", "sed", "nl", "head", "tail", "Get-Content"];

const LABEL_LEN: usize = 56;
const LONG_LABEL_LEN: usize = 120;

impl Policy {
    /// The path, command or pattern that a call is about.
    pub fn subject_of<'a>(&self, tool: &'a str, input: &'a Value) -> Option<&'a str> {
        ToolCall::new(self, tool, input).subject
    }

    /// The paths of the files that a call shows or changes, as the call spells them. A shell command counts if it
    /// prints a file, as `cat` and `sed` do.
    pub fn paths_of<'a>(&self, tool: &'a str, input: &'a Value) -> Vec<&'a str> {
        ToolCall::new(self, tool, input).paths()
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

    /// The names of the files that it shows or changes, without their folders.
    pub(crate) fn files(&self) -> Vec<&'a str> {
        self.paths().into_iter().map(base_name).collect()
    }

    /// Some agents read with shell commands, and edit with patches.
    pub(crate) fn paths(&self) -> Vec<&'a str> {
        match (self.kind, self.subject) {
            (ToolKind::Read | ToolKind::Edit, Some(path)) => vec![path],
            (ToolKind::Edit, None) => self.patched_paths().collect(),
            (ToolKind::Shell, Some(command)) => {
                let paths = command.split(['&', '|', ';', '\n', '<', '>']).flat_map(printed);
                paths.filter(|path| has_extension(base_name(path))).chain(self.patched_paths()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether it changes files. Some agents apply their patches from a script.
    pub(crate) fn edits_files(&self) -> bool {
        self.kind == ToolKind::Edit || self.patched_paths().next().is_some()
    }

    /// The shortest name for the call: its file's name, or how its command begins.
    pub(crate) fn short_label(&self, command_bytes: usize) -> String {
        match (&self.files()[..], self.kind, self.subject) {
            ([file], ..) => first_line(file, LABEL_LEN),
            (_, ToolKind::Shell, Some(command)) => {
                format!("`{}`", first_line(without_cd(command.trim()), command_bytes))
            }
            _ => self.tool.to_owned(),
        }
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
                let patched: Vec<_> = self.patched_paths().collect();
                let about = if patched.is_empty() { self.input.to_string() } else { patched.join(" ") };
                format!("{tool} {}", one_line(&about, LONG_LABEL_LEN))
            }
        }
    }

    /// Whether [`Self::long_label`] tells all of the arguments.
    pub(crate) fn label_is_complete(&self) -> bool {
        let all = match (self.subject, self.input) {
            (Some(subject), Value::Object(arguments)) if arguments.len() == 1 => subject.to_owned(),
            _ => self.input.to_string(),
        };
        self.input.is_null() || self.long_label().contains(&all)
    }

    /// The files that a patch adds, changes or deletes.
    fn patched_paths(&self) -> impl Iterator<Item = &'a str> {
        let patch = ["input", "patchText"].into_iter().find_map(|name| self.input[name].as_str());
        // In a script, a patch is a string whose line breaks may be escaped.
        let headers = patch.unwrap_or_default().split("*** ").skip(1);
        headers.filter_map(|header| {
            header.split(['\n', '\\']).next()?.split_once(" File: ").map(|(_, path)| path)
        })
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

/// The arguments of the first command in `part` that prints files. `part` may be a string in a script.
fn printed(part: &str) -> Vec<&str> {
    let is_separator = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '`' | ',');
    let (mut rest, mut arguments, mut has_begun) = (part, Vec::new(), false);
    while !rest.is_empty() {
        // A quoted argument is one word, also if it has spaces.
        let quoted =
            [" '", " \""].iter().find_map(|opening| rest.strip_prefix(opening)?.split_once(&opening[1..]));
        let (word, after) = quoted.filter(|_| has_begun).unwrap_or_else(|| {
            let word = rest.strip_prefix(is_separator).unwrap_or(rest);
            word.split_at(word.find(is_separator).unwrap_or(word.len()))
        });
        arguments.extend(has_begun.then_some(word));
        (rest, has_begun) = (after, has_begun || PRINTERS.contains(&word));
    }
    arguments
}

fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

fn has_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| {
        (1..=5).contains(&extension.len()) && extension.bytes().all(|byte| byte.is_ascii_alphabetic())
    })
}

/// Many of an agent's commands begin with the same `cd`.
fn without_cd(command: &str) -> &str {
    let rest = command.strip_prefix("cd ").and_then(|rest| rest.split_once(['&', ';', '\n']));
    rest.map_or(command, |(_, rest)| rest.trim_start_matches(['&', ' ', '\n']))
}
