//! Governing requests and journaling their exchanges. It has no socket, so a recording can be run through it too.

mod exchange;
mod finishing;
mod journal;
mod lookup;
mod session;
mod settings;
#[cfg(test)]
mod tests;
mod unnamed;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use governor_adapters::Caller;
use governor_apis::{Api, Endpoint, Reader};
use governor_engine::Engine;
use governor_engine::exchange::Purpose;

pub(crate) use self::exchange::ReplySource;
use self::exchange::{Sent, text};
use self::journal::Journal;
use self::session::{Session, abilities, edited_body};
pub use self::settings::{Billed, Settings, Totals, Warn};
use self::unnamed::UnnamedSessions;

/// A call of an API.
pub(crate) struct HostRequest {
    pub api: &'static dyn Api,
    pub endpoint: Endpoint,
    /// Without any credential.
    pub path: String,
    /// Unpacked, or why it is not at hand.
    pub body: Result<Bytes, &'static str>,
}

/// How to send a request.
pub(crate) struct Prepared {
    /// The number by which to finish the exchange.
    pub number: u64,
    pub edited: Option<Bytes>,
    pub has_new_edit: bool,
}

pub(crate) struct Governor {
    journal: Journal,
    settings: Settings,
    reader: Reader,
    /// The least recently used first.
    sessions: VecDeque<Session>,
    unnamed: UnnamedSessions,
    under_way: BTreeMap<u64, (Sent, ReplySource)>,
    exchanges: u64,
    totals: Totals,
}

impl Governor {
    pub(crate) fn new(engine: Engine, settings: Settings) -> Self {
        let (reader, sessions, unnamed, under_way, exchanges, totals) = Default::default();
        Self {
            journal: Journal::new(engine, settings.warn.clone()),
            settings,
            reader,
            sessions,
            unnamed,
            under_way,
            exchanges,
            totals,
        }
    }

    /// Governs a request. `identify` is told whether it has tools, and says who sent it.
    pub(crate) fn prepare(
        &mut self,
        incoming: HostRequest,
        identify: &dyn Fn(bool) -> Caller,
        reply: ReplySource,
    ) -> Prepared {
        let HostRequest { api, endpoint, path, body } = incoming;
        let request = body.as_ref().map_err(ToString::to_string).and_then(|body| {
            let body = simdutf8::basic::from_utf8(body).map_err(|_| "it is not UTF-8")?;
            self.reader.read(api, &path, body).map(Arc::new).map_err(|cause| cause.to_string())
        });
        let caller = identify(request.as_ref().is_ok_and(|request| request.tools().next().is_some()));
        if let Ok(request) = &request {
            self.finish_those_continued_by(request);
        }
        let is_side = endpoint == Endpoint::Auxiliary
            || request.as_ref().is_ok_and(|request| self.is_side(request, &caller));
        let purpose = match &request {
            _ if is_side => Purpose::Side,
            Ok(_) => Purpose::Turn,
            Err(cause) => {
                self.journal
                    .warn_once(format!("a request to {path} was forwarded ungoverned, because {cause}"));
                Purpose::Ungoverned
            }
        };
        let request = request.ok();
        let mut session = self.session_for(request.as_deref(), &caller, purpose);
        let (previous, at) =
            (session.request.clone().filter(|_| purpose == Purpose::Turn), (self.settings.now)());
        self.exchanges += 1;
        self.totals.requests += 1;
        match &request {
            Some(request) if purpose == Purpose::Turn => {
                let can = abilities(request, &caller, &self.settings);
                let is_journaled = self.journal.write(|engine| {
                    session.start(engine, caller.host, can, &self.settings, at)?;
                    session.sync(engine, request, at)
                });
                session.awaited = is_journaled.then_some(self.exchanges);
                self.unnamed.note_request(&session.id, request);
            }
            _ if self.journal.engine.session(&session.id).is_ok_and(|known| known.is_none()) => {
                self.journal
                    .write(|engine| session.start(engine, caller.host, BTreeSet::new(), &self.settings, at));
            }
            _ => {}
        }
        let (original, edits) = (body.unwrap_or_default(), session.edits.clone());
        let has_new_edit = purpose == Purpose::Turn && session.new_edits().is_some();
        let sent = Sent {
            session: session.id.clone(),
            host: caller.host,
            api,
            path,
            purpose,
            original,
            request,
            previous,
            edits,
            edited: None,
        };
        self.sessions.push_back(session);
        self.send(sent, has_new_edit, reply)
    }

    fn send(&mut self, mut sent: Sent, has_new_edit: bool, reply: ReplySource) -> Prepared {
        sent.edited = sent
            .request
            .as_ref()
            .and_then(|request| edited_body(request, text(&sent.original), &sent.edits))
            .map(Bytes::from);
        let prepared = Prepared {
            number: self.exchanges,
            edited: sent.edited.clone(),
            has_new_edit: has_new_edit && sent.edited.is_some(),
        };
        self.under_way.insert(self.exchanges, (sent, reply));
        prepared
    }

    pub(crate) fn stop(mut self) -> Totals {
        while let Some(&number) = self.under_way.keys().next() {
            self.finish(number);
        }
        self.journal.close();
        self.totals
    }
}
