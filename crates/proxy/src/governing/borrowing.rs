//! Sending a host's own compaction request to a fallback model, when the session's model is rate limited or out of quota.

use governor_apis::{Failure, ItemKind, Request, for_any_model};
use governor_core::input::Mode;
use governor_engine::planning::CompactionFailed;
use governor_engine::sync::Overlay;
use governor_planner::{self as planner, Level, Planner};

use super::Governor;
use super::attempt::Attempt;
use crate::intake::{ReadRequest, text};

/// Whether a side request asks for a summary. Where the host does not say, it does if it holds much of the conversation,
/// whose latest request was `last`.
pub(super) fn is_compaction(read: &ReadRequest, last: Option<&Request>) -> bool {
    let Some(request) = read.request.as_deref().ok() else {
        return false;
    };
    if !read.incoming.is_billed() {
        return false;
    }
    let has_replies = |request: &Request| request.items.iter().any(|item| item.kind == ItemKind::Reply);
    // A title is asked for with the first prompt alone.
    let quotes_a_result = || {
        let earlier = last.into_iter().filter(|last| has_replies(last)).flat_map(Request::texts);
        let prompt: Vec<_> = request.texts().collect();
        let openings = earlier.skip(1).filter_map(|text| text.lines().next().filter(|line| line.len() > 20));
        openings.filter(|line| prompt.iter().any(|text| text.contains(line))).nth(1).is_some()
    };
    read.caller
        .is_compaction
        .unwrap_or_else(|| request.max_output != Some(1) && (has_replies(request) || quotes_a_result()))
}

impl Governor {
    /// The same compaction request for the next model that the policy has, if one is left.
    pub(super) fn borrow_model(&mut self, failed: Attempt) -> Option<Attempt> {
        if self.shared.settings.mode != Mode::Govern {
            return None;
        }
        let request = failed.request.clone()?;
        let mut borrowing = failed.borrowing.clone()?;
        borrowing.failures.push(match failed.capture.read().failure(failed.api)? {
            Failure::RateLimited => planner::Failure::RateLimited,
            Failure::OutOfQuota => planner::Failure::OutOfQuota,
            // The session's own model is left only for the two reasons above.
            _ if borrowing.failures.is_empty() => return None,
            Failure::TooLong => planner::Failure::TooLong,
            Failure::Invalid | Failure::StaleReasoning | Failure::Unexplained | Failure::Other => {
                planner::Failure::ProviderError
            }
        });
        let provider = failed.api.facts().provider;
        let report = CompactionFailed {
            planner: Planner::new(provider, &request.model, None),
            providers: [provider.to_owned(), borrowing.upstream.clone()].into(),
            failures: borrowing.failures.clone(),
        };
        let next =
            self.journal.transact(&self.id, |transaction| transaction.borrow_model(report.clone()))??;
        let (path, body) = for_model(&failed, &request, &next)?;
        Some(Attempt { path, edited: Some(body.into()), borrowing: Some(borrowing), ..failed })
    }
}

/// The path and the body of a request for another model, which could not read the reasoning of the session's own.
fn for_model(attempt: &Attempt, request: &Request, planner: &Planner) -> Option<(String, String)> {
    let replies = request.items.iter().filter(|item| item.kind == ItemKind::Reply);
    let overlay = Overlay {
        without_reasoning: replies.map(|reply| reply.id.clone()).collect(),
        ..(*attempt.overlay).clone()
    };
    let body = crate::intake::edited(attempt.request.as_deref(), &attempt.original, &overlay)
        .unwrap_or_else(|| attempt.original.clone());
    let body = for_any_model(attempt.api, text(&body))?;
    let (path, body) = attempt.api.with_model(&attempt.path, &body, &planner.model)?;
    match planner.level.filter(|level| *level != Level::Off) {
        Some(level) => Some((path, attempt.api.with_effort(&body, &level.to_string())?)),
        None => Some((path, body)),
    }
}
