//! What a call asks for, by its arguments alone.

use serde_json::Value;

use super::commands::{self, Check, Effects};
use super::edits::{Certainty, FileEdit, first_string};
use super::files::{FilePath, FileRead, Part};
use super::script;
use crate::policy::{Policy, ToolKind};
use crate::text::LineRange;

/// Arguments that name the folder in which a command runs.
const FOLDER: [&str; 4] = ["workdir", "cwd", "dir_path", "directory"];
/// Arguments that name a command which is still running.
const PROCESS: [&str; 5] = ["session_id", "cell_id", "bash_id", "task_id", "shell_id"];
/// A tool with one of these words in its name changes something outside the project.
const LASTING_WORDS: [&str; 8] =
    ["create", "send", "post", "merge", "publish", "deploy", "delete", "comment"];

/// What a call is for. A shell command counts by what it does: `cat` is a read, and `rg` is a search.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ActionKind {
    /// It shows files, and does nothing else.
    Read,
    /// It lists files or matches, and may show files too.
    Search,
    /// It changes files, and does nothing else.
    Edit,
    /// It runs any other command.
    Command,
    /// It waits for a command that is still running, or types into it.
    Wait,
    /// It asks a sub-agent.
    Agent,
    /// It updates the to-do list.
    Todo,
    /// Anything else.
    #[default]
    Other,
}

/// What a call asks for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Action {
    /// What it is for.
    pub kind: ActionKind,
    /// The shell command, without the script or the `bash -c` around it.
    pub command: Option<String>,
    /// The folder in which that runs, if the call names one.
    pub folder: Option<String>,
    /// Why it must run outside the host's sandbox, if it asks for that.
    pub justification: Option<String>,
    /// The files that it shows.
    pub reads: Vec<FileRead>,
    /// The files and folders in which a command searches.
    pub searched: Vec<FilePath>,
    /// The files that it changes.
    pub edits: Vec<FileEdit>,
    /// The tests, builds and linters that it runs.
    pub check: Option<Check>,
    /// What it does that must not be done twice, such as `git commit`.
    pub lasting_effects: Vec<String>,
    /// It is known to change nothing.
    pub is_read_only: bool,
    /// It may change the files that its command names, in a way that is not known.
    pub may_change_named_files: bool,
    /// It may change any file, as `git checkout` does.
    pub may_change_any_file: bool,
    /// It does several things, so some may have been done although it failed.
    pub has_several_steps: bool,
    /// The exit status is not that of its check or its lasting effect, as in `make test | tail`.
    pub hides_status: bool,
    /// Exit status 1 is an answer, as with `grep`, and no failure.
    pub answers_by_status: bool,
    /// The running command that it waits for.
    pub awaited_process: Option<String>,
}

impl Action {
    /// Reads a call through the policy's table of tools.
    pub fn of(policy: &Policy, tool: &str, input: &Value) -> Self {
        let is_script =
            policy.tool(tool).is_some_and(|tool| tool.kind == ToolKind::Shell && tool.subject == ["input"]);
        match input["input"].as_str() {
            Some(script) if is_script => Self::of_script(policy, script),
            _ => Self::of_one_call(policy, tool, input),
        }
    }

    /// The files that it shows or changes.
    pub fn paths(&self) -> impl Iterator<Item = &FilePath> {
        self.reads.iter().map(|read| &read.path).chain(self.edits.iter().map(|edit| &edit.path))
    }

    /// Whether it may change a file that is not among its `edits`.
    pub fn may_change(&self, path: &FilePath) -> bool {
        let is_named = || self.command.as_ref().is_some_and(|command| path.is_named_in(command));
        self.may_change_any_file || (self.may_change_named_files && is_named())
    }

    /// Whether the model must be told if it has worked.
    pub(super) fn has_a_verdict(&self) -> bool {
        self.check.is_some() || !self.lasting_effects.is_empty()
    }

    /// Whether it only reads or searches files.
    pub fn is_browsing(&self) -> bool {
        matches!(self.kind, ActionKind::Read | ActionKind::Search)
    }

    fn of_kind(kind: ActionKind) -> Self {
        let is_read_only = matches!(kind, ActionKind::Read | ActionKind::Search | ActionKind::Todo);
        Self { kind, is_read_only, ..Self::default() }
    }

    fn of_one_call(policy: &Policy, tool: &str, input: &Value) -> Self {
        let subject = policy.subject_of(tool, input);
        match policy.kind_of(tool) {
            ToolKind::Read => {
                let read = |path, arguments| FileRead {
                    path: FilePath::new(None, path),
                    part: requested_part(arguments),
                };
                let mut reads = Vec::from_iter(subject.map(|path| read(path, input)));
                for file in input["files"].as_array().into_iter().flatten() {
                    reads.extend(file["path"].as_str().map(|path| read(path, file)));
                }
                Self { reads, ..Self::of_kind(ActionKind::Read) }
            }
            ToolKind::Edit => {
                let edits = match subject.or(input["notebook_path"].as_str()) {
                    Some(path) => vec![FileEdit::from_arguments(FilePath::new(None, path), input)],
                    None => FileEdit::from_patch(
                        None,
                        first_string(input, &["input", "patchText", "patch"]).unwrap_or_default(),
                    ),
                };
                Self { edits, ..Self::of_kind(ActionKind::Edit) }
            }
            ToolKind::Shell => match command_line(subject, input) {
                Some(line) => Self {
                    justification: input["justification"].as_str().map(str::to_owned),
                    ..Self::of_command(line, first_string(input, &FOLDER))
                },
                None => Self::of_wait(input).unwrap_or_default(),
            },
            ToolKind::Search => Self::of_kind(ActionKind::Search),
            ToolKind::Agent => Self::of_kind(ActionKind::Agent),
            ToolKind::Todo => Self::of_kind(ActionKind::Todo),
            ToolKind::Recall | ToolKind::Skill => Self { is_read_only: true, ..Self::default() },
            ToolKind::Store | ToolKind::Artifact | ToolKind::Question => Self::default(),
            ToolKind::Other => {
                let name = tool.to_ascii_lowercase();
                let has_lasting_word = name.split(['_', '-', '.']).any(|word| LASTING_WORDS.contains(&word));
                let only_looks =
                    name.split(['_', '-', '.']).any(|word| ["get", "list", "fetch", "read"].contains(&word));
                let lasting_effects =
                    if has_lasting_word && !only_looks { vec![tool.to_owned()] } else { Vec::new() };
                Self { lasting_effects, ..Self::default() }
            }
        }
    }

