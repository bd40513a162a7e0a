//! Importing files and folders, several at a time.

mod file_report;
mod options;
mod worker;

use std::path::PathBuf;

use governor_core::SessionId;
use governor_engine::{Access, Imported};
use indicatif::{ProgressBar, ProgressStyle};

use self::file_report::FileReport;
pub(crate) use self::options::{Import, Purpose};
use self::worker::Worker;
use crate::app::App;
use crate::escape::tell;
use crate::failure::{Failure, Outcome, Status};
use crate::format::count;
use crate::source_cache::SourceCache;
use crate::{parallel, sources};

/// The sessions of the files that could be read, and whether all could.
#[derive(Default)]
pub(crate) struct Imports {
    /// What became of the sessions of each file that was read.
    pub outcomes: Vec<(PathBuf, Imported)>,
    /// The sessions of all files that are in the journal.
    pub sessions: Vec<SessionId>,
    pub status: Status,
}

impl Import {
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
            |report| report.fatal.as_ref().is_some_and(|failure| !self.goes_on_after(failure)),
        );
        progress.finish_and_clear();

        let (mut imports, mut rows, mut unrelated, mut fatal) = (Imports::default(), Vec::new(), 0, None);
        let was_forgotten = reports.iter().any(|report| report.has_forgotten);
        let mut counted = Vec::new();
        for mut report in reports {
            counted.append(&mut report.counted);
            let FileReport {
                path,
                record,
                row,
                told,
                earlier_sessions,
                outcomes,
                failures,
                fatal: failure,
                ..
            } = report;
            for warning in record.warnings.iter().filter(|warning| !told.contains(warning)) {
                tell(format_args!("warning: {}: {warning}", path.display()));
            }
            imports.status =
                failures.iter().map(|failure| app.report(failure)).fold(imports.status, Status::max);
            imports.outcomes.extend(outcomes.into_iter().map(|outcome| (path.to_owned(), outcome)));
            imports.sessions.extend(record.sessions);
            imports.sessions.extend(earlier_sessions.into_iter().filter(|_| failure.is_some()));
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
        let has_sessions = !imports.sessions.is_empty();
        let save = || {
            if (has_sessions || was_forgotten) && !rows.is_empty() {
                let engine = app.open(Access::Create)?;
                engine.count(counted)?;
                engine.save_sources(&rows)?;
            }
            Ok(())
        };
        match fatal.map_or_else(save, Err) {
            Err(failure) if self.goes_on_after(&failure) && has_sessions => {
                imports.status = imports.status.max(app.report(&failure));
                tell("warning: the report has only what the journal held already");
            }
            outcome => outcome?,
        }
        if !has_sessions && !was_forgotten && imports.status == Status::Fine && !self.in_usual_folders {
            return Err(Failure::input("there is no session in what was named"));
        }
        Ok(imports)
    }

    /// On a full disk, a report can still be made of what the journal holds.
    fn goes_on_after(&self, failure: &Failure) -> bool {
        self.purpose != Purpose::Import && failure.is_full_disk()
    }
}
