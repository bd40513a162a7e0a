//! Which spans of a session are ready to be sent. A span cannot be changed once a collector has it.

use governor_core::Timestamp;
use governor_core::input::Usage;
use governor_engine::{BilledRequest, Records, RequestKind, SessionInfo};
use opentelemetry_proto::tonic::trace::v1::Span;
use serde::{Deserialize, Serialize};

use super::spans::Spans;
use super::timeline::{self, Timeline};
use crate::activity::{Action, Activity};
use crate::snapshot::Session;
use crate::{Error, Options};

/// A live session that has been silent for this long is taken to have ended.
const IDLE_SECONDS: u64 = 10 * 60;
/// A hook can learn of a reply a few requests late.
const LATE_REPLIES: usize = 5;

/// How many spans of each kind a collector has accepted from one session.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    /// The length of the session when nothing was left to send.
    events: u64,
    requests: usize,
    results: usize,
    turns: usize,
    /// When the session began. One that was dropped and recorded anew has another start.
    started: Timestamp,
}

impl Progress {
    pub(super) fn is_complete(&self, session: &SessionInfo) -> bool {
        (self.events, self.started) == (session.events, session.summary.started)
    }
}

/// The moment of a pass over the journal.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    pub now: Timestamp,
    /// Another pass will follow, so a turn that is under way can wait for its end.
    pub follows: bool,
}

/// Gives each new span to `send`, with the progress that holds once it is accepted. Returns the final progress.
pub(super) fn new_spans(
    engine: &Records,
    session: Session<'_>,
    (options, pass): (&Options, Pass),
    before: Progress,
    mut send: impl FnMut(Span, Progress) -> Result<(), Error>,
) -> Result<Progress, Error> {
    let Session { info, bill } = session;
    let mut timeline = Timeline::new(bill.started);
    let activity =
        Activity::read(engine, info, &timeline::KINDS, |seq, at, fact| timeline.add(seq, at, fact))?;
    let spans = Spans { engine, session, timeline: &timeline, options };
    let fresh = Progress { started: bill.started, ..Progress::default() };
    let mut progress = if before.started == bill.started { before } else { fresh };
    let is_active = !info.summary.imported && pass.now.seconds_since(bill.updated) < IDLE_SECONDS;
    let mut turn_ends = vec![None; timeline.turns.len()];
    let mut is_waiting = false;
    let mut extend_turn = |seq, at| {
        let end = &mut turn_ends[timeline.turn_of(seq)];
        *end = Some(at).max(*end);
    };

    let is_on_arrival =
        |action: &&Action| activity.results.binary_search_by_key(&action.cause, |it| it.seq).is_ok();
    let (on_arrival, before_requests): (Vec<_>, Vec<_>) = activity.actions.iter().partition(is_on_arrival);
    let mut on_arrival = &on_arrival[..];
    let mut before_requests = &before_requests[..];

    // Positions are counted among all of the session's requests, because those that count under it can change.
    let requests = engine.rollup(&info.id)?.requests;
    let mut counted = bill.requests.iter().peekable();
    for (position, request) in requests.iter().enumerate() {
        let seq = request.seq.unwrap_or(info.events);
        let is_counted = counted.next_if_eq(&request).is_some();
        let is_late = is_active && position + LATE_REPLIES >= requests.len() && awaits_reply(request);
        if seq > info.events || (is_late && position >= progress.requests) {
            is_waiting = true;
            break;
        }
        let actions =
            if request.kind == RequestKind::Reply { take_up_to(&mut before_requests, seq) } else { &[] };
        let is_new = position >= progress.requests;
        progress.requests = progress.requests.max(position + 1);
        if is_counted {
            extend_turn(seq, request.at);
            if is_new {
                send(spans.request((position, seq), request, actions)?, progress)?;
            }
        }
    }
    for (position, result) in activity.results.iter().enumerate() {
        let actions = take_up_to(&mut on_arrival, result.seq);
        extend_turn(result.seq, result.at);
        if position >= progress.results {
            progress.results = position + 1;
            send(spans.result(position, result, actions)?, progress)?;
        }
    }
    for (position, end) in turn_ends.into_iter().enumerate().skip(progress.turns) {
        let turn = &timeline.turns[position];
        let is_last = position + 1 == timeline.turns.len();
        if is_last && end.is_none() && !turn.has_reply {
            break;
        } else if is_last && is_active && pass.follows && !turn.is_answered {
            is_waiting = true;
            break;
        }
        progress.turns = position + 1;
        send(spans.turn(position, end.unwrap_or(turn.started))?, progress)?;
    }
    Ok(if is_waiting { progress } else { Progress { events: info.events, ..progress } })
}

fn awaits_reply(request: &BilledRequest) -> bool {
    request.kind == RequestKind::Reply && request.usage == Usage::default()
}

/// Takes the actions that were caused by events up to `seq` from the front of the list.
fn take_up_to<'a>(actions: &mut &'a [&'a Action], seq: u64) -> &'a [&'a Action] {
    let (taken, rest) = actions.split_at(actions.partition_point(|action| action.cause <= seq));
    *actions = rest;
    taken
}
