//! Which session a request belongs to, how that session is related to others, and what the request is for.
//!
//! A known host names its session in a header. Any other request continues the session whose history it extends.

mod copies;
mod unnamed;

use governor_apis::{Endpoint, Request};
use governor_core::SessionId;
use governor_core::input::Message;
use governor_engine::Engine;
use governor_hosts::Caller;
use parking_lot::Mutex;

pub(crate) use self::copies::{conversation_names, find_source};
use self::unnamed::UnnamedSessions;
use crate::intake::ReadRequest;
use crate::settings::Settings;

/// The sessions that have come through one proxy.
pub(crate) struct Sessions {
    unnamed: Mutex<UnnamedSessions>,
    /// If the proxy serves one command, its sessions in the order in which they came.
    of_command: Mutex<Vec<SessionId>>,
}

/// Where a new session comes from.
#[derive(Debug, Clone)]
pub(crate) enum Parent {
    /// It is that session's sub-agent.
    Spawner(SessionId),
    /// It has a copy of that session's history, or belongs to the same command.
    Relative(SessionId),
}

impl Sessions {
    pub(crate) fn new(settings: &Settings) -> Self {
        let unnamed = if settings.follows_replay {
            UnnamedSessions::without_journal()
        } else {
            UnnamedSessions::default()
        };
        Self { unnamed: Mutex::new(unnamed), of_command: Mutex::default() }
    }

    /// The session of a request that names none: the one that it goes on with, or else a new one.
    pub(crate) fn find_by_history(
        &self,
        read: &mut ReadRequest,
        settings: &Settings,
        engine: &mut Engine,
    ) -> SessionId {
        let request = read.request.as_deref().ok();
        let host = read.caller.host;
        let turn = if !is_side_request(read) { request } else { None };
        // A coding agent under `run` is in one conversation at a time. Any other program may be in many.
        let is_only_client = settings.only_host == Some(host);

        let mut unnamed = self.unnamed.lock();
        let found = match (request.and_then(|request| request.stored_history.as_deref()), turn) {
            (Some(stored), _) => unnamed.find_by_stored_name(stored),
            (None, Some(request)) => unnamed.find(request, engine, is_only_client),
            (None, None) if is_only_client => {
                unnamed.find_for_side(request, engine).or_else(|| unnamed.latest(host))
            }
            (None, None) => unnamed.find_for_side(request, engine),
        };
        if found.is_none() && is_only_client && read.caller.parent.is_none() {
            read.caller.parent = unnamed.waiting_for_tools(host);
        }
        let id = found.unwrap_or_else(|| unnamed.add(host, request, (settings.now)()));
        if let Some(request) = turn {
            unnamed.note_request(&id, request);
        }
        id
    }

    /// The unnamed sessions that wait for a reply which `request` may already hold.
    pub(crate) fn busy_before(&self, request: &Request) -> Vec<SessionId> {
        self.unnamed.lock().busy_before(request)
    }

    /// Notes that a session's latest request has ended, with this reply if one joined its history.
    pub(crate) fn note_end(&self, id: &SessionId, reply: Option<&Message>) {
        self.unnamed.lock().note_end(id, reply);
    }

    pub(crate) fn note_refusal(&self, id: &SessionId) {
        self.unnamed.lock().note_refusal(id);
    }

    /// Notes a session of the one command that the proxy serves.
    pub(crate) fn add_to_command(&self, id: &SessionId) {
        let mut sessions = self.of_command.lock();
        if !sessions.contains(id) {
            sessions.push(id.clone());
        }
    }

    pub(crate) fn of_command(&self) -> Vec<SessionId> {
        self.of_command.lock().clone()
    }

    /// The parent of the new session `id`, whose history may be a copy from the session `source`.
    pub(crate) fn parent_of(
        &self,
        id: &SessionId,
        caller: &Caller,
        source: Option<&SessionId>,
    ) -> Option<Parent> {
        // The conversations of one command that name no session are linked to its first, so that they are replayed together.
        let first_of_command = || {
            self.of_command.lock().first().filter(|first| caller.session.is_none() && *first != id).cloned()
        };
        match &caller.parent {
            Some(parent) => Some(Parent::Spawner(parent.clone())),
            None => source.cloned().or_else(first_of_command).map(Parent::Relative),
        }
    }
}

/// Whether the host made a request for itself. One that asks for a single token only warms the cache.
pub(crate) fn is_side_request(read: &ReadRequest) -> bool {
    let only_warms = |request: &Request| request.max_output.is_some_and(|tokens| tokens <= 1);
    read.incoming.endpoint == Endpoint::Auxiliary
        || read.request.as_deref().is_ok_and(|request| read.caller.is_side_request || only_warms(request))
}

/// Whether a request has neither the tools nor the conversation of its session's `last` one, as one for a title has.
pub(crate) fn is_unrelated(request: &Request, last: &Request) -> bool {
    let has_tools = |request: &Request| request.tools().next().is_some();
    let opening = |request| conversation_names(request).next();
    request.stored_history.is_none()
        && has_tools(last)
        && !has_tools(request)
        && opening(last) != opening(request)
}
