//! What an agent did for one prompt.

use std::sync::Arc;

use crate::calls::{ActionKind, CallLog, LoggedCall, Reading, Status};
use crate::text::Digest;

/// A command with one of these words waits for something outside the agent.
const WAITING_WORDS: [&str; 5] = ["sleep", "watch", "wait", "Start-Sleep", "--watch"];
/// A result with one of these words says that something has not ended yet.
const PENDING_WORDS: [&str; 7] =
    ["pending", "queued", "in_progress", "in-progress", "running", "not_ready", "timed_out"];
/// A longer line is a sentence that happens to have such a word, and no report of a status.
const STATUS_LINE_WORDS: usize = 10;
/// These programs show how something outside the agent stands.
const WATCHING_PROGRAMS: [&str; 8] = ["tail", "curl", "gh", "glab", "kubectl", "docker", "ps", "pgrep"];

/// The replies and calls that follow one prompt.
#[derive(Debug, Default)]
pub struct Task {
    log: CallLog,
    calls: Vec<TaskCall>,
    /// The events of the replies.
    replies: Vec<u64>,
    /// The latest reply's event and text, if it made no call.
    final_reply: Option<(u64, Arc<str>)>,
    /// The latest reply made calls, so the agent has more to do.
    is_at_work: bool,
    /// The compactions that came while it was at work.
    compactions: Vec<u64>,
    /// How many of those the agent has replied after. The others may be the user's own, after an interruption.
    answered_compactions: usize,
}

/// What identifies a call, beside its [`Reading`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TaskCall {
    /// The event of its result.
    pub event: u64,
    /// Its tool.
    pub tool: String,
    /// The hash of its arguments.
    pub input: Digest,
    /// The hash of its result.
    pub result: Digest,
}

impl Task {
    /// Adds a reply. Only the text of one that makes no call matters.
    pub fn add_reply(&mut self, event: u64, text: Arc<str>, makes_calls: bool) {
        self.replies.push(event);
        self.is_at_work = makes_calls;
        self.final_reply = if makes_calls { None } else { Some((event, text)) };
        self.answered_compactions = self.compactions.len();
    }

    /// Adds a call that has got its result.
    pub fn add_call(&mut self, call: TaskCall, reading: Arc<Reading>) {
        self.log.push(reading);
        self.calls.push(call);
    }

    /// Adds a compaction by the host.
    pub fn add_compaction(&mut self, event: u64) {
        if self.is_at_work {
            self.compactions.push(event);
        }
    }

    /// The calls in order. A wait is left out if the command that it waited for is among them.
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = (&TaskCall, &LoggedCall)> {
        self.all_calls().filter(|(_, logged)| logged.waits_for.is_none())
    }

    /// The event that shows how a call has ended: that of its last wait, or else its own.
    pub fn end_of(&self, call: &TaskCall, logged: &LoggedCall) -> u64 {
        logged.waits.last().map_or(call.event, |&wait| self.calls[wait].event)
    }

    /// Whether a later call with the same aim has succeeded.
    pub fn succeeded_later(&self, call: &TaskCall) -> bool {
        let index = self.calls.partition_point(|earlier| earlier.event < call.event);
        self.log.succeeded_later(index)
    }

    /// Whether a call from this event on sleeps, or looks at something outside the agent. That may change by itself.
    pub(crate) fn may_be_waiting_since(&self, event: u64) -> bool {
        let mut later = self.all_calls().filter(|(call, _)| call.event >= event);
        later.any(|(call, logged)| waits(call, logged) || watches(logged))
    }

    pub(super) fn all_calls(&self) -> impl DoubleEndedIterator<Item = (&TaskCall, &LoggedCall)> {
        self.calls.iter().zip(self.log.calls())
    }

    /// In how many replies the calls with these events were made. Calls of one reply cannot learn from each other.
    pub(super) fn rounds_of(&self, events: impl Iterator<Item = u64>) -> usize {
        let mut replies: Vec<_> =
            events.map(|event| self.replies.partition_point(|reply| *reply < event)).collect();
        replies.dedup();
        replies.len()
    }

    pub(super) fn final_reply(&self) -> Option<(u64, &str)> {
        self.final_reply.as_ref().map(|(event, text)| (*event, &**text))
    }

    pub(super) fn interrupting_compactions(&self) -> &[u64] {
        &self.compactions[..self.answered_compactions]
    }
}

/// Whether a call waits for something, or asks if something has ended. Such a call is meant to be repeated.
pub(super) fn is_polling(call: &TaskCall, logged: &LoggedCall) -> bool {
    let action = logged.action();
    if waits(call, logged) || (watches(logged) && logged.has_status(Status::Succeeded)) {
        return true;
    }
    // The output of a search or a test can have any word.
    if action.is_browsing() || action.check.is_some() {
        return false;
    }
    let Some(outcome) = logged.outcome() else { return false };
    outcome.whole.lines().chain(outcome.summary.lines()).any(says_pending)
}

fn waits(call: &TaskCall, logged: &LoggedCall) -> bool {
    let action = logged.action();
    let name = action.command.clone().unwrap_or_else(|| call.tool.to_lowercase().replace('_', " "));
    let mut words = name.split(|c: char| c.is_whitespace() || ";&|(".contains(c));
    action.kind == ActionKind::Wait
        || logged.has_status(Status::Running)
        || words.any(|word| WAITING_WORDS.contains(&word))
}

fn watches(logged: &LoggedCall) -> bool {
    let program = logged.action().command.as_deref().and_then(|command| command.split_whitespace().next());
    program.is_some_and(|program| WATCHING_PROGRAMS.contains(&program))
}

fn says_pending(line: &str) -> bool {
    let line = line.to_lowercase().replace("in progress", "in_progress");
    let is_status_line = line.split_whitespace().count() <= STATUS_LINE_WORDS || line.starts_with(['{', '[']);
    let is_complaint = line.ends_with('?') || line.contains("not running");
    let mut words = line.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
    is_status_line && !is_complaint && words.any(|word| PENDING_WORDS.contains(&word))
}

/// A line of output without the durations in it, which differ from run to run.
pub(super) fn without_durations(line: &str) -> String {
    let is_duration = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        let unit = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        unit.len() < word.len() && matches!(unit, "s" | "ms" | "µs")
    };
    line.split_whitespace().filter(|word| !is_duration(word)).collect::<Vec<_>>().join(" ")
}
