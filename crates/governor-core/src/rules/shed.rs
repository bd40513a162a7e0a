//! A store record whose summary for this phase exists becomes a pointer to that summary.

use super::new_result::{NewResult, Shortened};
use crate::decision::Reason;
use crate::fact::ProbeAnswer;
use crate::text::{MissingText, Texts};

pub(super) fn shorten(new: &NewResult<'_>, _: &mut Texts<'_>) -> Result<Option<Shortened>, MissingText> {
    let Some((entity, key, Some(ProbeAnswer::Present))) = inquiry(new) else { return Ok(None) };
    let file = new.policy.summary_file.as_ref().map(|file| format!(" ({file})")).unwrap_or_default();
    Ok(new.leave_out_all(format!("{entity} is checkpointed in summaries.{key}{file}"), Reason::Summarised))
}

/// Why a record that might have been shed was not, if the store did not simply say no.
pub(super) fn reason_not_to_shed(new: &NewResult<'_>) -> Option<Reason> {
    match inquiry(new)?.2 {
        None => Some(Reason::NotProbed),
        Some(ProbeAnswer::Failed) => Some(Reason::ProbeFailed),
        Some(_) => None,
    }
}

/// The entity and the summary key in question, with the answer if one was recorded for that key.
fn inquiry<'a>(new: &'a NewResult<'_>) -> Option<(&'a str, &'a str, Option<ProbeAnswer>)> {
    let key = new.policy.summary_key.as_deref()?;
    let answer = new.result.probe.as_ref().filter(|probe| probe.key == key).map(|probe| probe.answer);
    Some((new.call.entity()?, key, answer))
}
