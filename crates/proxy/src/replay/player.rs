//! Deciding what becomes of each request of an agent: a recorded reply, the provider, or an error.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use governor_apis::{ArgumentRewriter, Reader, Request};
use governor_core::text::Digest;
use governor_engine::exchange::{Circumstances, ExchangeDetails, Version};
use governor_engine::{Bundle, Error, Retried};

use super::differences::{Comparison, Difference, Subject};
use super::going_on::{LastReplayed, LiveRequest, in_recorded_names};
use super::likeness::Likeness;
use super::options::{ReplayOptions, Verdict};
use super::script::{Expected, Script};
use crate::identity::is_side_request;
use crate::intake::{HostRequest, Origin, ReadRequest, text};

/// What becomes of a request.
pub(super) enum Answer {
    Recorded(ExchangeDetails, String),
    Live(LiveRequest),
    Refused(String),
}

pub(super) struct Player {
    script: Script,
    options: ReplayOptions,
    likeness: Likeness,
    reader: Reader,
    /// The differences that have been reported.
    reported: HashSet<Digest>,
    /// By the number of their track.
    last_replayed: BTreeMap<usize, LastReplayed>,
    has_seen_folder: bool,
    verdict: Verdict,
}

/// A recorded request that may be the one which has come.
struct Candidate {
    track: usize,
    /// Its index among the side requests, if it is not the track's next turn.
    side: Option<usize>,
    comparison: Comparison,
}

impl Player {
    pub(super) fn new(bundles: &[Bundle], options: ReplayOptions) -> Result<Self, Error> {
        let script = Script::new(bundles, options.until)?;
        let Circumstances { host, folder, home, .. } = &script.circumstances;
        let mut likeness = Likeness::new(host, &options);
        for (recorded, present) in [(folder, &options.folder), (home, &options.home)] {
            if let Some((recorded, present)) = recorded.as_ref().zip(present.as_ref())
                && script.tracks.iter().any(|track| track.recording.exchanges.mentions(recorded))
            {
                likeness.names.learn_folder(recorded, present).map_err(Error::BadInput)?;
            }
        }
        Ok(Self {
            script,
            options,
            likeness,
            reader: governor_hosts::request_reader(),
            reported: HashSet::new(),
            last_replayed: BTreeMap::new(),
            has_seen_folder: false,
            verdict: Verdict::default(),
        })
    }

    pub(super) fn circumstances(&self) -> &Circumstances {
        &self.script.circumstances
    }

    pub(super) fn verdict(&self) -> Verdict {
        let tracks = self.script.tracks.iter();
        let missing = tracks.flat_map(|track| track.turns.iter().map(|expected| track.label(expected)));
        Verdict { missing: missing.collect(), ..self.verdict.clone() }
    }

    pub(super) fn answer(&mut self, request: HostRequest) -> Answer {
        if self.verdict.was_stopped {
            return Answer::Refused(
                "the replay has ended, because an earlier request differed from the recording".into(),
            );
        }
        let read = request.read(&mut self.reader);
        self.choose(&read).unwrap_or_else(|error| self.stop(error.to_string()))
    }

    fn choose(&mut self, read: &ReadRequest) -> Result<Answer, Error> {
        let request = read.request.as_deref().ok();
        if let Some(request) = request {
            self.learn_named_folder(request)?;
        }
        let mut candidates = self.candidates(read)?;
        if let Some(exact) = candidates.pop_if(|last| last.comparison.differences.is_empty()) {
            return self.replay(exact, read);
        }
        let is_side = is_side_request(read) || request.is_some_and(|request| self.lacks_tools(request));
        candidates.retain(|candidate| candidate.side.is_some() == is_side);
        let closest = candidates.into_iter().min_by_key(|Candidate { comparison, .. }| {
            (
                self.first_obstacle(comparison).is_some(),
                Reverse(comparison.parts_in_common),
                comparison.differences.len(),
            )
        });

        let may_go_live = self.options.until.is_some();
        let goes_on = request.and_then(|request| self.finished_track_before(request)).is_some();
        let is_past_the_end = self.script.tracks[0].turns.is_empty()
            && (is_side || closest.as_ref().is_none_or(|it| self.first_obstacle(&it.comparison).is_some()));
        if may_go_live && (goes_on || is_past_the_end) {
            return Ok(Answer::Live(self.go_live(read, is_side)));
        }
        match closest {
            Some(closest) => self.replay(closest, read),
            None if is_side && may_go_live => Ok(Answer::Live(self.go_live(read, is_side))),
            None if is_side => Ok(Answer::Refused("the recording has no such request".into())),
            None => Ok(self.stop("the agent made a request after the last recorded one".into())),
        }
    }

