//! Carrying out an exchange: each step goes to the thread of its session, and is waited for no longer than its deadline.

mod threads;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use governor_apis::Reader;
use governor_core::SessionId;
use governor_engine::Engine;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use self::threads::Threads;
use crate::exchange::{Exchange, Outcome, Sending, Step};
use crate::governing::{Arrival, AttemptId, Job, UNCHECKED};
use crate::http::capture::Capture;
use crate::intake::{HostRequest, ReadRequest, caller_of, edited as edited_body};
use crate::settings::{Settings, Totals};
use crate::shared::Shared;

/// A request waits this much longer for each megabyte.
const DEADLINE_PER_MEGABYTE: Duration = Duration::from_millis(200);
/// Likewise if no earlier edits are known. All of its history may have to be journaled then, and it may not fit without edits.
const FIRST_DEADLINE_PER_MEGABYTE: Duration = Duration::from_secs(1);

/// Under a budget, a request waits this much longer, and is then refused.
const BUDGET_DEADLINE: Duration = Duration::from_secs(45);

/// Where the requests of one exchange go.
pub(crate) trait Upstream: Sync {
    type Reply: Send;

    fn new_capture(&self) -> Capture;

    /// Sends the request, and copies its reply into `capture` as that comes.
    fn send(&self, sending: &Sending, capture: Capture) -> impl Future<Output = Self::Reply> + Send;

    /// Reads a reply until it is plain whether the request has failed.
    fn has_failed(&self, reply: &mut Self::Reply) -> impl Future<Output = bool> + Send;
}

/// One attempt. Dropping it journals that attempt, however far it has got.
pub(crate) struct Ticket {
    /// `None` if no session has been found for it.
    session: Option<SessionId>,
    attempt: AttemptId,
    threads: Arc<Threads>,
}

impl Ticket {
    fn tell(&self, job: Job) {
        if let Some(session) = &self.session {
            self.threads.send(session, job, None);
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.tell(Job::Finish(self.attempt));
    }
}

/// The reply for the host.
pub(crate) struct Delivery<R> {
    pub reply: R,
    /// Its request had less reasoning than the host's history.
    pub lacks_reasoning: bool,
    /// Keep this until the reply has ended.
    pub ticket: Option<Ticket>,
}

#[derive(Clone)]
pub(crate) struct Scheduler {
    threads: Arc<Threads>,
    attempts: Arc<AtomicU64>,
    /// The readers for requests that name no session. The last one to be used is likeliest to know the next request.
    readers: Arc<Mutex<Vec<Reader>>>,
}

impl Scheduler {
    pub(crate) fn new(engine: Engine, settings: Settings) -> Self {
        let shared = Shared::new(settings);
        if engine.gives_budget(shared.settings.folder.as_deref().map(Path::new)) {
            shared.budgets.expect_some();
        }
        Self { threads: Threads::new(engine, shared), attempts: Arc::default(), readers: Arc::default() }
    }

    /// Journals what is left, and says what came through.
    pub(crate) fn stop(&self) -> Totals {
        self.threads.stop();
        self.threads.shared.totals()
    }

    /// Has a request governed and sent.
    pub(crate) async fn exchange<U: Upstream>(
        &self,
        request: HostRequest,
        upstream: &U,
    ) -> Delivery<U::Reply> {
        let (session, arrival) = self.find_session(&request).await.unzip();
        let mut arrival = arrival;
        let deadline = self.deadline(&request, session.as_ref());
        let mut ticket = self.ticket(session);
        let mut capture = upstream.new_capture();
        let mut replies = Vec::new();

        let mut exchange = Exchange::default();
        let mut step = Exchange::FIRST_STEP;
        let index = loop {
            let outcome = match step {
                Step::Prepare => {
                    let job = arrival.take().map(|request| Job::Prepare {
                        attempt: ticket.attempt,
                        request,
                        capture: capture.clone(),
                    });
                    let sending = match ticket.session.as_ref().zip(job) {
                        Some((session, job)) => self.prepare(session, job, deadline).await,
                        None => None,
                    };
                    let is_unchecked = sending.is_none()
                        && request.is_billed()
                        && self.may_have_budget(ticket.session.as_ref());
                    let sending = if is_unchecked { Some(Sending::refused(UNCHECKED)) } else { sending };
                    sending.map_or(Outcome::NotPrepared, Outcome::Prepared)
                }
                Step::UseEarlierEdits => Outcome::Prepared(self.with_earlier_edits(&request, &ticket).await),
                Step::Send(sending) => {
                    let mut reply = upstream.send(&sending, capture.clone()).await;
                    let has_failed = sending.may_retry && upstream.has_failed(&mut reply).await;
                    replies.push((reply, sending.lacks_reasoning));
                    if has_failed { Outcome::Failed } else { Outcome::Answered }
                }
                Step::Retry => {
                    capture = upstream.new_capture();
                    self.retry(&mut ticket, &capture, deadline).await
                }
                Step::DeliverLatest => break replies.len() - 1,
                Step::DeliverFirst => break 0,
            };
            step = exchange.advance(outcome);
        };
        let (reply, lacks_reasoning) = replies.swap_remove(index);
        Delivery { reply, lacks_reasoning, ticket: (index == replies.len()).then_some(ticket) }
    }

