//! Governing requests and journaling their exchanges. It has no socket, so a recording can be run through it too.

mod exchange;
mod journal;
mod session;
mod settings;
mod unnamed;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use governor_adapters::Caller;
use governor_apis::{Api, Endpoint, Reader, Reply, Request};
use governor_core::input::Message;
use governor_core::{Input, SessionId};
use governor_engine::Engine;
use governor_engine::exchange::Purpose;

pub(crate) use self::exchange::ReplySource;
use self::exchange::{Record, Sent, text};
use self::journal::Journal;
use self::session::{Session, abilities, edited_body};
pub use self::settings::{Billed, Settings, Totals, Warn};
use self::unnamed::UnnamedSessions;

/// How many sessions are remembered. Another one is read from the journal.
const OPEN_SESSIONS: usize = 64;

/// How providers say that a prompt does not fit. Without its newest edit, it would fit even less.
const TOO_LONG: [&str; 5] = [
    "prompt is too long",
    "context_length_exceeded",
    "maximum context length",
    "context window",
    "input token count",
];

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
            let body = str::from_utf8(body).map_err(|_| "it is not UTF-8")?;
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

    /// A request is also a side request if it only warms the cache, or if it has neither the tools nor the
    /// conversation of the session that it names.
    fn is_side(&self, request: &Request, caller: &Caller) -> bool {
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
    fn session_for(&mut self, request: Option<&Request>, caller: &Caller, purpose: Purpose) -> Session {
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
            let is_idle =
                |session: &Session| self.under_way.values().all(|(sent, _)| sent.session != session.id);
            if let Some(at) =
                self.sessions.iter().position(is_idle).filter(|_| self.sessions.len() >= OPEN_SESSIONS)
            {
                self.sessions.remove(at);
            }
            let edits = self
                .journal
                .engine
                .edits(&id)
                .ok()
                .filter(|_| self.settings.mode == governor_core::input::Mode::Govern);
            Session::new(id, parent, edits.unwrap_or_default())
        })
    }

    /// The session whose history the provider keeps under this name.
    fn session_that_stored(&self, name: &str) -> Option<SessionId> {
        let has_it = |session: &&Session| {
            session.reply.as_ref().is_some_and(|reply| reply.response_id.as_deref() == Some(name))
                || session
                    .request
                    .as_ref()
                    .is_some_and(|request| request.stored_history.as_deref() == Some(name))
        };
        self.sessions.iter().rfind(has_it).map(|session| session.id.clone())
    }

    /// A client acts on a reply's last event, and may be back before that reply's connection has ended.
    fn finish_those_continued_by(&mut self, next: &Request) {
        let is_continued = |(sent, reply): &(Sent, ReplySource)| {
            let last = sent
                .request
                .as_ref()
                .and_then(|request| request.items.iter().rfind(|item| item.is_conversation()));
            let follows =
                last.is_some_and(|last| next.items.iter().rev().skip(1).any(|item| item.id == last.id));
            (follows || next.stored_history.is_some()) && Reply::read(sent.api, &reply().body).is_complete()
        };
        let numbers: Vec<_> = self
            .under_way
            .iter()
            .filter(|(_, exchange)| is_continued(exchange))
            .map(|(number, _)| *number)
            .collect();
        numbers.into_iter().for_each(|number| self.finish(number));
    }

    /// After the provider has rejected a request, takes back its new edits and allows no more in that session.
    pub(crate) fn withdraw_edit(&mut self, number: u64, reply: ReplySource) -> Option<Prepared> {
        let (sent, rejection) = self.under_way.get_mut(&number)?;
        let complaint = rejection().body;
        let session = self.sessions.iter_mut().find(|session| session.id == sent.session)?;
        let failed =
            session.new_edits().filter(|_| !TOO_LONG.iter().any(|words| complaint.contains(words)))?;
        session.edits = session.accepted.clone();
        let again = Sent { edits: session.edits.clone(), ..sent.clone() };
        sent.purpose = Purpose::Rejected;
        self.exchanges += 1;
        session.awaited = session.awaited.and(Some(self.exchanges));
        self.finish_with(number, vec![failed.into()]);
        self.journal.warn_once(format!(
            "the provider rejected an edit in session {}, so no more are made there",
            again.session
        ));
        Some(self.send(again, false, reply))
    }

    /// Journals an exchange, unless that has been done.
    pub(crate) fn finish(&mut self, number: u64) {
        self.finish_with(number, Vec::new());
    }

    fn finish_with(&mut self, number: u64, mut inputs: Vec<Input>) {
        let Some((sent, source)) = self.under_way.remove(&number) else { return };
        let (captured, at) = (source(), (self.settings.now)());
        let (reply, is_success) =
            (Reply::read(sent.api, &captured.body), (200..300).contains(&captured.status));
        let is_complete =
            reply.is_complete() || (captured.has_ended && (!is_success || sent.purpose != Purpose::Turn));

        let mut session = self
            .sessions
            .iter_mut()
            .find(|session| session.id == sent.session && session.awaited == Some(number));
        if let Some(session) = session.as_mut().filter(|_| is_success) {
            session.accepted = sent.edits.clone();
        }
        // A reply that was cut, or that a later request has overtaken, is billed but is no part of the context.
        let message: Option<Message> = sent
            .request
            .as_ref()
            .filter(|_| session.is_some() && is_success && is_complete)
            .and_then(|request| reply.message(request));
        let whole = reply.as_side_request(sent.request.as_ref().map_or("", |request| &request.model));
        for billed in whole.iter().chain(reply.extra_requests()).filter(|_| self.settings.folder.is_some()) {
            let fast = message.as_ref().is_some_and(|message| message.fast);
            self.totals.billed.push(Billed { model: billed.model.clone(), at, usage: billed.usage, fast });
        }
        inputs.extend(reply.extra_requests().iter().cloned().map(Input::from));
        let without_message: Vec<_> = inputs.iter().cloned().chain(whole.map(Input::from)).collect();
        let inputs = message.clone().map_or_else(
            || without_message.clone(),
            |message| inputs.into_iter().chain([message.into()]).collect(),
        );

        let (id, host) = (sent.session.clone(), sent.host);
        let record = Record::new(sent, captured, is_complete, at, &mut self.reader);
        if !self.journal.write(|engine| record.write(engine, inputs)) {
            self.journal.write_later(Box::new(move |engine| {
                if engine.session(&id)?.is_none() {
                    engine.handle(&id, at, governor_core::input::Start::new(host, []))?;
                }
                record.write(engine, without_message.clone())
            }));
        } else if let Some(session) = session {
            self.unnamed.note_reply(&session.id, message.as_ref().and_then(|message| message.item.as_ref()));
            session.reply = message;
        }
    }

    pub(crate) fn stop(mut self) -> Totals {
        while let Some(&number) = self.under_way.keys().next() {
            self.finish(number);
        }
        self.journal.close();
        self.totals
    }
}