    /// A host may work in another folder than the one that it was started in, and a proxy that stays up knows neither.
    fn learn_named_folder(&mut self, request: &Request) -> Result<(), Error> {
        let Some(present) = request.folder().filter(|_| !self.has_seen_folder) else { return Ok(()) };
        self.has_seen_folder = true;
        let track = &mut self.script.tracks[0];
        if let Some(first) = track.turns.front_mut()
            && let Some(recorded) = first.request(&mut track.recording)?.and_then(Request::folder)
        {
            self.likeness.names.learn_folder(recorded, present).map_err(Error::BadInput)?;
        }
        Ok(())
    }

    /// Each session's next request, and each side request, up to the first that has no difference. Sub-agents and side
    /// requests run beside the others, so they may come in any order.
    fn candidates(&mut self, read: &ReadRequest) -> Result<Vec<Candidate>, Error> {
        let mut candidates = Vec::new();
        for (number, track) in self.script.tracks.iter_mut().enumerate() {
            let next = track.turns.front_mut().map(|expected| (None, expected));
            let sides =
                track.side_requests.iter_mut().enumerate().map(|(index, expected)| (Some(index), expected));
            for (side, expected) in next.into_iter().chain(sides) {
                let path = track.recording.exchanges.path(&expected.recorded)?;
                if endpoint_of(&path) != endpoint_of(&read.incoming.path) && side.is_some() {
                    continue;
                }
                let seq = expected.recorded.seq;
                let comparison = match (expected.request(&mut track.recording)?, &read.request) {
                    (Some(recorded), Ok(present)) => Comparison::of(recorded, present, &mut self.likeness),
                    _ => {
                        let recorded = track.recording.exchanges.body(seq, Version::Original)?;
                        Comparison::of_bodies(&recorded, text(&read.body), &self.likeness)
                    }
                };
                if candidates
                    .push_mut(Candidate { track: number, side, comparison })
                    .comparison
                    .differences
                    .is_empty()
                {
                    return Ok(candidates);
                }
            }
        }
        Ok(candidates)
    }

    /// Whether a request has no tools although the conversation has, as one for a title.
    fn lacks_tools(&mut self, request: &Request) -> bool {
        let has_tools = |request: &Request| request.tools().next().is_some();
        let track = &mut self.script.tracks[0];
        let next = track.turns.front_mut().and_then(|next| next.request(&mut track.recording).ok()?);
        let main = next.or(self.last_replayed.get(&0).map(|last| &last.recorded));
        !has_tools(request) && main.is_some_and(has_tools)
    }

