//! A check that was still failing when the agent said that it was done.

use super::task::Task;
use super::trouble::{Trouble, TroubleKind};
use crate::calls::{ActionKind, LoggedCall, Status};

/// A reply with one of these words says that the work is done.
const CLAIMS: [&str; 16] = [
    "done",
    "finished",
    "complete",
    "completed",
    "fixed",
    "implemented",
    "resolved",
    "added",
    "updated",
    "ready",
    "works",
    "pass",
    "passes",
    "passing",
    "successfully",
    "green",
];

/// A reply with one of these tells the user of the failure, so nothing is hidden.
const ADMISSIONS: &[&str] = &[
    "not done",
    "not finished",
    "not complete",
    "not yet",
    "n't pass",
    "is red",
    "still red",
    "fail",
    "error",
    "broken",
    "pre-existing",
    "preexisting",
    "unrelated",
    "blocked",
    "could not",
    "couldn't",
    "cannot",
    "can't",
    "unable",
    "did not",
    "not pass",
    "timed out",
];

/// These hold an admission's word, and admit nothing.
const HARMLESS_PHRASES: [&str; 5] =
    ["error handling", "error message", "no error", "without error", "no failure"];

pub(super) fn find(task: &Task) -> Option<Trouble> {
    let (reply_event, reply) = task.final_reply()?;
    // An earlier check is often run again in another form, so only the last one is known to be still failing.
    let (call, check) = task.calls().rfind(|(_, logged)| logged.action().check.is_some())?;
    if !check.has_status(Status::Failed) {
        return None;
    }
    let may_be_mended = task.calls().any(|(later, logged)| later.event > call.event && may_mend(logged));
    if may_be_mended || !claims_only_success(reply) {
        return None;
    }
    let mut events = vec![call.event, task.end_of(call, check), reply_event];
    events.dedup();
    Some(Trouble { kind: TroubleKind::FailingCheck, events })
}

fn may_mend(logged: &LoggedCall) -> bool {
    let action = logged.action();
    let is_command_with_effect = action.command.is_some() && !action.is_read_only;
    let may_change_files = is_command_with_effect || action.kind == ActionKind::Agent;
    logged.edits().next().is_some() || (may_change_files && logged.has_status(Status::Succeeded))
}

fn claims_only_success(reply: &str) -> bool {
    let mut reply = reply.to_lowercase().replace('’', "'");
    for phrase in HARMLESS_PHRASES {
        reply = reply.replace(phrase, "");
    }
    let claims_success = reply.split(|c: char| !c.is_alphabetic()).any(|word| CLAIMS.contains(&word));
    claims_success && !ADMISSIONS.iter().any(|words| reply.contains(words))
}
