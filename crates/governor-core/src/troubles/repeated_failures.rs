//! The same failure again and again.

use std::collections::BTreeMap;

use super::task::{Task, TaskCall, is_polling, without_durations};
use super::trouble::{Trouble, TroubleKind};
use crate::calls::{LoggedCall, Status};

const MIN_FAILURES: usize = 3;

/// What two failures have in common if they are the same.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Failure<'a> {
    tool: &'a str,
    /// The files of a tool that is no shell. The same complaint about another file is another failure.
    files: Vec<&'a str>,
    /// The command, if its output says too little to tell one failure from another.
    command: Option<&'a str>,
    reason: Vec<String>,
}

pub(super) fn find(task: &Task) -> Vec<Trouble> {
    let mut series = Vec::new();
    let mut open = BTreeMap::<Failure<'_>, Vec<(u64, &LoggedCall)>>::new();
    for (call, logged) in task.calls() {
        if changes_files(logged) {
            // A test that is run again after an edit is a new attempt.
            series.extend(std::mem::take(&mut open).into_values());
        }
        if logged.has_status(Status::Succeeded) {
            let is_solved = |_: &_, failures: &mut Vec<(u64, &LoggedCall)>| {
                failures.last().is_some_and(|(_, last)| last.has_same_aim(logged))
            };
            series.extend(open.extract_if(.., is_solved).map(|(_, failures)| failures));
        } else if logged.has_status(Status::Failed) && !is_polling(call, logged) {
            open.entry(failure_of(call, logged)).or_default().push((call.event, logged));
        }
    }
    series.extend(open.into_values());
    series.retain(|failures| task.rounds_of(failures.iter().map(|(event, _)| *event)) >= MIN_FAILURES);
    let trouble = |failures: Vec<(u64, _)>| Trouble {
        kind: TroubleKind::RepeatedFailure,
        events: failures.into_iter().map(|(event, _)| event).collect(),
    };
    series.into_iter().map(trouble).collect()
}

fn changes_files(logged: &LoggedCall) -> bool {
    let action = logged.action();
    let may_have_changed =
        !action.is_read_only && action.check.is_none() && logged.has_status(Status::Succeeded);
    may_have_changed || logged.edits().chain(logged.doubtful_edits()).next().is_some()
}

fn failure_of<'a>(call: &'a TaskCall, logged: &'a LoggedCall) -> Failure<'a> {
    let action = logged.action();
    let headline = logged.outcome().map(|outcome| outcome.reason.headline()).unwrap_or_default();
    let mut reason: Vec<_> = headline.lines().map(without_durations).collect();
    let mut files = Vec::new();
    if action.command.is_none() {
        files.extend(action.paths().map(|path| path.as_str()));
        // The further lines quote the arguments, which differ from try to try.
        reason.truncate(1);
    }
    let command = if reason.is_empty() { action.command.as_deref() } else { None };
    Failure { tool: &call.tool, files, command, reason }
}
