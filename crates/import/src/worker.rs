//! Reading one file after another into the journal, on one thread.

use std::fmt::Display;
use std::path::Path;

use governor_core::{Input, SessionId};
use governor_engine::{
    Access, CountedSession, Engine, Error, ImportOutcome, Imported, JournalError, Recording,
};

use crate::cache::{Cache, FileRecord, FileState, Row};
use crate::files::{Content, FileError, Source};
use crate::{Import, Purpose};

/// The first few warnings about a file say what is wrong with it. More would only hide that.
const WARNINGS_SHOWN: usize = 20;

pub(crate) struct Worker<'a> {
    pub import: &'a Import,
    pub journal: &'a Path,
    pub cache: &'a Cache,
    /// Opened for the first good file, so that a bad one creates no journal.
    pub engine: Option<Engine>,
}

/// What came of reading one file.
#[derive(Default)]
pub(crate) struct FileReport {
    pub record: FileRecord,
    /// What to remember of the file, if that has changed.
    pub row: Option<Row>,
    /// The warnings that the user has been given before.
    pub told: Vec<String>,
    pub counted: Vec<CountedSession>,
    pub outcomes: Vec<Imported>,
    pub has_forgotten: bool,
    pub failures: Vec<FileError>,
    pub journal_failure: Option<Error>,
}

