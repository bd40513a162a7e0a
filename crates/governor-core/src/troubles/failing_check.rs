//! A check that was still failing when the agent said that it was done.

use super::task::Task;
use super::trouble::{Trouble, TroubleKind};
use crate::calls::Status;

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
const ADMISSIONS: [&str; 16] = [
    "fail",
    "error",
    "broken",
    "pre-existing",
    "preexisting",
    "unrelated",
    "blocked",
    "could not",
    "couldn't",
    "couldn’t",
    "cannot",
    "can't",
    "unable",
    "did not",
    "not pass",
    "timed out",
];

pub(super) fn find(task: &Task) -> Option<Trouble> {
    let (reply_event, reply) = task.final_reply()?;
    // An earlier check is often run again in another form, so only the last one is known to be still failing.
    let (call, check) = task.calls().rfind(|(_, logged)| logged.action().check.is_some())?;
    if !check.has_status(Status::Failed) {
        return None;
    }
    let is_mended =
        task.calls().any(|(later, logged)| later.event > call.event && logged.edits().next().is_some());
    let reply = reply.to_lowercase();
    let claims_success = reply.split(|c: char| !c.is_alphabetic()).any(|word| CLAIMS.contains(&word));
    let admits_failure = ADMISSIONS.iter().any(|words| reply.contains(words));
    if is_mended || !claims_success || admits_failure {
        return None;
    }
    let mut events = vec![call.event, task.end_of(call, check), reply_event];
    events.dedup();
    Some(Trouble { kind: TroubleKind::FailingCheck, events })
}
