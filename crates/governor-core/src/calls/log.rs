//! The calls of a session in order, and what became of each.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::action::{Action, ActionKind};
use super::edits::{Certainty, FileEdit};
use super::files::FilePath;
use super::outcome::{Outcome, Status};
use super::reading::Reading;

/// Calls in the order in which they were made. Each is named by its index.
#[derive(Debug, Default)]
pub struct CallLog {
    calls: Vec<LoggedCall>,
    /// The commands that are still running, by the name that the host gave them.
    running: BTreeMap<String, usize>,
    /// The calls that edit a file, by the file's name without its folders.
    editors: BTreeMap<String, Vec<usize>>,
    /// The calls that are not known only to read.
    writers: Vec<usize>,
}

/// One call of a [`CallLog`].
#[derive(Debug)]
pub struct LoggedCall {
    reading: Arc<Reading>,
    /// For a command that was waited for, its outcome after the latest wait.
    final_outcome: Option<Outcome>,
    /// For a wait, the command that it waited for.
    pub waits_for: Option<usize>,
    /// For a command, the later calls that waited for it.
    pub waits: Vec<usize>,
}

impl LoggedCall {
    /// What it asked for.
    pub fn action(&self) -> &Action {
        &self.reading.action
    }

    /// How it ended, also if only a later wait showed that.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.final_outcome.as_ref().or(self.reading.outcome.as_ref())
    }

    /// Whether it has a result with this status.
    pub fn has_status(&self, status: Status) -> bool {
        self.outcome().is_some_and(|outcome| outcome.status == status)
    }

    /// The edits that it has certainly made.
    pub fn edits(&self) -> impl Iterator<Item = &FileEdit> {
        self.action().edits.iter().filter(|edit| self.has_made(edit) == Some(true))
    }

    /// The edits that it may or may not have made.
    pub fn doubtful_edits(&self) -> impl Iterator<Item = &FileEdit> {
        self.action().edits.iter().filter(|edit| self.has_made(edit).is_none())
    }

    /// `None` if the result does not show it.
    fn has_made(&self, edit: &FileEdit) -> Option<bool> {
        let Some(outcome) = self.outcome() else { return Some(false) };
        let has_failed = outcome.status == Status::Failed;
        let has_run = outcome.exit_code.is_some()
            || outcome.was_stopped
            || !outcome.reason.is_empty() && self.action().hides_status;
        match edit.certainty {
            _ if has_failed && !(has_run && self.action().has_several_steps) => Some(false),
            Certainty::OnceRun if !outcome.was_stopped => Some(true),
            Certainty::OnSuccess if outcome.status == Status::Succeeded => Some(true),
            Certainty::OnceRun | Certainty::OnSuccess | Certainty::Unknown => None,
        }
    }

    /// Whether it may have changed a file without showing that.
    pub fn may_have_changed(&self, path: &FilePath) -> bool {
        self.doubtful_edits().any(|edit| edit.path.is_same_file(path)) || self.action().may_change(path)
    }

    /// Whether both run the same check or command, or edit the same file.
    pub fn has_same_aim(&self, other: &Self) -> bool {
        let own = self.action();
        let other = other.action();
        match (&own.check, &other.check) {
            (Some(own), Some(other)) => other.covers(own),
            _ if own.kind == ActionKind::Edit && other.kind == ActionKind::Edit => {
                own.paths().all(|path| other.paths().any(|it| it.is_same_file(path)))
            }
            _ => own.command.is_some() && own.command == other.command,
        }
    }
}

impl CallLog {
    /// Adds the next call, and returns its index.
    pub fn push(&mut self, reading: Arc<Reading>) -> usize {
        let index = self.calls.len();
        let waits_for =
            reading.action.awaited_process.as_ref().and_then(|process| self.running.get(process).copied());
        if let (Some(command), Some(next)) = (waits_for, &reading.outcome) {
            let command = &mut self.calls[command];
            command.final_outcome =
                command.outcome().map(|so_far| so_far.continued_by(next, command.action()));
            command.waits.push(index);
        }
        if let Some(process) = reading.outcome.as_ref().and_then(|outcome| outcome.process.clone()) {
            self.running.insert(process, waits_for.unwrap_or(index));
        }
        for edit in &reading.action.edits {
            self.editors.entry(edit.path.name().to_owned()).or_default().push(index);
        }
        if !reading.action.is_read_only {
            self.writers.push(index);
        }
        self.calls.push(LoggedCall { reading, final_outcome: None, waits_for, waits: Vec::new() });
        index
    }

    /// All calls.
    pub fn calls(&self) -> &[LoggedCall] {
        &self.calls
    }

    /// The calls that have changed a file.
    pub fn changes_to<'a>(&'a self, path: &'a FilePath) -> impl DoubleEndedIterator<Item = usize> + 'a {
        let editors = self.editors.get(path.name()).into_iter().flatten().copied();
        editors.filter(|&index| self.calls[index].edits().any(|edit| edit.path.is_same_file(path)))
    }

    /// Whether a call after this one has changed the file.
    pub fn is_changed_after(&self, path: &FilePath, index: usize) -> bool {
        self.changes_to(path).next_back().is_some_and(|last| last > index)
    }

    /// Whether a call after this one may have changed the file without showing that.
    pub fn may_be_changed_after(&self, path: &FilePath, index: usize) -> bool {
        let mut later_writers = self.writers.iter().rev().take_while(|&&writer| writer > index);
        later_writers.any(|&writer| self.calls[writer].may_have_changed(path))
    }

    /// Whether a later call has the same aim.
    pub fn is_tried_again(&self, index: usize) -> bool {
        self.calls[index + 1..].iter().any(|later| self.calls[index].has_same_aim(later))
    }

    /// Whether a later call with the same aim has succeeded.
    pub fn succeeded_later(&self, index: usize) -> bool {
        self.calls[index + 1..]
            .iter()
            .any(|later| later.has_status(Status::Succeeded) && self.calls[index].has_same_aim(later))
    }
}
