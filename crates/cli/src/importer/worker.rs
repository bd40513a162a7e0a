//! Reading one file after another into the journal, on one thread.

use governor_core::{Input, Timestamp};
use governor_engine::{Access, Engine, ImportOutcome, Imported, Recorded};
use governor_hosts::{Recording, Step, Transcript};

use super::file_report::{FileReport, WARNINGS_SHOWN};
use super::options::{Import, Purpose};
use crate::app::App;
use crate::escape::tell;
use crate::failure::{Failure, Outcome};
use crate::parallel::Place;
use crate::source_cache::{FileState, SourceCache};
use crate::sources::{Content, Source};

/// One thread's share of an import.
pub(super) struct Worker<'a> {
    pub(super) app: &'a App,
    pub(super) import: &'a Import,
    pub(super) cache: &'a SourceCache,
    /// Opened for the first good file, so that a bad one creates no journal.
    pub(super) engine: Option<Engine>,
}

impl Worker<'_> {
    /// Fails only if the fault is the journal's.
    pub(super) fn read(
        &mut self,
        source: &Source,
        place: &Place<'_>,
        report: &mut FileReport<'_>,
    ) -> Outcome<()> {
        let (purpose, file) = (self.import.purpose, FileState::of(&source.path));
        let known = file.as_ref().and_then(|file| self.cache.record_of(file));
        if let Some((record, is_current)) = known.filter(|_| purpose != Purpose::Import) {
            report.told.clone_from(&record.warnings);
            let is_enough = purpose == Purpose::Count || record.path.is_none();
            report.earlier_sessions.clone_from(&record.sessions);
            if is_current && is_enough && (source.may_be_unrelated || !record.is_unrelated) {
                report.record = record;
                return Ok(());
            }
        }
        match source.read() {
            Err(failure) => report.failures.push(failure),
            Ok(Content::Unrelated) => report.record.is_unrelated = true,
            Ok(Content::Bundles(bundles)) => {
                place.await_turn();
                for bundle in bundles {
                    if source.was_found && !self.import.restore && self.cache.stays_dropped(bundle.session())
                    {
                        report.warn_of_forgotten(bundle.session());
                    } else {
                        report.add(self.engine()?.import_bundle(&bundle))?;
                    }
                }
            }
            Ok(Content::Transcripts(transcripts)) => {
                let only_count = purpose == Purpose::Count && file.as_ref().is_some_and(FileState::can_wait);
                for transcript in transcripts {
                    match transcript {
                        Ok(transcript) => self.take(transcript, only_count, place, report)?,
                        Err(error) => report.failures.push(Failure::in_file(&source.path, error)),
                    }
                }
            }
        }
        // A file with a forgotten session is read again each time, so that `--restore` elsewhere takes effect.
        let is_complete = report.failures.is_empty() && !report.has_forgotten;
        report.row =
            file.map(|file| file.row(report.record.clone(), !report.counted.is_empty(), is_complete));
        Ok(())
    }

    fn take(
        &mut self,
        transcript: Transcript,
        only_count: bool,
        place: &Place<'_>,
        report: &mut FileReport<'_>,
    ) -> Outcome<()> {
        report.warn_of_skipped(&transcript.warnings);
        report.record.warnings.extend(transcript.notes.into_iter().take(WARNINGS_SHOWN));
        for Recording { id, start, started, steps, unfinished, is_sub_agent, title, host_totals, .. } in
            transcript.sessions
        {
            let recorded = Recorded {
                id,
                start: (started, start),
                steps: &timed(steps),
                unfinished: &timed(unfinished),
                is_sub_agent,
                title: title.as_deref(),
                host_totals: &host_totals,
                restore: self.import.restore,
            };
            if only_count && !self.cache.knows(&recorded.id) {
                report.record.sessions.push(recorded.id.clone());
                report.counted.push(recorded.into());
            } else {
                self.govern(recorded, place, report)?;
            }
        }
        Ok(())
    }

    fn govern(
        &mut self,
        recorded: Recorded<'_>,
        place: &Place<'_>,
        report: &mut FileReport<'_>,
    ) -> Outcome<()> {
        let (id, steps) = (recorded.id.clone(), recorded.steps);
        let may_restore = recorded.restore || !self.cache.is_dropped(&id);
        let engine = self.engine()?;
        let outcome = engine.import_in_turn(recorded.clone(), &|| place.await_turn());

        // The governor may have been installed in the middle of a session.
        let live_since =
            outcome.as_ref().ok().and_then(|imported| imported.live_since).filter(|_| may_restore);
        let earlier =
            &steps[..live_since.map_or(0, |since| steps.iter().take_while(|(at, _)| *at < since).count())];
        let is_request = |input: &Input| {
            matches!(input, Input::Request(_)) || matches!(input, Input::Message(it) if it.usage.is_some())
        };
        if earlier.iter().any(|(_, input)| is_request(input)) {
            let earlier = Recorded {
                id: format!("{id}~earlier").into(),
                steps: earlier,
                unfinished: &[],
                host_totals: &[],
                ..recorded
            };
            report.add(engine.import_in_turn(earlier, &|| place.await_turn()))?;
        }
        if let Ok(Imported { session, outcome: ImportOutcome::New, replaces, .. }) = &outcome
            && *session != id
        {
            let why = match replaces {
                Some(old) => format!("an earlier release miscounted it as session {old}"),
                None => format!("it no longer matches session {id}"),
            };
            // This happens once, so it is not remembered with the file.
            place.await_turn();
            tell(format_args!("warning: {}: {why}, so it becomes {session}", report.path.display()));
        }
        report.add(outcome)
    }

    fn engine(&mut self) -> Outcome<&mut Engine> {
        let Import { policies, phase, .. } = self.import;
        let open = || {
            Outcome::Ok(
                self.app.open(Access::Create)?.with_policies(policies.clone()).with_phase(phase.clone()),
            )
        };
        let engine = self.engine.take().map_or_else(open, Ok)?;
        Ok(self.engine.insert(engine))
    }
}

fn timed(steps: Vec<Step>) -> Vec<(Timestamp, Input)> {
    steps.into_iter().map(|step| (step.at, step.input)).collect()
}
