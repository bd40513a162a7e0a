//! What the journal remembers of each transcript file, so that an audit reads only those that have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use governor_audit::SessionBill;
use governor_core::SessionId;
use governor_core::text::Digest;
use governor_engine::{Access, Error, JournalError, SourceRow};
use serde::{Deserialize, Serialize};

use crate::app::App;
use crate::failure::{Failure, Outcome};

/// Raise this when a reader gives other inputs for the same file, so that every file is read again.
const READERS_VERSION: u32 = 1;

/// A file's time is only as fine as the kernel's clock tick. A file this new could change again unnoticed.
const SETTLES_AFTER: Duration = Duration::from_millis(20);

/// What came of reading one file.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SourceRecord {
    stamp: String,
    /// Its sessions in the journal.
    pub sessions: Vec<SessionId>,
    /// Its sessions that were only counted, because the question needed no more.
    pub counted: Vec<SessionBill>,
    /// If there are any of those, where to import them from.
    pub path: Option<PathBuf>,
    pub warnings: Vec<String>,
    pub is_unrelated: bool,
}

/// A file as it is now.
pub(crate) struct FileState {
    path: PathBuf,
    stamp: String,
    is_settled: bool,
}

impl FileState {
    /// `None` for what is no ordinary file, such as a pipe.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok().filter(Metadata::is_file)?;
        // A database's latest changes are in its log.
        let is_database = path.extension().is_some_and(|extension| extension == "db");
        let log = is_database.then(|| fs::metadata(path.with_extension("db-wal")).ok()).flatten();
        let log = log.filter(|log| log.len() > 0).as_ref().map(stamp_of).unwrap_or_default();
        let is_settled = file.modified().ok()?.elapsed().is_ok_and(|age| age > SETTLES_AFTER);
        let stamp = format!("{} {READERS_VERSION} {} {log}", env!("CARGO_PKG_VERSION"), stamp_of(&file));
        Some(Self { path: std::path::absolute(path).ok()?, stamp, is_settled })
    }

    /// Whether its path can be stored, so that the file can be imported later.
    pub(crate) fn can_wait(&self) -> bool {
        self.path.to_str().is_some()
    }

    /// The row that remembers `record`. The path itself is stored only while the file waits to be imported.
    pub(crate) fn row(&self, mut record: SourceRecord) -> SourceRow {
        let is_pending = !record.counted.is_empty();
        record.stamp = if self.is_settled { self.stamp.clone() } else { String::new() };
        record.path = is_pending.then(|| self.path.clone());
        SourceRow { key: self.key(), is_pending, json: serde_json::to_string(&record).ok() }
    }

    /// The row that removes whatever was remembered of the file.
    pub(crate) fn removal(&self) -> SourceRow {
        SourceRow { key: self.key(), is_pending: false, json: None }
    }

    fn key(&self) -> Digest {
        Digest::of(self.path.as_os_str().as_encoded_bytes())
    }
}

fn stamp_of(file: &Metadata) -> String {
    let modified = file.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    let stamp = format!("{} {}", file.len(), modified.unwrap_or_default().as_nanos());
    // A replaced file can keep its size and mtime, so the stamp also has the inode and the ctime.
    #[cfg(unix)]
    let stamp = {
        use std::os::unix::fs::MetadataExt;
        format!("{stamp} {} {}.{}", file.ino(), file.ctime(), file.ctime_nsec())
    };
    stamp
}

/// The journal's records, and the ids of its sessions.
#[derive(Default)]
pub(crate) struct SourceCache {
    records: BTreeMap<Digest, String>,
    sessions: BTreeSet<SessionId>,
    dropped: BTreeSet<SessionId>,
}

impl SourceCache {
    pub(crate) fn load(app: &App) -> Outcome<Self> {
        let engine = match app.open(Access::ReadOnly) {
            Err(Failure::Engine(Error::Journal(JournalError::Missing))) => return Ok(Self::default()),
            engine => engine?,
        };
        Ok(Self {
            records: engine.source_records(false)?.into_iter().collect(),
            sessions: engine.sessions()?.into_iter().map(|session| session.id).collect(),
            dropped: engine.dropped_sessions()?,
        })
    }

    /// The record of a file, if neither the file nor its sessions' place in the journal has changed since.
    pub(crate) fn record_of(&self, file: &FileState) -> Option<SourceRecord> {
        let record: SourceRecord = serde_json::from_str(self.records.get(&file.key())?).ok()?;
        let is_current = record.stamp == file.stamp
            && record.sessions.iter().all(|id| self.sessions.contains(id))
            && !record.counted.iter().any(|session| self.knows(&session.id));
        is_current.then_some(record)
    }

    /// Whether the journal has this session, or had it.
    pub(crate) fn knows(&self, session: &SessionId) -> bool {
        self.sessions.contains(session) || self.is_dropped(session)
    }

    /// Whether this session was dropped, and has not come back since.
    pub(crate) fn stays_dropped(&self, session: &SessionId) -> bool {
        self.is_dropped(session) && !self.sessions.contains(session)
    }

    pub(crate) fn is_dropped(&self, session: &SessionId) -> bool {
        self.dropped.contains(session)
    }
}
