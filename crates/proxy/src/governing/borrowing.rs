//! Sending a host's own compaction request to a fallback model, when the session's model is rate limited or out of quota.

use governor_apis::{Endpoint, Failure, ItemKind, Request};
use governor_core::input::Mode;
use governor_engine::exchange::Purpose;
use governor_engine::planning::CompactionFailed;
use governor_engine::sync::Edits;
use governor_hosts::Caller;
use governor_planner::{self as planner, Level, Planner};

use super::exchange::{ReplySource, Sent, text};
use super::session::ProxiedSession;
use super::{Governor, Prepared};

/// How a compaction request has fared so far.
#[derive(Clone)]
pub(super) struct Borrowing {
    pub upstream: String,
    pub failures: Vec<planner::Failure>,
}

/// Whether a side request asks for a summary. Where the host does not say, it does if it holds much of the conversation.
pub(super) fn is_compaction(
    caller: &Caller,
    endpoint: Endpoint,
    path: &str,
    request: Option<&Request>,
    session: &ProxiedSession,
) -> bool {
    let Some(request) = request.filter(|_| endpoint == Endpoint::Generate || path.ends_with("/compact"))
    else {
        return false;
    };
    let has_replies = |request: &Request| request.items.iter().any(|item| item.kind == ItemKind::Reply);
    // A title is asked for with the first prompt alone.
    let quotes_a_result = || {
        let earlier =
            session.request.iter().filter(|earlier| has_replies(earlier)).flat_map(|earlier| earlier.texts());
        let prompt: Vec<_> = request.texts().collect();
        let openings = earlier.skip(1).filter_map(|text| text.lines().next().filter(|line| line.len() > 20));
        openings.filter(|line| prompt.iter().any(|text| text.contains(line))).nth(1).is_some()
    };
    caller
        .is_compaction
        .unwrap_or_else(|| request.max_output != Some(1) && (has_replies(request) || quotes_a_result()))
}

impl Governor {
    /// If this compaction request has failed, and the policy has a model left to try, prepares the request to that one.
    pub(super) fn borrow_model(&mut self, number: u64, reply: ReplySource) -> Option<Prepared> {
        let (sent, source) =
            self.under_way.get_mut(&number).filter(|_| self.shared.settings.mode == Mode::Govern)?;
        let (captured, request, mut borrowing) = (source(), sent.request.clone()?, sent.borrowing.clone()?);
        borrowing.failures.push(match captured.failure(sent.api)? {
            Failure::RateLimited => planner::Failure::RateLimited,
            Failure::OutOfQuota => planner::Failure::OutOfQuota,
            // The session's own model is left only for the two reasons above.
            _ if borrowing.failures.is_empty() => return None,
            Failure::TooLong => planner::Failure::TooLong,
            Failure::Invalid | Failure::Other => planner::Failure::ProviderError,
        });
        let failed = CompactionFailed {
            planner: Planner::new(sent.api.facts().provider, &request.model, None),
            providers: [sent.api.facts().provider.to_owned(), borrowing.upstream.clone()].into(),
            failures: borrowing.failures.clone(),
        };
        let (at, mut next) = ((self.shared.settings.now)(), None);
        self.journal.write(|engine| {
            engine.borrow_model(&sent.session, at, failed.clone()).map(|planner| next = planner)
        });
        let (path, body) = for_model(sent, &request, &next?)?;
        let again = Sent { path, edited: Some(body.into()), borrowing: Some(borrowing), ..sent.clone() };
        sent.purpose = Purpose::Rejected;
        self.exchanges += 1;
        self.finish(number);
        Some(self.send(again, reply))
    }
}

/// The path and the body of a request for another model, which could not read the reasoning of the session's own.
fn for_model(sent: &Sent, request: &Request, planner: &Planner) -> Option<(String, String)> {
    let replies = request.items.iter().filter(|item| item.kind == ItemKind::Reply);
    let edits =
        Edits { without_reasoning: replies.map(|reply| reply.id.clone()).collect(), ..(*sent.edits).clone() };
    let body = sent.body_with(&edits).unwrap_or_else(|| sent.original.clone());
    let (path, body) = sent.api.with_model(&sent.path, text(&body), &planner.model)?;
    match planner.level.filter(|level| *level != Level::Off) {
        Some(level) => Some((path, sent.api.with_effort(&body, &level.to_string())?)),
        None => Some((path, body)),
    }
}
