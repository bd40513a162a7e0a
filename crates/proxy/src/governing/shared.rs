//! What the governors of all sessions have in common.

use std::collections::HashSet;

use governor_core::SessionId;
use governor_engine::{BilledRequest, Engine};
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

    /// The session of a request that names none: the one that it goes on with, or else a new one.
    pub(crate) fn find_session(&self, read: &mut ReadRequest, engine: &mut Engine) -> SessionId {
        let (request, host, mut unnamed) =
            (read.request.as_deref().ok(), read.caller.host, self.unnamed.lock());
        let turn = request.filter(|_| !is_side(read.incoming.endpoint, request, &read.caller));
        let found = match (request.and_then(|request| request.stored_history.as_deref()), turn) {
            (Some(stored), _) => unnamed.find_by_stored_name(stored),
            (None, Some(request)) => unnamed.find(request, engine),
            (None, None) => unnamed.find_for_side(request, host),
        };
        let id = found.unwrap_or_else(|| {
            // The conversations of one command are linked to its first, so that they are audited and replayed together.
            read.caller.parent =
                read.caller.parent.take().or_else(|| self.totals.lock().sessions.first().cloned());
            unnamed.add(host, (self.settings.now)())
        });
        turn.inspect(|request| unnamed.note_request(&id, request));
        id
    }
}