    /// Gives a job to a session's thread, and waits for its answer. There is none if the deadline passes first.
    pub(crate) async fn ask(&self, session: &SessionId, job: Job, deadline: Duration) -> Option<Sending> {
        let (sender, receiver) = oneshot::channel();
        self.threads.send(session, job, Some(sender));
        timeout(deadline, receiver).await.ok()?.ok()?
    }

    /// As [`Scheduler::ask`], but a request that a budget may have to stop waits much longer.
    async fn prepare(&self, session: &SessionId, job: Job, deadline: Duration) -> Option<Sending> {
        let (sender, mut receiver) = oneshot::channel();
        self.threads.send(session, job, Some(sender));
        match timeout(deadline, &mut receiver).await {
            Ok(answer) => answer.ok()?,
            Err(_) if self.may_have_budget(Some(session)) => {
                timeout(BUDGET_DEADLINE, receiver).await.ok()?.ok()?
            }
            Err(_) => None,
        }
    }

    pub(crate) fn may_have_budget(&self, session: Option<&SessionId>) -> bool {
        self.threads.shared.budgets.may_apply_to(session)
    }

    fn ticket(&self, session: Option<SessionId>) -> Ticket {
        Ticket {
            session,
            attempt: AttemptId(self.attempts.fetch_add(1, Ordering::Relaxed)),
            threads: self.threads.clone(),
        }
    }

    fn deadline(&self, request: &HostRequest, session: Option<&SessionId>) -> Duration {
        let megabytes = (request.body.as_ref().map_or(0, Bytes::len) >> 20) as u32;
        let is_known = session.is_some_and(|session| self.threads.last_overlay(session).is_some());
        let per_megabyte = if is_known { DEADLINE_PER_MEGABYTE } else { FIRST_DEADLINE_PER_MEGABYTE };
        self.threads.shared.settings.deadline + per_megabyte * megabytes
    }

    /// Asks for another form of a request that has failed. If there is one, `ticket` becomes its ticket.
    async fn retry(&self, ticket: &mut Ticket, capture: &Capture, deadline: Duration) -> Outcome {
        let Some(session) = ticket.session.clone() else { return Outcome::NotPrepared };
        let next = self.ticket(Some(session.clone()));
        let job = Job::Retry { failed: ticket.attempt, next: next.attempt, capture: capture.clone() };
        match self.ask(&session, job, deadline).await {
            Some(sending) => {
                *ticket = next;
                Outcome::Prepared(sending)
            }
            None => {
                next.tell(Job::Cancel(next.attempt));
                Outcome::NotPrepared
            }
        }
    }

    async fn with_earlier_edits(&self, request: &HostRequest, ticket: &Ticket) -> Sending {
        // A sub-agent may have a copy of its parent's history. If it has not, none of the parent's edits applies.
        let parent = caller_of(&request.headers, true).parent;
        let overlay =
            [&ticket.session, &parent].into_iter().flatten().find_map(|id| self.threads.last_overlay(id));
        let mut overlay = overlay.unwrap_or_default();
        let mut edited = None;
        if !overlay.is_empty() {
            let scheduler = self.clone();
            let request = request.clone();
            let earlier = overlay.clone();
            let rewritten = spawn_blocking(move || {
                let read = scheduler.read(request);
                read.has_history_of(&earlier)
                    .then(|| edited_body(read.request.as_deref().ok(), &read.body, &earlier))
            });
            match rewritten.await {
                Ok(Some(body)) => edited = body,
                Ok(None) | Err(_) => overlay = Default::default(),
            }
        }
        let lacks_reasoning = overlay.leaves_out_reasoning();
        ticket.tell(Job::WentWith { attempt: ticket.attempt, overlay });
        Sending { edited, lacks_reasoning, ..Sending::default() }
    }

    fn read(&self, request: HostRequest) -> ReadRequest {
        let mut reader = self.readers.lock().pop().unwrap_or_else(governor_hosts::request_reader);
        let read = request.read(&mut reader);
        self.readers.lock().push(reader);
        read
    }

    /// A request's session, unless that cannot be found in time. If its headers name none, it has to be read for this.
    async fn find_session(&self, request: &HostRequest) -> Option<(SessionId, Arrival)> {
        if let Some(session) = caller_of(&request.headers, true).session {
            return Some((session, Arrival::Unread(request.clone())));
        }
        let deadline = self.deadline(request, None);
        let scheduler = self.clone();
        let request = request.clone();
        let mut read = spawn_blocking(move || scheduler.read(request)).await.ok()?;
        let threads = self.threads.clone();
        let find = async move {
            // A client acts on a reply's last event, and may be back before that reply has been taken in.
            if let Ok(request) = &read.request {
                for session in threads.shared.sessions.busy_before(request) {
                    self.ask(&session, Job::FinishThoseBefore(request.clone()), deadline / 2).await;
                }
            }
            spawn_blocking(move || {
                let shared = &threads.shared;
                let session =
                    shared.sessions.find_by_history(&mut read, &shared.settings, &mut threads.engine.lock());
                (session, Arrival::Read(read.into()))
            })
            .await
        };
        timeout(deadline, find).await.ok()?.ok()
    }
}
