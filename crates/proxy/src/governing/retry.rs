//! Sending a rejected request again, in the form that the engine then asks for.

use governor_apis::Failure;
use governor_core::input::Rejected;
use governor_engine::exchange::Purpose;

use super::attempt::Attempt;
use super::preparing::TurnOutcome;
use super::{AttemptId, Governor};
use crate::exchange::Sending;
use crate::http::capture::Capture;

/// What to tell the engine of an attempt's failure, if the request's own content may be the cause.
pub(super) fn as_rejection(attempt: &Attempt, failure: Option<Failure>) -> Option<Rejected> {
    let has_to_do_with_edits = attempt.edited.is_some() || !attempt.rejected_forms.is_empty();
    match failure? {
        Failure::TooLong => Some(Rejected { too_long: true, ..Rejected::default() }),
        Failure::StaleReasoning => Some(Rejected { stale_reasoning: true, ..Rejected::default() }),
        Failure::Invalid => Some(Rejected::default()),
        Failure::Unexplained => {
            has_to_do_with_edits.then_some(Rejected { server_error: true, ..Rejected::default() })
        }
        Failure::RateLimited | Failure::OutOfQuota | Failure::Other => None,
    }
}

impl Governor {
    /// Prepares the attempt `next` in place of one that has failed, unless that cannot help.
    pub(super) fn retry(&mut self, failed: AttemptId, next: AttemptId, capture: Capture) -> Option<Sending> {
        let attempt = self.under_way.get(&failed)?.clone();
        let again = if attempt.borrowing.is_some() {
            self.borrow_model(attempt)
        } else {
            self.edit_again(failed, attempt)
        }?;
        self.under_way.get_mut(&failed)?.purpose = Purpose::Rejected;
        self.finish(failed);
        Some(self.send(next, Attempt { capture, ..again }))
    }

    fn edit_again(&mut self, id: AttemptId, failed: Attempt) -> Option<Attempt> {
        let rejected = as_rejection(&failed, failed.capture.read().failure(failed.api))?;
        let request = failed.request.clone()?;
        let is_journaled = failed.journaled.and_then(|journaled| {
            self.journal.transact(&self.id, |transaction| {
                let is_awaited = transaction.state().governor().is_unchanged_since(journaled.at);
                if is_awaited {
                    transaction.handle(rejected)?;
                }
                Ok(is_awaited)
            })
        });

        let mut again = failed.clone();
        again.rejected_forms.push(failed.edited.clone());
        let is_without_journal = !self.journal.is_usable() && !rejected.too_long && !rejected.server_error;
        if is_journaled == Some(true) {
            self.under_way.get_mut(&id)?.rejection_is_journaled = true;
            let TurnOutcome::Journaled(journaled) = self.take_turn(&request, &failed.caller, None, None)
            else {
                return None;
            };
            again.journaled = Some(journaled);
            again = again.with_overlay(self.overlay.clone()?);
        } else if is_without_journal {
            // There is no telling which edits are new, so all are left out this once.
            again = again.with_overlay(Default::default());
            self.has_strayed |= again.edited != failed.edited;
        }
        let has_failed_before = again.rejected_forms.contains(&again.edited);
        let is_still_too_long = rejected.too_long && again.bytes() >= failed.bytes();
        if !has_failed_before && !is_still_too_long { Some(again) } else { None }
    }
}
