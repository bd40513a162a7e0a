//! Importing files and folders, several at a time.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use governor_audit::SessionBill;
use governor_core::{Input, PolicyTable, SessionId, Timestamp};
use governor_engine::{Access, Engine, Error, ImportOutcome, Imported, JournalError, Recorded, SourceRow};
use governor_hosts::{Recording, Step, Transcript};
use indicatif::{ProgressBar, ProgressStyle};

use crate::app::App;
use crate::escape::tell;
use crate::failure::{Failure, Outcome, Status};
use crate::format::count;
use crate::parallel::{self, Place};
use crate::source_cache::{FileState, SourceCache, SourceRecord};
use crate::sources::{self, Content, Source};

/// The first few warnings about a file say what is wrong with it. More would only hide that.
const WARNINGS_SHOWN: usize = 20;

/// What the files are read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Every file is read and imported.
    Import,
    /// Files that have not changed since they were imported are skipped.
    Audit,
    /// Unchanged files are skipped too, and sessions that the journal does not know are only counted.
    Count,
}

pub(crate) struct Import {
    purpose: Purpose,
    policies: PolicyTable,
    phase: Option<String>,
    /// Sessions that were dropped are imported again.
    pub restore: bool,
    /// The paths are the hosts' own folders, in which a file that is no transcript is no mistake of the user's.
    pub in_usual_folders: bool,
}

/// The sessions of the files that could be read, and whether all could.
#[derive(Default)]
pub(crate) struct Imports {
    /// What became of the sessions of each file that was read.
    pub outcomes: Vec<(PathBuf, Imported)>,
    /// The sessions of all files that are in the journal.
    pub sessions: Vec<SessionId>,
    /// The sessions that were only counted.
    pub counted: Vec<SessionBill>,
    pub status: Status,
}

impl Import {
    pub(crate) fn new(purpose: Purpose, policies: PolicyTable, phase: Option<String>) -> Self {
        Self { purpose, policies, phase, restore: false, in_usual_folders: false }
    }

    /// Imports files and folders. A bad file is reported and the rest go on; a bad journal ends it.
    pub(crate) fn run(&self, app: &App, paths: &[PathBuf]) -> Outcome<Imports> {
        let mut sources = sources::find(paths);
        sources.files.iter_mut().for_each(|source| source.may_be_unrelated |= self.in_usual_folders);
        let cache = SourceCache::load(app)?;
        let style = ProgressStyle::with_template("reading   {bar:30} {pos}/{len} files");
        let progress =
            ProgressBar::new(sources.files.len() as u64).with_style(style.map_err(Failure::input)?);
        let reports = parallel::map_until(
            &sources.files,
            || Worker { app, import: self, cache: &cache, engine: None },
            |worker, source, place| {
                let mut report = FileReport::of(&source.path);
                report.fatal = worker.read(source, place, &mut report).err();
                progress.inc(1);
                report
            },
            |report| report.fatal.is_some(),
        );
        progress.finish_and_clear();

        let (mut imports, mut rows, mut unrelated, mut fatal) = (Imports::default(), Vec::new(), 0, None);
        let was_forgotten = reports.iter().any(|report| report.has_forgotten);
        for FileReport { path, record, row, outcomes, failures, fatal: failure, .. } in reports {
            record
                .warnings
                .iter()
                .for_each(|warning| tell(format_args!("warning: {}: {warning}", path.display())));
            imports.status =
                failures.iter().map(|failure| app.report(failure)).fold(imports.status, Status::max);
            imports.outcomes.extend(outcomes.into_iter().map(|outcome| (path.to_owned(), outcome)));
            imports.sessions.extend(record.sessions);
            imports.counted.extend(record.counted);
            unrelated += u64::from(record.is_unrelated);
            rows.extend(row);
            fatal = fatal.or(failure);
        }
        imports.status =
            sources.failures.iter().map(|failure| app.report(failure)).fold(imports.status, Status::max);
        if unrelated > 0 {
            tell(format_args!("note: passed over {} with no transcript", count(unrelated, "JSON file")));
        }
        if sources.passed_over > 0 && !self.in_usual_folders {
            tell(format_args!("note: passed over {} of other kinds", count(sources.passed_over, "file")));
        }
        fatal.map_or(Ok(()), Err)?;
        let has_sessions = !(imports.sessions.is_empty() && imports.counted.is_empty());
        if has_sessions && !rows.is_empty() {
            app.open(Access::Create)?.save_sources(&rows)?;
        }
        if !has_sessions && !was_forgotten && imports.status == Status::Fine && !self.in_usual_folders {
            return Err(Failure::input("there is no session in what was named"));
        }
        Ok(imports)
    }
}

/// One thread's share of an import.
struct Worker<'a> {
    app: &'a App,
    import: &'a Import,
    cache: &'a SourceCache,
    /// Opened for the first good file, so that a bad one creates no journal.
    engine: Option<Engine>,
}

impl Worker<'_> {
    /// Fails only if the fault is the journal's.
    fn read(&mut self, source: &Source, place: &Place<'_>, report: &mut FileReport<'_>) -> Outcome<()> {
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

    fn take(&mut self, transcript: Transcript, only_count: bool, place: &Place<'_>, report: &mut FileReport<'_>) -> Outcome<()> {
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

/// What came of one file.
struct FileReport<'a> {
    path: &'a Path,
    record: SourceRecord,
    /// What to remember of it, if that has changed.
    row: Option<SourceRow>,
    outcomes: Vec<Imported>,
    /// One of its sessions was left out, because the user had it forgotten.
    has_forgotten: bool,
    failures: Vec<Failure>,
    /// A failure of the journal, which ends the import.
    fatal: Option<Failure>,
}

impl<'a> FileReport<'a> {
    fn of(path: &'a Path) -> Self {
        let (record, row, outcomes, has_forgotten, failures, fatal) = Default::default();
        Self { path, record, row, outcomes, has_forgotten, failures, fatal }
    }

    /// Fails if the fault is the journal's, and not the file's.
    fn add(&mut self, outcome: Result<Imported, Error>) -> Outcome<()> {
        match outcome {
            Ok(imported) => {
                self.warn_of_skipped(&imported.refusals);
                if imported.inputs_beyond > 0 {
                    self.record.warnings.push(format!(
                        "it is shorter than when it was imported: session {} has {} more, and reports include them",
                        imported.session,
                        count(imported.inputs_beyond, "input"),
                    ));
                }
                match imported.outcome {
                    ImportOutcome::Forgotten => self.warn_of_forgotten(&imported.session),
                    _ => self.record.sessions.push(imported.session.clone()),
                }
                self.outcomes.push(imported);
            }
            Err(Error::Journal(JournalError::Damaged(damage))) => {
                self.failures
                    .push(Failure::Other(Status::CheckFailed, format!("{}: {damage}", self.path.display())));
            }
            Err(
                error @ (Error::Journal(JournalError::TooLarge(_))
                | Error::BadInput(_)
                | Error::Unreadable { .. }),
            ) => {
                self.failures.push(Failure::in_file(self.path, error));
            }
            Err(error) => return Err(error.into()),
        }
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
