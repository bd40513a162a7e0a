//! Reading one file after another into the journal, on one thread.

use governor_audit::SessionBill;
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
        if let Some(record) = file.as_ref().and_then(|file| self.cache.record_of(file))
            && (purpose == Purpose::Count || (purpose == Purpose::Audit && record.counted.is_empty()))
            && (source.may_be_unrelated || !record.is_unrelated)
        {
            report.record = record;
            return Ok(());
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
            file.map(|file| if is_complete { file.row(report.record.clone()) } else { file.removal() });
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
        for recording in transcript.sessions {
            if only_count && !self.cache.knows(&recording.id) {
                report.record.counted.push(bill_of(recording));
            } else {
                self.govern(recording, place, report)?;
            }
        }
        Ok(())
    }

    fn govern(
        &mut self,
        recording: Recording,
        place: &Place<'_>,
        report: &mut FileReport<'_>,
    ) -> Outcome<()> {
        let Recording { id, start, started, steps, unfinished, is_sub_agent, .. } = recording;
        let (steps, unfinished, restore) = (timed(steps), timed(unfinished), self.import.restore);
        let may_restore = restore || !self.cache.is_dropped(&id);
        let recorded = Recorded {
            id: id.clone(),
            start: (started, start),
            steps: &steps,
            unfinished: &unfinished,
            is_sub_agent,
            restore,
        };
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
            let earlier =
                Recorded { id: format!("{id}~earlier").into(), steps: earlier, unfinished: &[], ..recorded };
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

fn bill_of(
    Recording { id, start, started, mut steps, unfinished, is_sub_agent, .. }: Recording,
) -> SessionBill {
    steps.extend(unfinished);
    let mut bill = SessionBill::of_recording(id, (started, start), &timed(steps));
    bill.is_sub_agent = is_sub_agent;
    bill
}
