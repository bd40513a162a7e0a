//! How a call ended, and the few lines of its result that say so.

use super::action::{Action, ActionKind};
use super::definitions::{Definition, definitions};
use super::diagnostics;
use super::excerpt::Excerpt;
use super::files::{FilePath, Part};
use super::wrapper::Unwrapped;
use crate::text::as_displayed;
use crate::text::lines::split;

/// An output of at most this size is quoted whole.
const SHORT_OUTPUT_BYTES: usize = 300;
const SMALL_OUTPUT_BYTES: usize = 1_500;
const SUMMARY_BYTES: usize = 360;
const ANSWER_BYTES: usize = 700;
const REASON_BYTES: usize = 900;
const HITS_QUOTED: usize = 2;
const FILES_LISTED: usize = 20;

/// How a call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// It did what it was asked to.
    Succeeded,
    /// It did not.
    Failed,
    /// It is still running.
    Running,
}

/// What a call's result says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outcome {
    /// How it ended.
    pub status: Status,
    /// A command's exit status, if the host gives it.
    pub exit_code: Option<i32>,
    /// The name by which to wait for a command that is still running.
    pub process: Option<String>,
    /// How many lines of output it has, without the empty ones.
    pub lines: usize,
    /// The output in short: a command's summary, the first hits of a search, or the start of an answer.
    pub summary: Excerpt,
    /// All of the output, if it is small enough to be quoted where there is room.
    pub whole: Excerpt,
    /// Its first error, and the tests that failed. A command can have these although its status says nothing.
    pub reason: Excerpt,
    /// The files in which a search has hits.
    pub files_found: Vec<String>,
    /// What a file defines, if the result shows one file.
    pub definitions: Vec<Definition>,
}

impl Outcome {
    pub(super) fn of(action: &Action, result: &str, is_error: bool) -> Self {
        let runs_command = action.command.is_some() || action.kind == ActionKind::Wait;
        let mut unwrapped = Unwrapped::of(result);
        // The last line of a file may look like a status.
        if !runs_command && action.is_browsing() {
            unwrapped = Unwrapped { output: unwrapped.output, ..Unwrapped::default() };
        }
        let output = as_displayed(&unwrapped.output);
        let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();

        let is_answer = action.answers_by_status
            && unwrapped.exit_code == Some(1)
            && !diagnostics::is_shell_error(&lines);
        let has_bad_status =
            is_error || unwrapped.was_stopped || unwrapped.exit_code.is_some_and(|code| code != 0);
        let is_failure = has_bad_status && !is_answer;
        let may_hide_failure = action.check.is_some() || action.kind == ActionKind::Wait;
        let reason = if is_failure || (may_hide_failure && diagnostics::shows_failure(&lines)) {
            Excerpt::of(&lines, diagnostics::reason(&lines, action.is_browsing()), REASON_BYTES)
        } else {
            Excerpt::default()
        };
        let status = match unwrapped.process {
            _ if is_failure => Status::Failed,
            Some(_) => Status::Running,
            None => Status::Succeeded,
        };
        let outcome = Self {
            status,
            exit_code: unwrapped.exit_code,
            process: unwrapped.process,
            lines: lines.len(),
            summary: summary(action, &lines),
            whole: if size_of_lines(&lines) <= SMALL_OUTPUT_BYTES {
                Excerpt::of(&lines, 0..lines.len(), usize::MAX)
            } else {
                Excerpt::default()
            },
            reason,
            files_found: if action.kind == ActionKind::Search { files_found(&output) } else { Vec::new() },
            definitions: if is_failure { Vec::new() } else { definitions_shown(action, &output) },
        };
        outcome.judged_by_output(action)
    }

    /// The outcome of a command that was still running, once a later wait for it has given `next`.
    pub(super) fn continued_by(&self, next: &Self, action: &Action) -> Self {
        let outcome = Self {
            lines: self.lines + next.lines,
            whole: Excerpt::default(),
            summary: if next.summary.is_empty() { &self.summary } else { &next.summary }.clone(),
            reason: if self.reason.is_empty() { &next.reason } else { &self.reason }.clone(),
            ..next.clone()
        };
        outcome.judged_by_output(action)
    }

