//! Governing one session's requests and journaling their exchanges. It has no socket, so a recording can be run through it too.

mod abilities;
mod borrowing;
mod exchange;
mod finishing;
mod forks;
mod intake;
mod journal;
mod retry;
mod session;
mod settings;
mod shared;
#[cfg(test)]
mod tests;
mod unnamed;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use governor_apis::{Reader, Request};
use governor_core::input::Mode;
use governor_core::state::ItemNo;
use governor_core::{SessionId, Tokens};
use governor_engine::Engine;
use governor_engine::exchange::Purpose;
use governor_engine::sync::Edits;
use governor_hosts::{Caller, host_named};

use self::borrowing::Borrowing;
pub(crate) use self::exchange::ReplySource;
use self::exchange::Sent;
pub(crate) use self::intake::{HostRequest, ReadRequest, caller_of};
use self::journal::Journal;
use self::session::ProxiedSession;
pub use self::settings::{Settings, Totals, UrlTest, Warn};
pub(crate) use self::shared::Shared;

/// No window is too small for a request of this size, or else no condensing could help.
const SMALL_REQUEST_BYTES: usize = 16_000;

/// How to send a request.
pub(crate) struct Prepared {
    /// The number by which to finish the exchange.
    pub number: u64,
    pub edited: Option<Bytes>,
    /// Its path, which names the model in some APIs.
    pub path: String,
    /// If the provider rejects it, another form of it may succeed.
    pub may_retry: bool,
    /// Some of the reasoning in the host's history is not sent.
    pub lacks_reasoning: bool,
}

/// Governs one session.
pub(crate) struct Governor {
    shared: Arc<Shared>,
    journal: Journal,
    pub reader: Reader,
    session: ProxiedSession,
    /// The journal does not have the session yet.
    is_new: bool,
    /// The last fact before the latest request.
    before_request: ItemNo,
    under_way: BTreeMap<u64, (Sent, ReplySource)>,
    exchanges: u64,
}

impl Governor {
    pub(crate) fn new(id: SessionId, mut engine: Engine, shared: Arc<Shared>) -> Self {
        let edits = engine.edits(&id).ok().filter(|_| shared.settings.mode == Mode::Govern);
        Self {
            is_new: engine.session(&id).is_ok_and(|known| known.is_none()),
            session: ProxiedSession::new(id, edits.unwrap_or_default()),
            journal: Journal::new(engine, shared.clone()),
            reader: governor_hosts::request_reader(),
            before_request: ItemNo::default(),
            under_way: BTreeMap::new(),
            exchanges: 0,
            shared,
        }
    }

    /// The edits of the session's latest request. A session that is new has none to go by, since it may be a fork.
    pub(crate) fn earlier_edits(&self) -> Option<Arc<Edits>> {
        (!self.is_new).then(|| self.session.edits.clone())
    }

    /// Governs a request.
    pub(crate) fn prepare(&mut self, read: ReadRequest, reply: ReplySource) -> Prepared {
        let ReadRequest {
            incoming: HostRequest { api, endpoint, upstream, path, .. },
            body,
            request,
            caller,
        } = read;
        if let Ok(request) = &request {
            self.finish_those_continued_by(request);
        }
        let purpose = match &request {
            _ if intake::is_side(endpoint, request.as_deref().ok(), &caller) => Purpose::Side,
            Ok(request) if self.session.is_unrelated_to(request) => Purpose::Side,
            Ok(_) => Purpose::Turn,
            Err(cause) => {
                self.shared
                    .warn_once(format!("a request to {path} was forwarded ungoverned, because {cause}"));
                Purpose::Ungoverned
            }
        };
        let request = request.ok();
        let previous = self.session.request.clone().filter(|_| purpose == Purpose::Turn);
        self.exchanges += 1;
        self.shared.count_request(&self.session.id);
        self.journal_request(request.as_ref(), &caller, purpose);

        let is_compaction = purpose == Purpose::Side
            && borrowing::is_compaction(&caller, endpoint, &path, request.as_deref(), &self.session);
        let sent = Sent {
            borrowing: is_compaction.then(|| Borrowing { upstream, failures: Vec::new() }),
            session: self.session.id.clone(),
            host: caller.host,
            api,
            path,
            purpose,
            original: body,
            request,
            previous,
            edits: self.session.edits.clone(),
            edited: None,
            is_retry: false,
            rejection_is_journaled: false,
        };
        self.send(sent, reply)
    }

