//! Which recorded requests an agent is expected to make.

use std::collections::VecDeque;
use std::num::NonZeroUsize;

use governor_apis::Request;
use governor_core::SessionId;
use governor_engine::exchange::{Circumstances, Purpose, RecordedExchange, Version};
use governor_engine::{Bundle, Error};

use crate::recording::Recording;

/// One recorded session.
pub(super) struct Track {
    pub recording: Recording,
    /// Its requests that have not come yet, in order.
    pub turns: VecDeque<Expected>,
    /// The requests that the host made for itself, such as for a title. They may come at any time, or never.
    pub side_requests: Vec<Expected>,
    /// Its first request that is not replayed.
    pub first_left_out: Option<Expected>,
    /// The event of the turn that was replayed last.
    pub last_replayed: Option<u64>,
}

/// A recorded request that has not come yet.
pub(super) struct Expected {
    pub recorded: RecordedExchange,
    /// Its number in its session, or that of the last request before it.
    pub number: usize,
    /// Its body, once that has been read. The inner `None` is a body that was not understood.
    request: Option<Option<Request>>,
}

/// The tracks of a replay. The first is that of the session which the user has named.
pub(super) struct Script {
    pub tracks: Vec<Track>,
    /// How the earliest of them began.
    pub circumstances: Circumstances,
}

impl Expected {
    pub(super) fn request(&mut self, recording: &mut Recording) -> Result<Option<&Request>, Error> {
        if self.request.is_none() {
            self.request = Some(recording.request(&self.recorded, Version::Original)?);
        }
        Ok(self.request.as_ref().and_then(Option::as_ref))
    }
}

impl Track {
    /// `last` is the last exchange that is replayed, of this session or of the one that it works for.
    fn new(recording: Recording, last: Option<&RecordedExchange>, is_own: bool) -> Result<Self, Error> {
        let mut turns = VecDeque::new();
        let mut side_requests = Vec::new();
        let mut first_left_out = None;
        let mut number = 0;
        for recorded in recording.exchanges.all() {
            let details = &recorded.exchange.details;
            number += usize::from(details.purpose.is_numbered());
            let began = recorded.at.0.saturating_sub_unsigned(details.total_ms);
            let is_left_out = last.is_some_and(|last| match details.purpose {
                Purpose::Side => began > last.at.0,
                _ if is_own => recorded.seq > last.seq,
                _ => began >= last.at.0.saturating_sub_unsigned(last.exchange.details.total_ms),
            });
            if is_left_out && details.purpose.is_numbered() {
                first_left_out.get_or_insert_with(|| Expected {
                    recorded: recorded.clone(),
                    number,
                    request: None,
                });
            }
            // With a status of 0, the client gave up before any reply came.
            if is_left_out || details.purpose == Purpose::Rejected || details.status == 0 {
                continue;
            }
            recording.exchanges.reply(recorded)?;
            let expected = Expected { recorded: recorded.clone(), number, request: None };
            if details.purpose == Purpose::Side {
                side_requests.push(expected);
            } else {
                turns.push_back(expected);
            }
        }
        Ok(Self { recording, turns, side_requests, first_left_out, last_replayed: None })
    }

    pub(super) fn session(&self) -> &SessionId {
        self.recording.exchanges.session()
    }

    /// Whether it is a sub-agent's, or that of a further conversation of the same command.
    pub(super) fn has_parent(&self) -> bool {
        self.recording.exchanges.circumstances().parent.is_some()
    }

    /// Whether a request was the first of a command that resumed the session.
    pub(super) fn resumes_at(&self, expected: &Expected) -> bool {
        self.recording.exchanges.circumstances().resumed_at.contains(&expected.recorded.seq)
    }

    /// Whether the governor refused the request after the one that was replayed last.
    pub(super) fn was_refused_here(&self) -> bool {
        let next = self.turns.front().map_or(u64::MAX, |turn| turn.recorded.seq);
        let refusals = &self.recording.exchanges.circumstances().refusals;
        self.last_replayed.is_some_and(|last| refusals.iter().any(|refusal| (last..next).contains(refusal)))
    }