impl Worker<'_> {
    /// `await_turn` returns once every earlier file is done.
    pub(crate) fn read(&mut self, source: &Source, await_turn: &dyn Fn()) -> FileReport {
        let purpose = self.import.purpose;
        let file = FileState::of(&source.path);
        let known = if purpose != Purpose::Import {
            file.as_ref().and_then(|file| self.cache.record_of(file))
        } else {
            None
        };
        let (known, is_current) = known.unwrap_or_default();
        let mut report = FileReport { told: known.warnings.clone(), ..FileReport::default() };
        let is_enough = purpose.may_count() || known.path.is_none();
        if is_current && is_enough && (source.may_be_unrelated || !known.is_unrelated) {
            return FileReport { record: known, ..report };
        }
        let may_count = purpose.may_count() && file.as_ref().is_some_and(FileState::can_wait);
        if let Err(error) = self.take(source, may_count, await_turn, &mut report) {
            report.record.sessions.extend(known.sessions);
            report.journal_failure = Some(error);
        }
        // A file with a forgotten session is read again each time, so that `--restore` elsewhere takes effect.
        let is_done = report.failures.is_empty() && !report.has_forgotten;
        report.row = file.map(|file| file.row(report.record.clone(), !report.counted.is_empty(), is_done));
        report
    }

    /// Fails only if the fault is the journal's.
    fn take(
        &mut self,
        source: &Source,
        may_count: bool,
        await_turn: &dyn Fn(),
        report: &mut FileReport,
    ) -> Result<(), Error> {
        match source.read() {
            Err(failure) => report.failures.push(failure),
            Ok(Content::Unrelated) => report.record.is_unrelated = true,
            Ok(Content::Bundles(bundles)) => {
                await_turn();
                for bundle in bundles {
                    if source.was_found && !self.import.restore && self.cache.stays_dropped(bundle.session())
                    {
                        report.warn_of_forgotten(bundle.session());
                    } else {
                        report.add(&source.path, self.engine()?.maintenance().import_bundle(&bundle))?;
                    }
                }
            }
            Ok(Content::Transcripts(transcripts)) => {
                for transcript in transcripts {
                    let transcript =
                        transcript.map_err(|error| report.failures.push(FileError::new(&source.path, error)));
                    let Ok(transcript) = transcript else { continue };
                    report.warn_of_skipped(&transcript.warnings);
                    report.record.warnings.extend(transcript.notes.into_iter().take(WARNINGS_SHOWN));
                    let is_needed = transcript.sessions.iter().any(|it| self.import.purpose.needs(it));
                    for recording in transcript.sessions {
                        if may_count && !is_needed && !self.cache.knows(&recording.id) {
                            report.record.sessions.push(recording.id.clone());
                            report.counted.push(recording.into());
                        } else {
                            self.govern(&source.path, recording, await_turn, report)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn govern(
        &mut self,
        path: &Path,
        mut recording: Recording,
        await_turn: &dyn Fn(),
        report: &mut FileReport,
    ) -> Result<(), Error> {
        let id = recording.id.clone();
        let restore = self.import.restore;
        let may_restore = restore || !self.cache.dropped.contains(&id);
        let engine = self.engine()?;
        let outcome = engine.maintenance().import(&recording, restore, await_turn);

        // The governor may have been installed in the middle of a session.
        let live_since =
            if may_restore { outcome.as_ref().ok().and_then(|imported| imported.live_since) } else { None };
        let is_earlier = |(at, _): &&_| live_since.is_some_and(|since| *at < since);
        recording.steps.truncate(recording.steps.iter().take_while(is_earlier).count());
        let is_request = |input: &Input| {
            matches!(input, Input::Request(_)) || matches!(input, Input::Message(it) if it.usage.is_some())
        };
        if recording.steps.iter().any(|(_, input)| is_request(input)) {
            let id = id.version("earlier");
            let unfinished = Vec::new();
            let host_totals = Vec::new();
            report.add(
                path,
                engine.maintenance().import(
                    &Recording { id, unfinished, host_totals, ..recording },
                    restore,
                    await_turn,
                ),
            )?;
        }
        if let Ok(Imported { session, outcome: ImportOutcome::New, .. }) = &outcome
            && *session != id
        {
            report
                .record
                .warnings
                .push(format!("it no longer matches session {id}, so it becomes {session}"));
        }
        report.add(path, outcome)
    }

    fn engine(&mut self) -> Result<&mut Engine, Error> {
        let configure = |new: Engine| {
            new.with_policies(self.import.policies.clone()).with_phase(self.import.phase.clone())
        };
        let engine = self
            .engine
            .take()
            .map_or_else(|| Engine::open(self.journal, Access::Create).map(configure), Ok)?;
        Ok(self.engine.insert(engine))
    }
}

impl FileReport {
    /// Fails if the fault is the journal's, and not the file's.
    fn add(&mut self, path: &Path, outcome: Result<Imported, Error>) -> Result<(), Error> {
        use JournalError::{Damaged, TooLarge};
        let imported = match outcome {
            Err(
                error @ (Error::Journal(Damaged(_) | TooLarge(_))
                | Error::BadInput(_)
                | Error::Unreadable { .. }),
            ) => {
                self.failures.push(FileError::new(path, &error).with_damage(error.is_damage()));
                return Ok(());
            }
            outcome => outcome?,
        };
        let session = &imported.session;
        self.warn_of_skipped(&imported.refusals);
        if imported.inputs_beyond > 0 {
            self.record.warnings.push(format!(
                "it is shorter than when it was imported: session {session} has more, and reports include all of it"
            ));
        }
        if imported.would_erase {
            self.record.warnings.push(format!(
                "its sender has forgotten text of session {session} that this journal holds, so it is left out; to \
                 take it, first run `governor forget --drop {session}`"
            ));
        }
        match imported.outcome {
            ImportOutcome::Forgotten => self.warn_of_forgotten(session),
            _ => self.record.sessions.push(session.clone()),
        }
        self.outcomes.push(imported);
        Ok(())
    }

    fn warn_of_forgotten(&mut self, session: &SessionId) {
        self.has_forgotten = true;
        self.record
            .warnings
            .push(format!("session {session} stays forgotten; `governor import --restore` brings it back"));
    }

    fn warn_of_skipped(&mut self, warnings: &[impl Display]) {
        let total = (warnings.len() > 1).then(|| format!("{} skipped in all", warnings.len()));
        self.record
            .warnings
            .extend(warnings.iter().take(WARNINGS_SHOWN).map(ToString::to_string).chain(total));
    }
}
