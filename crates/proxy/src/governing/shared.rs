//! What the governors of all sessions have in common.

use std::collections::HashSet;

use governor_core::SessionId;
use governor_engine::{BilledRequest, Engine};
use governor_hosts::Caller;
use parking_lot::Mutex;

use super::intake::{ReadRequest, is_side};
use super::settings::{Settings, Totals};
use super::unnamed::UnnamedSessions;

pub(crate) struct Shared {
    pub settings: Settings,
    pub unnamed: Mutex<UnnamedSessions>,
    totals: Mutex<Totals>,
    warned: Mutex<HashSet<String>>,
}

impl Shared {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings, unnamed: Mutex::default(), totals: Mutex::default(), warned: Mutex::default() }
    }

    pub(crate) fn warn_once(&self, message: String) {
        if self.warned.lock().insert(message.clone()) {
            (self.settings.warn)(message);
        }
    }

    pub(crate) fn totals(&self) -> Totals {
        self.totals.lock().clone()
    }

    pub(super) fn count_request(&self, session: &SessionId) {
        let mut totals = self.totals.lock();
        totals.requests += 1;
        if self.settings.folder.is_some() && !totals.sessions.contains(session) {
            totals.sessions.push(session.clone());
        }
    }

    pub(super) fn count_bill(&self, billed: BilledRequest) {
        self.totals.lock().billed.extend(self.settings.folder.is_some().then_some(billed));
    }

    /// The conversations of one command that name no session are linked to its first, so that they are replayed together.
    pub(super) fn link_for(&self, caller: &Caller) -> Option<SessionId> {
        let totals = self.totals.lock();
        totals.sessions.first().filter(|_| caller.session.is_none() && totals.sessions.len() > 1).cloned()
    }

    /// The session of a request that names none: the one that it goes on with, or else a new one.
    pub(crate) fn find_session(&self, read: &mut ReadRequest, engine: &mut Engine) -> SessionId {
        let (request, host, mut unnamed) =
            (read.request.as_deref().ok(), read.caller.host, self.unnamed.lock());
        let turn = request.filter(|_| !is_side(read.incoming.endpoint, request, &read.caller));
        // A coding agent under `run` is in one conversation at a time. Any other program may be in many.
        let is_only_client = self.settings.only_host == Some(host);
        let found = match (request.and_then(|request| request.stored_history.as_deref()), turn) {
            (Some(stored), _) => unnamed.find_by_stored_name(stored),
            (None, Some(request)) => unnamed.find(request, engine, is_only_client),
            (None, None) => {
                unnamed.find_for_side(request).or_else(|| unnamed.latest(host).filter(|_| is_only_client))
            }
        };
        let id = found.unwrap_or_else(|| {
            if is_only_client {
                read.caller.parent = read.caller.parent.take().or_else(|| unnamed.waiting_for_tools(host));
            }
            unnamed.add(host, request, (self.settings.now)())
        });
        turn.inspect(|request| unnamed.note_request(&id, request));
        id
    }
}
