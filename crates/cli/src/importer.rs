//! Importing files and folders, several at a time.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use governor_core::{Input, PolicyTable};
use governor_engine::{Access, Engine, Error, ImportOutcome, Imported, JournalError};
use governor_hosts::Transcript;
use indicatif::{ProgressBar, ProgressStyle};

use crate::app::App;
use crate::failure::{Failure, Outcome, Status};
use crate::format::count;
use crate::parallel::{self, Place};
use crate::sources::{self, Content, Source};
use crate::terminal::tell;

/// A file's first few warnings say what is wrong with it; a million would only hide that.
const WARNINGS_SHOWN: usize = 20;

/// The sessions of the files that could be read, and whether all could.
#[derive(Default)]
pub(crate) struct Imports {
    pub sessions: Vec<(PathBuf, Imported)>,
    pub status: Status,
}

/// Imports files and folders. A bad file is reported and the rest go on; a bad journal ends it.
pub(crate) fn import(
    app: &App,
    paths: &[PathBuf],
    policies: PolicyTable,
    phase: Option<String>,
) -> Outcome<Imports> {
    let (sources, unreadable) = sources::find(paths);
    let style = ProgressStyle::with_template("importing {bar:30} {pos}/{len} files");
    let progress = ProgressBar::new(sources.len() as u64).with_style(style.map_err(Failure::input)?);
    let open = || Ok(app.open(Access::Create)?.with_policies(policies.clone()).with_phase(phase.clone()));
    let reports = parallel::map(
        &sources,
        || Importer { open: &open, engine: None },
        |importer, source, place| importer.take(source, place).inspect(|_| progress.inc(1)),
    );
    progress.finish_and_clear();

    let (mut imports, mut unrelated) = (Imports::default(), 0);
    for report in reports?.into_iter().chain([Report { failures: unreadable, ..Report::default() }]) {
        report.warnings.iter().for_each(tell);
        let statuses = report.failures.iter().map(|failure| app.report(&failure));
        imports.status = statuses.fold(imports.status, Status::max);
        imports.sessions.extend(report.sessions);
        unrelated += u64::from(report.is_unrelated);
    }
    if unrelated > 0 {
        tell(format_args!("note: passed over {} with no transcript", count(unrelated, "JSON file")));
    }
    if imports.sessions.is_empty() && imports.status == Status::Fine {
        return Err(Failure::input("there is no session in what was named"));
    }
    Ok(imports)
}

struct Importer<'a> {
    open: &'a dyn Fn() -> Outcome<Engine>,
    /// Opened for the first good file, so that a bad one creates no journal.
    engine: Option<Engine>,
}

impl Importer<'_> {
    fn take(&mut self, source: &Source, place: &Place<'_>) -> Outcome<Report> {
        let (mut report, path) = (Report::default(), &source.path);
        match source.read() {
            Err(failure) => report.failures.push(failure),
            Ok(Content::Unrelated) => report.is_unrelated = true,
            Ok(Content::Bundles(bundles)) => {
                place.await_turn();
                for bundle in bundles {
                    report.note(path, self.engine()?.import_bundle(&bundle))?;
                }
            }
            Ok(Content::Transcript(transcript)) => self.govern(transcript, path, place, &mut report)?,
        }
        Ok(report)
    }

    fn govern(
        &mut self,
        transcript: Transcript,
        path: &Path,
        place: &Place<'_>,
        report: &mut Report,
    ) -> Outcome<()> {
        report.warn(path, &transcript.warnings);
        for recording in transcript.sessions {
            let (id, start) = (recording.id, (recording.started, recording.start));
            let steps: Vec<_> = recording.steps.into_iter().map(|step| (step.at, step.input)).collect();
            let engine = self.engine()?;
            let mut import =
                |id, steps| engine.import_in_turn(id, start.clone(), steps, || place.await_turn());
            let outcome = import(&id, &steps);
            // The governor may have been installed in the middle of a session.
            let live_since = outcome.as_ref().ok().and_then(|imported| imported.live_since);
            let earlier =
                live_since.map_or(0, |since| steps.iter().take_while(|(at, _)| *at < since).count());
            let earlier_id = format!("{id}~earlier").into();
            if steps[..earlier].iter().any(|(_, input)| matches!(input, Input::Request(_))) {
                report.note(path, import(&earlier_id, &steps[..earlier]))?;
            }
            if let Ok(Imported { session, outcome: ImportOutcome::New, .. }) = &outcome
                && *session != id
            {
                report.warn(path, &[format!("it no longer matches session {id}, so it becomes {session}")]);
            }
            report.note(path, outcome)?;
        }
        Ok(())
    }

    fn engine(&mut self) -> Outcome<&mut Engine> {
        let engine = self.engine.take().map_or_else(self.open, Ok)?;
        Ok(self.engine.insert(engine))
    }
}

/// What came of one file.
#[derive(Default)]
struct Report {
    sessions: Vec<(PathBuf, Imported)>,
    warnings: Vec<String>,
    failures: Vec<Failure>,
    is_unrelated: bool,
}

impl Report {
    /// Fails if the fault is the journal's, and not the file's.
    fn note(&mut self, path: &Path, outcome: Result<Imported, Error>) -> Outcome<()> {
        match outcome {
            Ok(imported) => {
                self.warn(path, &imported.refusals);
                self.sessions.push((path.to_owned(), imported));
            }
            Err(Error::Journal(JournalError::Damaged(damage))) => {
                self.failures
                    .push(Failure::Other(Status::CheckFailed, format!("{}: {damage}", path.display())));
            }
            Err(
                error @ (Error::Journal(JournalError::TooLarge(_))
                | Error::BadInput(_)
                | Error::Unreadable { .. }),
            ) => {
                self.failures.push(Failure::in_file(path, error));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn warn(&mut self, path: &Path, warnings: &[impl Display]) {
        let total = (warnings.len() > 1).then(|| format!("{} skipped in all", warnings.len()));
        let lines = warnings.iter().take(WARNINGS_SHOWN).map(ToString::to_string).chain(total);
        self.warnings.extend(lines.map(|line| format!("warning: {}: {line}", path.display())));
    }
}
