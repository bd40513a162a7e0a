//! Which session a request belongs to, and whether it is part of that session's conversation.

use governor_apis::Request;
use governor_core::SessionId;
use governor_core::input::Mode;
use governor_engine::exchange::Purpose;
use governor_hosts::Caller;

use super::session::ProxiedSession;
use super::{Governor, forks};

/// How many sessions stay in memory. Any other is loaded from the journal when it is needed.
const OPEN_SESSIONS: usize = 64;

impl Governor {
    /// A request is also a side request if it only warms the cache, or if it has neither the tools nor the
    /// conversation of the session that it names.
    pub(super) fn is_side(&self, request: &Request, caller: &Caller) -> bool {
        let before = self.sessions.iter().find(|session| Some(&session.id) == caller.session.as_ref());
        let first = |request: &Request| {
            request.items.iter().find(|item| item.is_conversation()).map(|item| item.id.clone())
        };
        let is_unrelated = before.and_then(|session| session.request.as_deref()).is_some_and(|before| {
            before.tools().next().is_some()
                && request.tools().next().is_none()
                && first(before) != first(request)
        });
        caller.is_side_request
            || request.max_output.is_some_and(|tokens| tokens <= 1)
            || (is_unrelated && request.stored_history.is_none())
    }

    /// Takes the request's session out of those that are remembered.
    pub(super) fn session_for(
        &mut self,
        request: Option<&Request>,
        caller: &Caller,
        purpose: Purpose,
    ) -> ProxiedSession {
        let found = caller.session.clone().or_else(|| match request {
            Some(Request { stored_history: Some(stored), .. }) => self.session_that_stored(stored),
            Some(request) if purpose == Purpose::Turn => {
                let is_busy = |id: &SessionId| {
                    self.under_way
                        .values()
                        .any(|(sent, _)| sent.session == *id && sent.purpose == Purpose::Turn)
                };
                self.unnamed.find(request, &mut self.journal.engine, is_busy)
            }
            _ => self.unnamed.find_for_side(request, caller.host),
        });
        // The conversations of one command are linked to its first, so that they are audited and replayed together.
        let parent = caller
            .parent
            .clone()
            .or_else(|| self.totals.sessions.first().filter(|_| found.is_none()).cloned());
        let id = found.unwrap_or_else(|| self.unnamed.add(caller.host, (self.settings.now)()));
        if self.settings.folder.is_some() && !self.totals.sessions.contains(&id) {
            self.totals.sessions.push(id.clone());
        }
        let remembered =
            self.sessions.iter().position(|session| session.id == id).and_then(|at| self.sessions.remove(at));
        remembered.unwrap_or_else(|| {
            let is_idle = |session: &ProxiedSession| {
                self.under_way.values().all(|(sent, _)| sent.session != session.id)
            };
            if let Some(at) =
                self.sessions.iter().position(is_idle).filter(|_| self.sessions.len() >= OPEN_SESSIONS)
            {
                self.sessions.remove(at);
            }
            let edits = self.journal.engine.edits(&id).ok().filter(|_| self.settings.mode == Mode::Govern);
            let is_new = self.journal.engine.session(&id).is_ok_and(|known| known.is_none());
            let copied = request
                .filter(|_| is_new)
                .and_then(|request| forks::find_source(&mut self.journal.engine, request));
            ProxiedSession::new(id, copied.or(parent), edits.unwrap_or_default())
        })
    }

    /// The session whose history the provider keeps under this name.
    fn session_that_stored(&self, name: &str) -> Option<SessionId> {
        let has_it = |session: &&ProxiedSession| {
            session.reply.as_ref().is_some_and(|reply| reply.response_id.as_deref() == Some(name))
                || session
                    .request
                    .as_ref()
                    .is_some_and(|request| request.stored_history.as_deref() == Some(name))
        };
        self.sessions.iter().rfind(has_it).map(|session| session.id.clone())
    }
}