    /// How reports name one of its requests.
    pub(super) fn label(&self, expected: &Expected) -> String {
        format!("request {} of session {}", expected.number, self.session())
    }
}

impl Script {
    /// The script of the first bundle's session, up to its request `until`. If that session goes on from the middle of
    /// another, the start of that one comes with it.
    pub(super) fn new(bundles: &[Bundle], until: Option<NonZeroUsize>) -> Result<Self, Error> {
        let mut others = bundles.iter().cloned().map(Recording::new).collect::<Result<VecDeque<_>, _>>()?;
        let mut main = others.pop_front().ok_or_else(nothing_to_replay)?;
        let mut last = until.map(|until| request_numbered(&main, until)).transpose()?;
        let mut tracks = Vec::new();
        loop {
            let circumstances = main.exchanges.circumstances().clone();
            let mut family = vec![main.exchanges.session().clone()];
            tracks.push(Track::new(main, last.as_ref(), true)?);
            // A file may hold sessions that have no link, such as those of one proxy. All of them are expected.
            let is_linked = |other: &Recording, family: &[SessionId]| {
                let parent = other.exchanges.circumstances().parent.as_ref();
                circumstances.retried.is_none() || parent.is_some_and(|parent| family.contains(parent))
            };
            while let Some(linked) = others
                .iter()
                .position(|other| is_linked(other, &family))
                .and_then(|index| others.remove(index))
            {
                family.push(linked.exchanges.session().clone());
                tracks.push(Track::new(linked, last.as_ref(), false)?);
            }

            let Some(retried) = &circumstances.retried else {
                if tracks.iter().all(|track| track.turns.is_empty() && track.side_requests.is_empty()) {
                    return Err(nothing_to_replay());
                }
                return Ok(Self { tracks, circumstances });
            };
            let earlier = others.iter().position(|other| *other.exchanges.session() == retried.of);
            main = earlier.and_then(|index| others.remove(index)).ok_or_else(|| {
                Error::BadInput(format!(
                    "session {} goes on from session {}, which is lacking",
                    family[0], retried.of
                ))
            })?;
            last = main.exchanges.all().iter().find(|recorded| recorded.seq == retried.event).cloned();
        }
    }

    /// Passes over all that was recorded before the main session's turn at this index, which an earlier command has done.
    pub(super) fn skip_to(&mut self, index: usize) {
        let main = &mut self.tracks[0];
        main.turns.drain(..index);
        let Some(began) = main.turns.front().map(|first| first.recorded.at) else { return };
        for track in &mut self.tracks[1..] {
            track.turns.retain(|expected| expected.recorded.at > began);
        }
    }

    /// The request with which a later command has resumed the main session, if that is its next one.
    pub(super) fn next_run(&self) -> Option<&Expected> {
        self.tracks[0].turns.front().filter(|next| self.tracks[0].resumes_at(next))
    }

    /// The requests that have not come, apart from those of a later command.
    pub(super) fn missing(&self) -> Vec<String> {
        let next_run = self.next_run().map(|first| first.recorded.at);
        let mut missing = Vec::new();
        for track in &self.tracks {
            let due = track
                .turns
                .iter()
                .filter(|expected| next_run.is_none_or(|began| expected.recorded.at < began));
            missing.extend(due.map(|expected| track.label(expected)));
        }
        missing
    }
}

fn request_numbered(recording: &Recording, number: NonZeroUsize) -> Result<RecordedExchange, Error> {
    let exchanges = &recording.exchanges;
    exchanges.turns().nth(number.get() - 1).cloned().ok_or_else(|| match exchanges.turns().count() {
        0 => nothing_to_replay(),
        last => Error::BadInput(format!(
            "--until {number}: the last request of session {} is {last}",
            exchanges.session()
        )),
    })
}

fn nothing_to_replay() -> Error {
    Error::BadInput(
        "there is no request to replay: only `governor run` and `governor proxy` record them".into(),
    )
}