    /// Whether the status is that of the check which `action` runs, and not of a filter after it.
    pub fn has_status_of_check(&self, action: &Action) -> bool {
        action.check.as_ref().is_some_and(|check| !check.hides_status)
    }

    /// Where a check's status is hidden or not given, its output decides.
    fn judged_by_output(mut self, action: &Action) -> Self {
        let is_unproven =
            action.check.is_some() && (!self.has_status_of_check(action) || self.exit_code.is_none());
        if self.status == Status::Succeeded && is_unproven && !self.reason.is_empty() {
            self.status = Status::Failed;
        }
        self
    }
}

fn files_found(output: &str) -> Vec<String> {
    let mut files = Vec::new();
    for line in split(output) {
        let is_path = |text: &&str| {
            text.contains(['/', '\\']) && text.contains('.') && !text.contains([' ', '"', '\'', '('])
        };
        let file = line.file().or(Some(line.raw.trim_end())).filter(is_path);
        if let Some(file) =
            file.filter(|file| files.len() < FILES_LISTED && !files.iter().any(|it| it == file))
        {
            files.push(file.to_owned());
        }
    }
    files
}

fn size_of_lines(lines: &[&str]) -> usize {
    lines.iter().map(|line| line.len() + 1).sum()
}

fn summary(action: &Action, lines: &[&str]) -> Excerpt {
    let all = 0..lines.len();
    let is_short = size_of_lines(lines) <= SHORT_OUTPUT_BYTES;
    match action.kind {
        ActionKind::Read | ActionKind::Edit | ActionKind::Todo => Excerpt::default(),
        ActionKind::Search if !action.reads.is_empty() => Excerpt::default(),
        _ if is_short => Excerpt::of(lines, all, SHORT_OUTPUT_BYTES),
        ActionKind::Search => Excerpt::of(lines, all.take(HITS_QUOTED), SUMMARY_BYTES),
        ActionKind::Agent => Excerpt::of(lines, all, ANSWER_BYTES),
        ActionKind::Other => Excerpt::of(lines, all.take(HITS_QUOTED), SUMMARY_BYTES),
        ActionKind::Command if action.is_read_only => Excerpt::default(),
        ActionKind::Command | ActionKind::Wait => {
            Excerpt::of(lines, diagnostics::summary(lines), SUMMARY_BYTES)
        }
    }
}

fn definitions_shown(action: &Action, output: &str) -> Vec<Definition> {
    match action.shown_file(output) {
        Some(file) => definitions(file.path.name(), file.text, file.first_line),
        None => Vec::new(),
    }
}

/// Lines of one file, which are all that a result shows.
struct ShownFile<'a> {
    path: &'a FilePath,
    text: &'a str,
    first_line: Option<u64>,
}

impl Action {
    /// The number of the one line that holds `wanted`, in the file that the `result` of this read shows.
    pub(crate) fn line_of(&self, wanted: &str, result: &str) -> Option<u64> {
        let output = Unwrapped::of(result).output;
        let file = self.shown_file(&output)?;
        let mut found = split(file.text).zip(0..).filter(|(line, _)| line.raw.contains(wanted));
        let (line, index) = found.next().filter(|_| found.next().is_none())?;
        line.number.map(u64::from).or(file.first_line.map(|first| first.saturating_add(index)))
    }

    fn shown_file<'a>(&'a self, output: &'a str) -> Option<ShownFile<'a>> {
        let ([first, others @ ..], ActionKind::Read) = (&self.reads[..], self.kind) else { return None };
        if others.iter().any(|other| other.path != first.path) {
            return None;
        }
        let first_line = match first.part {
            _ if !others.is_empty() => None,
            Part::Whole => Some(1),
            Part::Lines(range) => Some(range.0),
            Part::Unknown => None,
        };
        Some(ShownFile { path: &first.path, text: output, first_line })
    }
}