    fn journal_request(&mut self, request: Option<&Arc<Request>>, caller: &Caller, purpose: Purpose) {
        if self.is_new {
            let copied = request.and_then(|request| forks::find_source(&mut self.journal.engine, request));
            self.session.is_sub_agent = caller.parent.is_some();
            self.session.parent =
                copied.or_else(|| caller.parent.clone()).or_else(|| self.shared.link_for(caller));
        }
        let window = request.and_then(|request| self.window(request, caller));
        let (session, settings, at) =
            (&mut self.session, &self.shared.settings, (self.shared.settings.now)());
        let Some(request) = request.filter(|_| purpose == Purpose::Turn) else {
            let start = |engine: &mut Engine| {
                session.start(engine, caller, request.map(Arc::as_ref), BTreeSet::new(), settings, at)
            };
            self.is_new = self.is_new && !self.journal.write(start);
            return;
        };
        session.window = window;
        (settings.on_turn)(&session.id);
        let is_journaled = self.journal.write(|engine| {
            // The policy can name the recall tool, and a new session has its policy only after its start.
            loop {
                let state = engine.current(&session.id)?.governor();
                self.before_request = state.latest_fact();
                let can = abilities::of(request, caller, settings, &state.setup().policy);
                if session.has_started_with(&can) {
                    return session.sync(engine, request, at);
                }
                session.start(engine, caller, Some(request), can, settings, at)?;
            }
        });
        (session.awaited, self.is_new) =
            (is_journaled.then_some(self.exchanges), self.is_new && !is_journaled);
        session.notices.drain(..).for_each(|notice| self.shared.warn_once(notice));
    }

    /// The model's window, or the size at which the host compacts if that is smaller.
    fn window(&self, request: &Request, caller: &Caller) -> Option<Tokens> {
        let of_model = self.journal.engine.catalogue().profile(&request.model).window;
        let Some(host) = host_named(caller.host).map(|host| host.profile()) else {
            return caller.window.or(of_model);
        };
        let window = caller.window.or((host.usual_window)(&request.model)).or(of_model);
        let point = match &self.shared.settings.compacts_at {
            Some(compacts_at) => compacts_at(&request.model, window),
            None => window.map(|window| host.compaction_point(&request.model, Some(window))),
        };
        point.into_iter().chain(window).min()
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
            lacks_reasoning: sent.edits.leaves_out_reasoning(),
        };
        self.under_way.insert(self.exchanges, (sent, reply));
        prepared
    }

    /// Records that an exchange was prepared too late, and that its request has gone with these `earlier` edits.
    pub(crate) fn was_too_late(&mut self, number: u64, earlier: Arc<Edits>) {
        let Some((sent, _)) = self.under_way.get_mut(&number).filter(|(sent, _)| sent.edits != earlier)
        else {
            return;
        };
        let (at, since) = ((self.shared.settings.now)(), self.before_request);
        self.journal.write(|engine| engine.record_too_late(&sent.session, at, since));
        (sent.edited, sent.edits, self.session.edits) = (sent.body_with(&earlier), earlier.clone(), earlier);
    }

    /// Whether nothing would be lost if this governor were dropped.
    pub(crate) fn is_idle(&self) -> bool {
        self.under_way.is_empty() && self.journal.is_up_to_date()
    }

    /// Journals what is left.
    pub(crate) fn stop(mut self) {
        while let Some(&number) = self.under_way.keys().next() {
            self.finish(number);
        }
        self.journal.close();
    }
}