    /// The first difference that keeps a request from getting its recorded reply, unless the replay is loose.
    fn first_obstacle<'a>(&self, comparison: &'a Comparison) -> Option<&'a Difference> {
        let has_other_model =
            comparison.differences.iter().any(|difference| difference.subject == Subject::Model);
        comparison.differences.iter().find(|difference| match difference.subject {
            _ if self.options.until.is_none() => true,
            // The model will get the recorded result.
            Subject::Result | Subject::Model => false,
            // A host has other prompts and tools for another model.
            Subject::Setup => !has_other_model,
            Subject::Conversation => true,
        })
    }

    fn replay(&mut self, candidate: Candidate, read: &ReadRequest) -> Result<Answer, Error> {
        let Candidate { track: number, side, comparison } = candidate;
        let track = &mut self.script.tracks[number];
        let expected = match side {
            Some(index) => track.side_requests.remove(index),
            None => track.turns.pop_front().expect("only a track with a turn is a candidate"),
        };
        let reply = track.recording.exchanges.reply(&expected.recorded)?;
        let details = expected.recorded.exchange.details.clone();
        if side.is_none() {
            let label = track.label(&expected);
            if let Some(obstacle) = self.first_obstacle(&comparison).filter(|_| !self.options.is_loose) {
                return Ok(self.stop(format!("{label} differs from the recording: {}", obstacle.description)));
            }
            self.report(&label, &comparison);
            self.remember(number, expected, read, &comparison)?;
        }
        for (recorded, present) in &comparison.counterparts {
            self.likeness.learn_ids(recorded, present);
        }
        let rename = |text: &str| self.likeness.names.to_present(text);
        let mut rewriter = ArgumentRewriter::new(read.incoming.api);
        let body = rewriter.push(reply.as_bytes(), &rename) + &rewriter.finish(&rename);
        Ok(Answer::Recorded(details, body))
    }

    /// Reports the differences that begin in this request. Of those that come with another model, it gives only that.
    fn report(&mut self, label: &str, comparison: &Comparison) {
        let mut new: Vec<_> =
            comparison.differences.iter().filter(|it| self.reported.insert(it.identity)).collect();
        if comparison.differences.iter().any(|difference| difference.subject == Subject::Model) {
            new.retain(|difference| difference.subject != Subject::Setup);
        }
        for difference in &new {
            (self.options.report)(format!("{label} differs from the recording: {}", difference.description));
        }
        if new.is_empty() {
            self.verdict.matched += 1;
        } else {
            self.verdict.differed += 1;
        }
    }

    fn stop(&mut self, problem: String) -> Answer {
        if self.reported.insert(Digest::of(&problem)) {
            (self.options.report)(problem.clone());
            self.verdict.differed += 1;
        }
        self.verdict.was_stopped = !self.options.is_loose;
        Answer::Refused(problem)
    }

    /// Keeps the last replayed request of a track, from which the live ones go on.
    fn remember(
        &mut self,
        number: usize,
        mut last: Expected,
        read: &ReadRequest,
        comparison: &Comparison,
    ) -> Result<(), Error> {
        let track = &mut self.script.tracks[number];
        if self.options.until.is_none() || !track.turns.is_empty() {
            return Ok(());
        }
        let (Ok(present), Some(recorded)) = (&read.request, last.request(&mut track.recording)?.cloned())
        else {
            return Ok(());
        };
        let next_recorded = match track.first_left_out.as_ref().filter(|_| self.options.uses_recorded_results)
        {
            Some(next) => track.recording.request(next, Version::Original)?,
            None => None,
        };
        let last = LastReplayed {
            retried: Retried { of: track.session().clone(), requests: last.number, event: last.recorded.seq },
            present: Request::clone(present),
            recorded,
            recorded_body: track.recording.exchanges.body(last.recorded.seq, Version::Original)?,
            is_faithful: comparison
                .differences
                .iter()
                .all(|difference| difference.subject == Subject::Result),
            next_recorded,
            results: None,
        };
        self.last_replayed.insert(number, last);
        Ok(())
    }

    /// The track whose last replayed request is the nearest one before `request`, if that has no turn left.
    fn finished_track_before(&self, request: &Request) -> Option<usize> {
        // The start of an earlier session leads on to the named one, and not to the provider.
        if !self.script.tracks[0].turns.is_empty()
            && self.script.tracks[0].recording.exchanges.circumstances().retried.is_some()
        {
            return None;
        }
        let distances = self
            .last_replayed
            .iter()
            .filter_map(|(number, last)| Some((last.distance_to(request)?, *number)));
        distances.min().map(|(_, number)| number)
    }

    fn go_live(&mut self, read: &ReadRequest, is_side: bool) -> LiveRequest {
        let names = self.likeness.names.clone();
        let body = text(&read.body);
        let request = read.request.as_deref().ok();
        let number = request.and_then(|request| self.finished_track_before(request));
        let last = number.and_then(|number| self.last_replayed.get_mut(&number));
        let Some((request, last)) = request.zip(last) else {
            return LiveRequest { body: in_recorded_names(body, &names), origin: None, names };
        };
        let origin = (!is_side && last.is_just_before(request)).then(|| Origin {
            retried: last.retried.clone(),
            is_faithful: last.is_faithful && request.model == last.recorded.model,
            note: self.options.note.clone().filter(|_| number == Some(0) && read.caller.parent.is_none()),
        });
        let body = last.extended_by(request, &read.incoming.path, body, &names, &mut self.reader);
        LiveRequest { body: Some(body), origin: origin.map(Arc::new), names }
    }
}

/// The last word of a path, which says what is asked for.
fn endpoint_of(path: &str) -> Option<&str> {
    path.split('?').next()?.rsplit(['/', ':']).next()
}
