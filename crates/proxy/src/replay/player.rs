//! Deciding what becomes of each request of an agent: a recorded reply, the provider, or an error.

use std::cell::Cell;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use governor_apis::{ArgumentRewriter, ItemKind, Reader, Request};
use governor_core::text::Digest;
use governor_engine::exchange::{Circumstances, ExchangeDetails, Version};
use governor_engine::{Bundle, Error, Retried};

use super::continuation::{LastReplayed, LiveRequest, in_recorded_names};
use super::differences::{Comparison, Subject};
use super::likeness::Likeness;
use super::masks;
use super::matching::{Candidate, Matcher};
use super::names::{Folders, Names};
use super::options::{ReplayOptions, Verdict};
use super::script::{Expected, Script, Track};
use crate::intake::{HostRequest, Origin, ReadRequest, text};

const MASKED_CALL: &str = "a recorded call has a masked key in it, and the agent would write the mask. Replay the session from its \
    journal, or export it with --keep-secrets";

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

impl Player {
    pub(super) fn new(bundles: &[Bundle], options: ReplayOptions) -> Result<Self, Error> {
        let script = Script::new(bundles, options.until)?;
        let mut likeness = Likeness::new(&script.circumstances.host, &options);
        learn_folders(&script, &options, &mut likeness.names).map_err(Error::BadInput)?;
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
        let next_run = self.script.next_run().map(|first| first.number);
        Verdict { missing: self.script.missing(), next_run, ..self.verdict.clone() }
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
        if let Ok(request) = &read.request {
            self.learn_named_folder(request)?;
        }
        let main = self.last_replayed.get(&0).map(|last| last.present.clone());
        let turn = self.matcher(read).closest_turn()?;
        match turn {
            Some(turn) if self.fits(&turn) => self.replay(turn, read),
            _ if self.matcher(read).is_side_request(main.as_ref())? => self.choose_for_side_request(read),
            closest => self.choose_for_other_turn(closest, read),
        }
    }

    /// A side request never ends a replay, and costs nothing before the replay's end.
    fn choose_for_side_request(&mut self, read: &ReadRequest) -> Result<Answer, Error> {
        match self.matcher(read).closest_side_request()? {
            Some(closest) if self.fits(&closest) || !self.is_past_the_end() => self.replay(closest, read),
            _ if self.is_past_the_end() => Ok(Answer::Live(self.go_live(read, true))),
            _ => Ok(Answer::Refused("the recording has no such request".into())),
        }
    }

    /// For a request that fits none of those which are expected next.
    fn choose_for_other_turn(
        &mut self,
        closest: Option<Candidate>,
        read: &ReadRequest,
    ) -> Result<Answer, Error> {
        let is_first = self.verdict.matched + self.verdict.differed == 0;
        if is_first && let Some(index) = self.matcher(read).resumed_run()?.filter(|index| *index > 0) {
            self.script.skip_to(index);
            return self.choose(read);
        }
        // The host may not say that a request is its own.
        if let Some(side) = self.matcher(read).closest_side_request()?.filter(|side| self.fits(side)) {
            return self.replay(side, read);
        }
        let is_expected = closest.as_ref().is_some_and(|closest| closest.comparison.is_same_conversation());
        if self.is_second_try() && !is_expected {
            let goes_on =
                read.request.as_ref().is_ok_and(|request| self.finished_track_before(request).is_some());
            if goes_on || self.is_past_the_end() || self.matcher(read).was_left_out()? {
                return Ok(Answer::Live(self.go_live(read, false)));
            }
        }
        if self.script.tracks.iter().any(Track::was_refused_here) {
            return Ok(Answer::Refused("this request was refused in the recording too".into()));
        }
        match closest {
            Some(closest) => self.replay(closest, read),
            None => Ok(self.stop("the agent made a request after the last recorded one".into())),
        }
    }

    fn matcher<'a>(&'a mut self, read: &'a ReadRequest) -> Matcher<'a> {
        Matcher {
            is_second_try: self.is_second_try(),
            script: &mut self.script,
            likeness: &mut self.likeness,
            read,
        }
    }

    fn is_second_try(&self) -> bool {
        self.options.until.is_some()
    }

    /// Whether the main session has had all the requests after which the provider takes over.
    fn is_past_the_end(&self) -> bool {
        self.is_second_try() && self.script.tracks[0].turns.is_empty()
    }

    fn fits(&self, candidate: &Candidate) -> bool {
        candidate.comparison.first_obstacle(self.is_second_try()).is_none()
    }

