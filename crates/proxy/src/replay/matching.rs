//! Finding the recorded request that an agent's request stands for.

use std::cmp::Reverse;

use governor_engine::Error;
use governor_engine::exchange::Version;

use super::differences::Comparison;
use super::likeness::Likeness;
use super::script::{Expected, Script};
use crate::identity::{is_side_request, is_unrelated};
use crate::intake::{ReadRequest, text};
use crate::recording::Recording;

/// A recorded request that may be the one which has come.
pub(super) struct Candidate {
    pub track: usize,
    /// Its index among the side requests, if it is not the track's next turn.
    pub side: Option<usize>,
    pub comparison: Comparison,
}

/// Compares one request with the recorded ones.
pub(super) struct Matcher<'a> {
    pub script: &'a mut Script,
    pub likeness: &'a mut Likeness,
    pub read: &'a ReadRequest,
    /// The replay has an end from which the provider takes over, so more may differ.
    pub is_second_try: bool,
}

impl Matcher<'_> {
    /// The next turn of each session that is most like the request. Sub-agents run beside each other, so it may be any.
    pub(super) fn closest_turn(&mut self) -> Result<Option<Candidate>, Error> {
        let mut candidates = Vec::new();
        for (number, track) in self.script.tracks.iter_mut().enumerate() {
            let is_misplaced = self.read.caller.parent.is_some() && !track.has_parent();
            let Some(expected) = track.turns.front_mut() else { continue };
            if is_misplaced {
                continue;
            }
            let comparison = compare(expected, &mut track.recording, self.read, self.likeness)?;
            let is_exact = comparison.differences.is_empty();
            candidates.push(Candidate { track: number, side: None, comparison });
            if is_exact {
                break;
            }
        }
        Ok(self.closest(candidates))
    }

    /// Likewise among the side requests to the same endpoint.
    pub(super) fn closest_side_request(&mut self) -> Result<Option<Candidate>, Error> {
        let mut candidates = Vec::new();
        for (number, track) in self.script.tracks.iter_mut().enumerate() {
            for (index, expected) in track.side_requests.iter_mut().enumerate() {
                let path = track.recording.exchanges.path(&expected.recorded)?;
                if endpoint_of(&path) == endpoint_of(&self.read.incoming.path) {
                    let comparison = compare(expected, &mut track.recording, self.read, self.likeness)?;
                    candidates.push(Candidate { track: number, side: Some(index), comparison });
                }
            }
        }
        Ok(self.closest(candidates))
    }

    /// Whether the request is one that a sub-agent made just after the end of the replay.
    pub(super) fn was_left_out(&mut self) -> Result<bool, Error> {
        for track in self.script.tracks.iter_mut().filter(|track| track.turns.is_empty()) {
            if let Some(expected) = &mut track.first_left_out
                && compare(expected, &mut track.recording, self.read, self.likeness)?
                    .first_obstacle(true)
                    .is_none()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// If the request is the first of a command that resumed the main session, its index among that session's turns.
    pub(super) fn resumed_run(&mut self) -> Result<Option<usize>, Error> {
        let main = &mut self.script.tracks[0];
        let firsts: Vec<_> =
            (0..main.turns.len()).filter(|&index| main.resumes_at(&main.turns[index])).collect();
        for index in firsts {
            let comparison = compare(&mut main.turns[index], &mut main.recording, self.read, self.likeness)?;
            if comparison.is_same_conversation() {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// Whether the host has made the request for itself. `main` is a request of its conversation.
    pub(super) fn is_side_request(&mut self, main: Option<&governor_apis::Request>) -> Result<bool, Error> {
        let track = &mut self.script.tracks[0];
        let next =
            track.turns.front_mut().map(|next| next.request(&mut track.recording)).transpose()?.flatten();
        let is_apart = self
            .read
            .request
            .as_deref()
            .ok()
            .zip(main.or(next))
            .is_some_and(|(own, main)| is_unrelated(own, main));
        Ok(is_side_request(self.read) || is_apart)
    }

    fn closest(&self, candidates: Vec<Candidate>) -> Option<Candidate> {
        candidates.into_iter().min_by_key(|Candidate { comparison, .. }| {
            let is_obstructed = comparison.first_obstacle(self.is_second_try).is_some();
            (
                !comparison.differences.is_empty(),
                is_obstructed,
                Reverse(comparison.parts_in_common),
                comparison.differences.len(),
            )
        })
    }
}

fn compare(
    expected: &mut Expected,
    recording: &mut Recording,
    read: &ReadRequest,
    likeness: &mut Likeness,
) -> Result<Comparison, Error> {
    if let (Some(recorded), Ok(present)) = (expected.request(recording)?, &read.request) {
        return Ok(Comparison::of(recorded, present, likeness));
    }
    let recorded = recording.exchanges.body(expected.recorded.seq, Version::Original)?;
    Ok(Comparison::of_bodies(&recorded, text(&read.body), likeness))
}

/// The last word of a path, which says what is asked for.
fn endpoint_of(path: &str) -> Option<&str> {
    path.split('?').next()?.rsplit(['/', ':']).next()
}
