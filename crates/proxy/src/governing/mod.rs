//! Governing one session's requests and journaling their exchanges. It has no socket, so a recording can be run through it too.

mod abilities;
mod admission;
mod aliases;
mod attempt;
mod borrowing;
mod finishing;
mod journal;
mod preparing;
mod retry;
mod turn;

use std::collections::BTreeMap;
use std::sync::Arc;

use governor_apis::{Reader, Request};
use governor_core::SessionId;
use governor_core::input::Mode;
use governor_engine::Engine;
use governor_engine::sync::Overlay;
use governor_hosts::LimitReading;

pub(crate) use self::admission::UNCHECKED;
use self::attempt::Attempt;
use self::journal::Journal;
use self::turn::LastTurn;
use crate::exchange::Sending;
use crate::http::capture::Capture;
use crate::intake::{HostRequest, ReadRequest};
use crate::shared::Shared;

/// Names one sending of a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AttemptId(pub u64);

/// A request on its way to its governor.
pub(crate) enum Arrival {
    Unread(HostRequest),
    Read(Box<ReadRequest>),
}

/// All that a governor can be asked to do.
pub(crate) enum Job {
    /// Govern a request, and say how to send it. Its reply will come into `capture`.
    Prepare { attempt: AttemptId, request: Arrival, capture: Capture },
    /// Say how to send a request that has failed, if another form of it may succeed.
    Retry { failed: AttemptId, next: AttemptId, capture: Capture },
    /// The answer about this attempt came too late, so it has gone with this overlay.
    WentWith { attempt: AttemptId, overlay: Arc<Overlay> },
    /// This attempt was never sent.
    Cancel(AttemptId),
    /// Journal an attempt, unless that has been done.
    Finish(AttemptId),
    /// Journal the attempts whose replies this request holds already.
    FinishThoseBefore(Arc<Request>),
}

/// Governs one session. What it remembers only saves work, or stands in while the journal cannot be used.
pub(crate) struct Governor {
    id: SessionId,
    shared: Arc<Shared>,
    journal: Journal,
    pub reader: Reader,
    /// This process has journaled a start of the session.
    has_started: bool,
    /// This process has journaled where the agent was started.
    has_workspace: bool,
    last_turn: Option<LastTurn>,
    /// The overlay of the latest request; `None` until the session has had one.
    overlay: Option<Arc<Overlay>>,
    /// A request has gone with other edits than the journal has, so the reasoning in its reply may be bound to those.
    has_strayed: bool,
    /// How much of its latest prompt the provider has in its cache.
    cached_tokens: governor_core::Tokens,
    /// The limits of the subscription, if it is on one.
    limits: Option<LimitReading>,
    /// The journal has been asked for them.
    has_read_limits: bool,
    under_way: BTreeMap<AttemptId, Attempt>,
}

impl Governor {
    pub(crate) fn new(id: SessionId, mut engine: Engine, shared: Arc<Shared>) -> Self {
        let has_history = engine.current(&id).is_ok_and(|state| state.governor().history_len() > 0);
        let is_edited = has_history && shared.settings.mode == Mode::Govern;
        let overlay = if is_edited { engine.overlay(&id).ok().map(Arc::new) } else { None };
        Self {
            id,
            journal: Journal::new(engine, shared.clone()),
            shared,
            reader: governor_hosts::request_reader(),
            has_started: false,
            has_workspace: false,
            last_turn: None,
            overlay,
            has_strayed: false,
            cached_tokens: Default::default(),
            limits: None,
            has_read_limits: false,
            under_way: BTreeMap::new(),
        }
    }

    /// Does a job. Only [`Job::Prepare`] and [`Job::Retry`] have an answer.
    pub(crate) fn work(&mut self, job: Job) -> Option<Sending> {
        match job {
            Job::Prepare { attempt, request, capture } => {
                let read = match request {
                    Arrival::Unread(request) => request.read(&mut self.reader),
                    Arrival::Read(read) => *read,
                };
                return Some(self.prepare(attempt, read, capture));
            }
            Job::Retry { failed, next, capture } => return self.retry(failed, next, capture),
            Job::WentWith { attempt, overlay } => self.record_lateness(attempt, overlay),
            Job::Cancel(attempt) => drop(self.under_way.remove(&attempt)),
            Job::Finish(attempt) => self.finish(attempt),
            Job::FinishThoseBefore(request) => self.finish_those_before(&request),
        }
        None
    }

    pub(crate) fn last_overlay(&self) -> Option<Arc<Overlay>> {
        self.overlay.clone()
    }

    /// Whether nothing would be lost if this governor were dropped.
    pub(crate) fn is_idle(&self) -> bool {
        self.under_way.is_empty() && self.journal.is_up_to_date() && !self.has_strayed
    }

    /// Journals what is left.
    pub(crate) fn stop(mut self) {
        while let Some(&attempt) = self.under_way.keys().next() {
            self.finish(attempt);
        }
        self.journal.close();
    }
}