    /// A host may work in another folder than the one that it was started in, and a proxy that stays up knows neither.
    fn learn_named_folder(&mut self, request: &Request) -> Result<(), Error> {
        let Some(present) = request.folder() else { return Ok(()) };
        if self.has_seen_folder {
            return Ok(());
        }
        self.has_seen_folder = true;
        let track = &mut self.script.tracks[0];
        if let Some(first) = track.turns.front_mut()
            && let Some(recorded) = first.request(&mut track.recording)?.and_then(Request::folder)
        {
            self.likeness.names.learn_folder(Folders { recorded, present }, None).map_err(Error::BadInput)?;
        }
        Ok(())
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
            track.last_replayed = Some(expected.recorded.seq);
            let label = track.label(&expected);
            if let Some(obstacle) = comparison.first_obstacle(self.is_second_try())
                && !self.options.is_loose
            {
                return Ok(self.stop(format!("{label} differs from the recording: {}", obstacle.description)));
            }
            self.report(&label, &comparison);
            self.remember(number, expected, read, &comparison)?;
        }
        for (recorded, present) in &comparison.counterparts {
            self.likeness.learn_ids(recorded, present);
        }
        let has_mask = Cell::new(false);
        let rename = |text: &str| {
            let renamed = self.likeness.names.to_present(text);
            has_mask.set(has_mask.get() || masks::is_in(renamed.as_deref().unwrap_or(text)));
            renamed
        };
        let mut rewriter = ArgumentRewriter::new(read.incoming.api);
        let body = rewriter.push(reply.as_bytes(), &rename) + &rewriter.finish(&rename);
        if has_mask.get() && !self.options.is_loose {
            return Ok(self.stop(MASKED_CALL.into()));
        }
        // The order of the events can change, so the reply stays as it was if it has no name to translate.
        let body = if self.likeness.names.is_empty() { reply.to_string() } else { body };
        Ok(Answer::Recorded(details, body))
    }

    /// Reports the differences that begin in this request. Of those that come with another model, it gives only that.
    fn report(&mut self, label: &str, comparison: &Comparison) {
        let mut new: Vec<_> =
            comparison.differences.iter().filter(|it| self.reported.insert(it.identity)).collect();
        if comparison.has_other_model() {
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
        let next_recorded = match &mut track.first_left_out {
            Some(next) if self.options.uses_recorded_results => next.request(&mut track.recording)?.cloned(),
            _ => None,
        };
        let is_masked = recorded.parts().iter().any(|part| masks::is_in(&part.text()));
        let last = LastReplayed {
            retried: Retried { of: track.session().clone(), requests: last.number, event: last.recorded.seq },
            present: Request::clone(present),
            recorded,
            recorded_body: track.recording.exchanges.body(last.recorded.seq, Version::Original)?,
            is_masked,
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
        let Ok(request) = &read.request else { return LiveRequest { body: None, origin: None, names } };
        let number = self.finished_track_before(request);
        let origin =
            if is_side { None } else { self.origin_of(request, number, read.caller.parent.is_none()) };
        let path = &read.incoming.path;
        let body = text(&read.body);
        let body = match number.and_then(|number| self.last_replayed.get_mut(&number)) {
            Some(last) => last.extended_by(request, path, body, &names, &mut self.reader),
            None => in_recorded_names(request.api, path, body.to_owned(), &names, &mut self.reader),
        };
        LiveRequest { body: Some(body), origin: origin.map(Arc::new), names }
    }

    /// Where a request goes on from, if it is the first live one of its session. `track` is the one whose history it has.
    fn origin_of(&mut self, request: &Request, track: Option<usize>, may_be_main: bool) -> Option<Origin> {
        // The host may have compacted the history just after the last replayed request.
        let is_compacted = may_be_main
            && !self.verdict.went_on
            && request.items.iter().any(|item| item.kind == ItemKind::Summary);
        let number = track.or(is_compacted.then_some(0))?;
        let last =
            self.last_replayed.get(&number).filter(|last| is_compacted || last.is_just_before(request))?;
        let is_main = number == 0 && may_be_main;
        self.verdict.went_on |= is_main;
        let folders = self.script.circumstances.folder.as_ref().zip(self.options.folder.as_ref());
        Some(Origin {
            retried: last.retried.clone(),
            is_faithful: track.is_some() && last.is_faithful && !last.is_masked && request.model == last.recorded.model,
            note: if is_main { self.options.note.clone() } else { None },
            note_on_resume: folders.filter(|(recorded, present)| recorded != present).map(|(recorded, present)| {
                format!(
                    "[governor] This project is now in {present}. Where earlier text names {recorded}, use the same path in \
                     {present}. The other folder is another copy, so change nothing there."
                )
            }),
        })
    }
}

/// The project's folder, its repository and the home folder, as far as the recorded requests and replies name them.
fn learn_folders(script: &Script, options: &ReplayOptions, names: &mut Names) -> Result<(), String> {
    fn both<'a>(recorded: &'a Option<String>, present: &'a Option<String>) -> Option<Folders<'a>> {
        Some(Folders { recorded: recorded.as_deref()?, present: present.as_deref()? })
    }
    let recorded = &script.circumstances;
    let home = both(&recorded.home, &options.home);
    for folder in [both(&recorded.folder, &options.folder), both(&recorded.root, &options.root), home]
        .into_iter()
        .flatten()
    {
        let problem = names.learn_folder(folder, home).err();
        if let Some(problem) = problem
            && script.tracks.iter().any(|track| track.recording.exchanges.mentions(folder.recorded))
        {
            return Err(problem);
        }
    }
    Ok(())
}
