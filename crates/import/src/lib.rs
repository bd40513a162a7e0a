//! Reads files and folders of transcripts and bundles into the journal, several at a time.
//!
//! The outcome does not depend on which thread was faster: each file waits for the earlier ones before it writes.

mod cache;
mod files;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::{io, thread};

use governor_core::{PolicyTable, SessionId, Timestamp};
use governor_engine::{Access, Engine, Error, Imported, JournalError, Recording};
use rayon::iter::{ParallelBridge, ParallelIterator};

use self::cache::Cache;
pub use self::cache::counted_files;
pub use self::files::{FileError, read_bundles};
use self::files::{Source, find};
use self::worker::{FileReport, Worker};

/// Each thread holds a session and its texts, so this bounds memory.
const MAX_THREADS: usize = 4;

/// What the files are read for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    /// Every file is read and imported.
    Import,
    /// Files that have not changed since they were imported are skipped.
    #[default]
    Audit,
    /// Unchanged files are skipped too, and sessions that the journal does not know are only counted.
    Count,
    /// Likewise, but a session that was at work at this time or later is imported.
    AuditSince(Timestamp),
}

impl Purpose {
    fn may_count(self) -> bool {
        matches!(self, Self::Count | Self::AuditSince(_))
    }

    /// Whether a session must be imported, although others may only be counted.
    fn needs(self, recording: &Recording) -> bool {
        matches!(self, Self::AuditSince(since) if recording.steps.iter().any(|(at, _)| *at >= since))
    }
}

/// What an import is asked to do.
#[derive(Debug, Default)]
pub struct Import {
    /// What the files are read for.
    pub purpose: Purpose,
    /// The policies under which the rules propose.
    pub policies: PolicyTable,
    /// The key of the policy to use.
    pub phase: Option<String>,
    /// Sessions that were dropped or forgotten are imported again.
    pub restore: bool,
    /// The paths are the hosts' own folders, in which a file that is no transcript is no mistake of the user's.
    pub in_usual_folders: bool,
}

/// What came of an import. A bad file does not stop the others.
#[derive(Debug, Default)]
pub struct Imports {
    /// What became of the sessions of each file that was read.
    pub outcomes: Vec<(PathBuf, Imported)>,
    /// The sessions of all files that are in the journal.
    pub sessions: Vec<SessionId>,
    /// What the user has not been told yet about each file.
    pub warnings: Vec<(PathBuf, String)>,
    /// The files that could not be read.
    pub failures: Vec<FileError>,
    /// How many JSON files in the folders hold no transcript.
    pub unrelated: u64,
    /// How many files in the folders are of other kinds.
    pub passed_over: u64,
    /// A session was left out, because the user had it forgotten.
    pub has_forgotten: bool,
    /// The failure of the journal that ended the import early.
    pub journal_failure: Option<Error>,
}

impl Import {
    /// Imports files and folders into the `journal`. `progress` is told the number of files each time that one is done.
    pub fn run(
        &self,
        journal: PathBuf,
        paths: &[PathBuf],
        progress: impl Fn(usize) + Sync,
    ) -> Result<Imports, Error> {
        let mut imports = Imports::default();
        let cache = Cache::load(&journal)?;
        let sources = find(paths, self.in_usual_folders, &mut imports);
        let worker = || Worker { import: self, journal: &journal, cache: &cache, engine: None };
        let mut rows = Vec::new();
        let mut counted = Vec::new();
        for (source, report) in sources.iter().zip(read_in_order(&sources, worker, progress)?) {
            let new = report.record.warnings.iter().filter(|warning| !report.told.contains(warning));
            imports.warnings.extend(new.map(|warning| (source.path.clone(), warning.clone())));
            imports
                .outcomes
                .extend(report.outcomes.into_iter().map(|outcome| (source.path.clone(), outcome)));
            imports.failures.extend(report.failures);
            imports.sessions.extend(report.record.sessions);
            imports.unrelated += u64::from(report.record.is_unrelated);
            imports.has_forgotten |= report.has_forgotten;
            imports.journal_failure = imports.journal_failure.or(report.journal_failure);
            rows.extend(report.row);
            counted.extend(report.counted);
        }
        let has_sessions = !imports.sessions.is_empty() || imports.has_forgotten;
        if imports.journal_failure.is_none() && has_sessions && !rows.is_empty() {
            let engine = Engine::open(&journal, Access::Create);
            imports.journal_failure =
                engine.and_then(|mut engine| cache::save(&mut engine, counted, &rows)).err();
        }
        Ok(imports)
    }
}

/// Reads the files on several threads. A failure of the journal ends it, unless the disk is only full, because a report
/// can still be made of the unchanged files.
fn read_in_order<'a>(
    sources: &[Source],
    worker: impl Fn() -> Worker<'a> + Sync,
    progress: impl Fn(usize) + Sync,
) -> Result<Vec<FileReport>, JournalError> {
    let reports: Vec<OnceLock<FileReport>> = sources.iter().map(|_| OnceLock::new()).collect();
    let all_done_before = AtomicUsize::new(0);
    let has_failed = AtomicBool::new(false);
    let read = |worker: &mut Worker<'a>, (index, source)| {
        let await_turn = || {
            reports[all_done_before.load(Relaxed)..index].iter().for_each(|earlier| _ = earlier.wait());
            all_done_before.store(index, Relaxed);
        };
        let report = catch_unwind(AssertUnwindSafe(|| worker.read(source, &await_turn)));
        // Even after a panic the file counts as done, so that no other thread waits for it for ever.
        let report = report.unwrap_or_else(|panic| {
            _ = reports[index].set(FileReport::default());
            resume_unwind(panic)
        });
        let goes_on = matches!(report.journal_failure, None | Some(Error::Journal(JournalError::Full)));
        has_failed.fetch_or(!goes_on, Relaxed);
        _ = reports[index].set(report);
        progress(sources.len());
    };
    // One more than the cores, since a thread may be waiting for its turn.
    let threads = (thread::available_parallelism().map_or(1, usize::from) + 1).min(MAX_THREADS);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(io::Error::other)?;
    let waiting = sources.iter().enumerate().take_while(|_| !has_failed.load(Relaxed));
    pool.install(|| waiting.par_bridge().for_each_init(&worker, read));
    Ok(reports.into_iter().map_while(OnceLock::into_inner).collect())
}
