//! Handing each request to the thread of its session, and waiting for that no longer than its deadline.

mod threads;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use governor_apis::Reader;
use governor_core::SessionId;
use governor_engine::Engine;
use governor_engine::sync::Edits;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use self::threads::Threads;
use crate::governing::{
    Governor, HostRequest, Prepared, ReadRequest, ReplySource, Settings, Shared, Totals, caller_of,
};
use crate::http::capture::Capture;

/// A request waits this long for its governor, and a little longer for each megabyte.
const DEADLINE: Duration = Duration::from_secs(3);
const DEADLINE_PER_MEGABYTE: Duration = Duration::from_millis(200);

/// One exchange with an upstream. Dropping it journals the exchange, however far it got.
pub(crate) struct Ticket {
    /// Its session, and the number that the session's governor gives it.
    exchange: Option<(SessionId, Arc<OnceLock<u64>>)>,
    threads: Arc<Threads>,
    /// The body to send, if it is not the host's own.
    pub edited: Option<Bytes>,
    /// The path to send it to, if the governor has taken it in.
    pub path: Option<String>,
    /// If the provider rejects it, another form of it may succeed.
    pub may_retry: bool,
    /// Some of the reasoning in the host's history is not sent.
    pub lacks_reasoning: bool,
    pub capture: Capture,
}

impl Ticket {
    fn follow(&mut self, prepared: Prepared) {
        (self.edited, self.path, self.may_retry) = (prepared.edited, Some(prepared.path), prepared.may_retry);
        self.lacks_reasoning = prepared.lacks_reasoning;
    }

    fn reply_source(&self) -> ReplySource {
        let capture = self.capture.clone();
        Box::new(move || capture.read())
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some((session, number)) = self.exchange.take() {
            let finish = move |governor: &mut Governor| {
                number.get().into_iter().for_each(|number| governor.finish(*number))
            };
            self.threads.send(&session, Box::new(finish));
        }
    }
}

/// The edits with which a request goes if its governor is late, or `None` if the governor was in time. Whoever sets it
/// first decides.
type Lateness = Arc<OnceLock<Option<Arc<Edits>>>>;

#[derive(Clone)]
pub(crate) struct Scheduler {
    threads: Arc<Threads>,
    /// The readers for requests that name no session. The last one to be used is likeliest to know the next request.
    readers: Arc<Mutex<Vec<Reader>>>,
}

impl Scheduler {
    pub(crate) fn new(engine: Engine, settings: Settings) -> Self {
        Self { threads: Threads::new(engine, Shared::new(settings)), readers: Arc::default() }
    }

    /// Journals what is left, and says what came through.
    pub(crate) fn stop(&self) -> Totals {
        self.threads.stop();
        self.threads.shared.totals()
    }

    fn ticket(&self, session: Option<SessionId>, capture: Capture) -> Ticket {
        let exchange = session.map(|session| (session, Arc::default()));
        Ticket {
            exchange,
            threads: self.threads.clone(),
            edited: None,
            path: None,
            may_retry: false,
            lacks_reasoning: false,
            capture,
        }
    }

    /// Has a request governed.
    pub(crate) async fn prepare(&self, arrived: HostRequest, capture: Capture) -> Ticket {
        let (session, read) = match caller_of(&arrived.headers, true).session {
            Some(session) => (Some(session), None),
            None => self.find_session(arrived.clone()).await.unzip(),
        };
        let mut ticket = self.ticket(session, capture);
        let Some((session, number)) = ticket.exchange.clone() else { return ticket };
        let ((sender, mut receiver), lateness) = (oneshot::channel(), Lateness::default());
        let (own, late, reply) = (arrived.clone(), lateness.clone(), ticket.reply_source());
        let job = move |governor: &mut Governor| {
            let read = read.unwrap_or_else(|| own.read(&mut governor.reader));
            let prepared = governor.prepare(read, reply);
            number.get_or_init(|| prepared.number);
            match late.get_or_init(|| None) {
                Some(earlier) => governor.was_too_late(prepared.number, earlier.clone()),
                None => _ = sender.send(prepared),
            }
        };
        let Some(earlier_edits) = self.threads.send(&session, Box::new(job)) else { return ticket };

        let megabytes = arrived.body.as_ref().map_or(0, Bytes::len) as u32 >> 20;
        let in_time = tokio::time::timeout(DEADLINE + DEADLINE_PER_MEGABYTE * megabytes, &mut receiver).await;
        let edits_if_late = || lateness.get_or_init(|| earlier_edits.lock().clone()).clone();
        let prepared = match in_time {
            Ok(prepared) => prepared.ok(),
            Err(_) if edits_if_late().is_some() => None,
            Err(_) => receiver.await.ok(),
        };
        match (prepared, edits_if_late()) {
            (Some(prepared), _) => ticket.follow(prepared),
            (None, Some(edits)) if !edits.is_empty() => {
                ticket.lacks_reasoning = edits.leaves_out_reasoning();
                let scheduler = self.clone();
                let rewrite = move || scheduler.read(arrived).body_with(&edits);
                ticket.edited = spawn_blocking(rewrite).await.unwrap_or_default();
            }
            (None, _) => {}
        }
        ticket
    }

    fn read(&self, arrived: HostRequest) -> ReadRequest {
        let mut reader = self.readers.lock().pop().unwrap_or_else(governor_hosts::request_reader);
        let read = arrived.read(&mut reader);
        self.readers.lock().push(reader);
        read
    }

    /// Reads a request that names no session, and finds its session by its history.
    async fn find_session(&self, arrived: HostRequest) -> Option<(SessionId, ReadRequest)> {
        let scheduler = self.clone();
        let find = move || {
            let (mut read, threads) = (scheduler.read(arrived), &scheduler.threads);
            // A client acts on a reply's last event, and may be back before that reply has been taken in.
            if let Ok(request) = &read.request {
                let (done, all_done) = std::sync::mpsc::channel::<()>();
                let busy = threads.shared.unnamed.lock().busy_before(request);
                for session in busy {
                    let (request, done) = (request.clone(), done.clone());
                    let finish = move |governor: &mut Governor| {
                        governor.finish_those_continued_by(&request);
                        drop(done);
                    };
                    threads.send(&session, Box::new(finish));
                }
                drop(done);
                _ = all_done.recv_timeout(DEADLINE);
            }
            (threads.shared.find_session(&mut read, &mut threads.engine.lock()), read)
        };
        spawn_blocking(find).await.ok()
    }

    /// The ticket for sending a rejected request again in another form, unless that cannot help.
    pub(crate) async fn retry(&self, rejected: &Ticket, capture: Capture) -> Option<Ticket> {
        let (session, rejected) =
            rejected.exchange.as_ref().and_then(|(session, number)| Some((session, *number.get()?)))?;
        let mut ticket = self.ticket(Some(session.clone()), capture);
        let ((sender, receiver), (_, number), reply) =
            (oneshot::channel(), ticket.exchange.clone()?, ticket.reply_source());
        let job = move |governor: &mut Governor| {
            let prepared = governor.retry(rejected, reply);
            _ = sender.send(prepared.inspect(|prepared| _ = number.set(prepared.number)));
        };
        self.threads.send(session, Box::new(job));
        ticket.follow(receiver.await.ok()??);
        Some(ticket)
    }
}