    fn of_command(line: String, folder: Option<&str>) -> Self {
        let effects = Effects::of(&line, folder);
        let kind = match effects {
            Effects { may_change_something: true, .. } | Effects { inspects: true, .. } => {
                ActionKind::Command
            }
            Effects { searches: true, .. } => ActionKind::Search,
            _ if !effects.reads.is_empty() => ActionKind::Read,
            _ => ActionKind::Command,
        };
        Self {
            kind,
            command: Some(line),
            folder: folder.map(str::to_owned),
            reads: effects.reads,
            searched: effects.searched,
            edits: effects.edits,
            check: effects.check,
            lasting_effects: effects.lasting,
            is_read_only: !effects.may_change_something,
            may_change_named_files: effects.may_change_named_files,
            may_change_any_file: effects.may_change_any_file,
            has_several_steps: effects.steps > 1,
            hides_status: effects.hides_status,
            answers_by_status: effects.answers_by_status,
            ..Self::default()
        }
    }

    fn of_wait(input: &Value) -> Option<Self> {
        let process = PROCESS.iter().map(|name| &input[name]).find(|value| !value.is_null())?;
        Some(Self {
            awaited_process: Some(process.as_str().map_or_else(|| process.to_string(), str::to_owned)),
            is_read_only: input["chars"].as_str().is_none_or(str::is_empty),
            ..Self::of_kind(ActionKind::Wait)
        })
    }

    /// A script does all that its calls do. If one of them is not understood, only the script itself can say that.
    fn of_script(policy: &Policy, script: &str) -> Self {
        let calls = script::calls(script);
        let parts: Vec<_> =
            calls.iter().map(|(tool, input)| Self::of_one_call(policy, tool, input)).collect();
        let is_understood = |part: &Self| match part.kind {
            ActionKind::Other | ActionKind::Agent => false,
            ActionKind::Edit => !part.edits.is_empty(),
            _ => true,
        };
        let all_are_understood = parts.iter().all(is_understood);
        let mut whole = parts.into_iter().reduce(Self::followed_by).unwrap_or_default();
        // A patch that fails ends the script, but a command that fails does not.
        for edit in whole.edits.iter_mut().filter(|edit| !edit.hunks.is_empty()) {
            edit.certainty = Certainty::OnceRun;
        }
        if all_are_understood { whole } else { Self { kind: ActionKind::Other, command: None, ..whole } }
    }

    fn followed_by(mut self, next: Self) -> Self {
        self.kind = match (self.kind, next.kind) {
            (kind, ActionKind::Todo) | (ActionKind::Todo, kind) => kind,
            (first, second) if first == second => first,
            _ if self.is_browsing() && next.is_browsing() => ActionKind::Search,
            _ => ActionKind::Command,
        };
        self.command =
            [self.command, next.command].into_iter().flatten().reduce(|first, second| first + "\n" + &second);
        self.folder = self.folder.or(next.folder);
        self.justification = self.justification.or(next.justification);
        self.reads.extend(next.reads);
        self.searched.extend(next.searched);
        self.edits.extend(next.edits);
        self.check = [self.check, next.check].into_iter().flatten().reduce(|mut first, second| {
            first.commands.extend(second.commands);
            first
        });
        self.has_several_steps |= next.has_several_steps || !(self.is_read_only || next.is_read_only);
        self.hides_status |= next.hides_status;
        self.may_change_named_files |= next.may_change_named_files;
        self.may_change_any_file |= next.may_change_any_file;
        self.answers_by_status = match (self.is_read_only, next.is_read_only) {
            (true, true) => self.answers_by_status || next.answers_by_status,
            _ => self.answers_by_status && next.answers_by_status,
        };
        self.lasting_effects.extend(next.lasting_effects);
        self.is_read_only &= next.is_read_only;
        self.awaited_process = self.awaited_process.or(next.awaited_process);
        self
    }
}

/// Some hosts give a command as a list of words.
fn command_line(subject: Option<&str>, input: &Value) -> Option<String> {
    if let Some(line) = subject {
        return Some(commands::inner_line(line).unwrap_or_else(|| line.trim().to_owned()));
    }
    if let Some(lines) = input["commands"].as_array() {
        return Some(lines.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n"));
    }
    let words: Vec<_> = input["command"].as_array()?.iter().filter_map(Value::as_str).collect();
    match commands::inner_line_of_words(&words) {
        Some(line) => Some(line.to_owned()),
        None => shlex::try_join(words).ok(),
    }
}

fn requested_part(input: &Value) -> Part {
    let number = |name: &str| input[name].as_u64();
    let first = number("offset").or(number("start_line")).unwrap_or(1).max(1);
    let last =
        number("end_line").or(number("limit").map(|count| first.saturating_add(count).saturating_sub(1)));
    match last {
        None if first == 1 => Part::Whole,
        _ => Part::Lines(LineRange(first, last.unwrap_or(u64::MAX))),
    }
}
