//! How a call ended, and the few lines of its result that say so.

use super::action::{Action, ActionKind};
use super::definitions::{Definition, definitions};
use super::excerpt::Excerpt;
use super::verdicts;
use super::wrapper::Unwrapped;
use crate::text::as_displayed;
use crate::text::lines::split;

/// An output of at most this size is quoted whole.
const SHORT_OUTPUT_BYTES: usize = 300;
const SMALL_OUTPUT_BYTES: usize = 1_500;
const SUMMARY_BYTES: usize = 360;
const ANSWER_BYTES: usize = 900;
const REASON_BYTES: usize = 900;
const NOTHING_FOUND: [&str; 2] = ["No files found", "No matches found"];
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
    /// The result shows that it has worked, by its status or its words. Otherwise it only shows no failure.
    pub is_proven: bool,
    /// It was stopped before it had ended, or a script broke off.
    pub was_stopped: bool,
    /// What a hook has said about it.
    pub hook_notes: Excerpt,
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
        let is_command = action.command.is_some() || action.kind == ActionKind::Wait;
        let mut unwrapped = Unwrapped::of(result);
        // A line of a file may look like a status.
        if !is_command && action.is_browsing() {
            unwrapped = Unwrapped { output: unwrapped.output, ..Unwrapped::default() };
        }
        let output = as_displayed(&unwrapped.output);
        let mut lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
        if action.kind == ActionKind::Search
            && matches!(lines[..], [only] if NOTHING_FOUND.iter().any(|it| only.starts_with(it)))
        {
            lines.clear();
        }

        let status = status(action, &unwrapped, &lines, is_error);
        let may_hide_failure = action.has_a_verdict() || action.kind == ActionKind::Wait;
        let has_reason = status == Status::Failed || (may_hide_failure && verdicts::shows_failure(&lines));
        let reason = if has_reason { verdicts::reason(&lines, action.is_browsing()) } else { Vec::new() };
        let whole = if size_of_lines(&lines) <= SMALL_OUTPUT_BYTES { 0..lines.len() } else { 0..0 };
        let hook_notes: Vec<_> = unwrapped.reminders.lines().filter(|line| line.contains(" hook ")).collect();
        let outcome = Self {
            status,
            exit_code: unwrapped.exit_code,
            is_proven: verdicts::shows_success(&lines),
            was_stopped: unwrapped.was_stopped,
            hook_notes: Excerpt::of(&hook_notes, 0..hook_notes.len(), SUMMARY_BYTES),
            process: unwrapped.process,
            lines: lines.len(),
            summary: summary(action, &lines),
            whole: Excerpt::of(&lines, whole, usize::MAX),
            reason: Excerpt::of(&lines, reason, REASON_BYTES),
            files_found: if action.kind == ActionKind::Search { files_found(&output) } else { Vec::new() },
            definitions: if status == Status::Failed {
                Vec::new()
            } else {
                definitions_shown(action, &output)
            },
        };
        outcome.judged_for(action)
    }

    /// The outcome of a command that was still running, once a later wait for it has given `next`.
    pub(super) fn continued_by(&self, next: &Self, action: &Action) -> Self {
        let wait_itself_failed =
            next.status == Status::Failed && next.exit_code.is_none() && !next.was_stopped;
        if wait_itself_failed || self.status != Status::Running {
            return self.clone();
        }
        let outcome = Self {
            lines: self.lines + next.lines,
            process: self.process.clone(),
            whole: Excerpt::default(),
            summary: if next.summary.is_empty() { &self.summary } else { &next.summary }.clone(),
            reason: if self.reason.is_empty() { &next.reason } else { &self.reason }.clone(),
            ..next.clone()
        };
        outcome.judged_for(action)
    }

    /// Where the status of a check or of a lasting effect is hidden or not given, the output decides.
    fn judged_for(mut self, action: &Action) -> Self {
        if self.status != Status::Succeeded || !action.has_a_verdict() {
            return self;
        }
        if self.exit_code == Some(0) && !action.hides_status {
            self.is_proven = true;
        } else if !self.reason.is_empty() {
            self.status = Status::Failed;
        }
        self
    }
}

fn status(action: &Action, unwrapped: &Unwrapped<'_>, lines: &[&str], is_error: bool) -> Status {
    let is_answer =
        action.answers_by_status && unwrapped.exit_code == Some(1) && !verdicts::is_shell_error(lines);
    let has_failed = match unwrapped.exit_code {
        Some(code) => code != 0 || unwrapped.was_stopped,
        None => is_error || unwrapped.was_stopped || unwrapped.is_refused,
    };
    let is_silent_wait =
        action.kind == ActionKind::Wait && unwrapped.exit_code.is_none() && !unwrapped.has_ended;
    if has_failed && !is_answer {
        Status::Failed
    } else if unwrapped.process.is_some() || is_silent_wait {
        Status::Running
    } else {
        Status::Succeeded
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
        // A report often has its verdict at the end.
        ActionKind::Agent => Excerpt::of(lines, all.clone().take(2).chain(all.rev()), ANSWER_BYTES),
        ActionKind::Other => Excerpt::of(lines, all.take(HITS_QUOTED), SUMMARY_BYTES),
        ActionKind::Command if action.is_read_only => Excerpt::default(),
        ActionKind::Command | ActionKind::Wait => Excerpt::of(lines, verdicts::summary(lines), SUMMARY_BYTES),
    }
}

fn definitions_shown(action: &Action, output: &str) -> Vec<Definition> {
    match action.shown_file(output) {
        Some(file) => definitions(file.path.name(), file.text, file.first_line),
        None => Vec::new(),
    }
}
