//! Governing requests and journaling their exchanges. It has no socket, so a recording can be run through it too.

mod abilities;
mod borrowing;
mod exchange;
mod finishing;
mod forks;
mod journal;
mod lookup;
mod retry;
mod session;
mod settings;
#[cfg(test)]
mod tests;
mod unnamed;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use governor_apis::{Api, Endpoint, Reader, Request};
use governor_core::Tokens;
use governor_engine::Engine;
use governor_engine::exchange::Purpose;
use governor_hosts::{Caller, host_named};

use self::borrowing::Borrowing;
pub(crate) use self::exchange::ReplySource;
use self::exchange::Sent;
use self::journal::Journal;
use self::session::ProxiedSession;
pub use self::settings::{Billed, Settings, Totals, UrlTest, Warn};
use self::unnamed::UnnamedSessions;

/// No window is too small for a request of this size, or else no condensing could help.
const SMALL_REQUEST_BYTES: usize = 16_000;

/// A call of an API.
pub(crate) struct HostRequest {
    pub api: &'static dyn Api,
    pub endpoint: Endpoint,
    /// The name of its upstream.
    pub upstream: String,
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
    /// Its path, which names the model in some APIs.
    pub path: String,
    /// If the provider rejects it, another form of it may succeed.
    pub may_retry: bool,
}

pub(crate) struct Governor {
    journal: Journal,
    settings: Settings,
    reader: Reader,
    /// The least recently used first.
    sessions: VecDeque<ProxiedSession>,
    unnamed: UnnamedSessions,
    under_way: BTreeMap<u64, (Sent, ReplySource)>,
    exchanges: u64,
    totals: Totals,
}

impl Governor {
    pub(crate) fn new(engine: Engine, settings: Settings) -> Self {
        let (sessions, unnamed, under_way, exchanges, totals) = Default::default();
        Self {
            journal: Journal::new(engine, settings.warn.clone()),
            settings,
            reader: governor_hosts::request_reader(),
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
        let HostRequest { api, endpoint, upstream, path, body } = incoming;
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
                session.window = self.window(request, &caller);
                let is_journaled = self.journal.write(|engine| {
                    // The policy can name the recall tool, and a new session has its policy only after its start.
                    for _ in 0..2 {
                        let policy = &engine.current(&session.id)?.governor().setup().policy;
                        let can = abilities::of(request, &caller, &self.settings, policy);
                        session.start(engine, &caller, Some(request), can, &self.settings, at)?;
                    }
                    session.sync(engine, request, at)
                });
                session.awaited = is_journaled.then_some(self.exchanges);
                session.notices.drain(..).for_each(|notice| self.journal.warn_once(notice));
                self.unnamed.note_request(&session.id, request);
            }
            _ if self.journal.engine.session(&session.id).is_ok_and(|known| known.is_none()) => {
                self.journal.write(|engine| {
                    session.start(engine, &caller, request.as_deref(), BTreeSet::new(), &self.settings, at)
                });
            }
            _ => {}
        }
        let (original, edits) = (body.unwrap_or_default(), session.edits.clone());
        let is_compaction = purpose == Purpose::Side
            && borrowing::is_compaction(&caller, endpoint, &path, request.as_deref(), &session);
        let sent = Sent {
            borrowing: is_compaction.then(|| Borrowing::new(upstream)),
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
            is_retry: false,
            rejection_is_journaled: false,
        };
        self.sessions.push_back(session);
        self.send(sent, reply)
    }

    /// The model's window, or the size at which the host compacts if that is smaller.
    fn window(&self, request: &Request, caller: &Caller) -> Option<Tokens> {
        let window = caller.window.or(self.journal.engine.catalogue().profile(&request.model).window);
        let by_default =
            || Some(host_named(caller.host)?.profile().compaction_point(&request.model, Some(window?)));
        self.settings.compacts_at.or_else(by_default).into_iter().chain(window).min()
    }

    fn send(&mut self, mut sent: Sent, reply: ReplySource) -> Prepared {
        sent.edited = sent.edited.take().or_else(|| sent.body_with(&sent.edits));
        // A small request without edits has no other form, so its reply need not be held back.
        let has_other_form = sent.edited.is_some() || sent.original.len() > SMALL_REQUEST_BYTES;
        let may_retry =
            sent.borrowing.is_some() || (sent.purpose == Purpose::Turn && !sent.is_retry && has_other_form);
        let prepared = Prepared {
            number: self.exchanges,
            edited: sent.edited.clone(),
            path: sent.path.clone(),
            may_retry,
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
