//! What the journal remembers of each transcript file, so that an audit reads only those that have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use governor_core::SessionId;
use governor_core::text::Digest;
use governor_engine::{Access, CountedSession, Error, JournalError, SourceRow};
use serde::{Deserialize, Serialize};

use crate::app::App;
use crate::failure::{Failure, Outcome};

/// Raise this when a reader gives other inputs for the same file, so that every file is read again.
const READERS_VERSION: u32 = 2;

/// A file's time is only as fine as the kernel's clock tick. A file this new could change again unnoticed.
const SETTLES_AFTER: Duration = Duration::from_millis(20);

/// What came of reading one file.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SourceRecord {
    stamp: String,
    /// Its sessions in the journal.
    pub sessions: Vec<SessionId>,
    /// The sessions that format 2 counted here, and not in the journal's own tables.
    #[serde(skip_serializing)]
    pub counted: Vec<CountedSession>,
    /// Where to import the file from, if its requests were only counted.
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

    /// The row that remembers `record`. Unless the file `is_done` with, it is read again the next time.
    pub(crate) fn row(&self, mut record: SourceRecord, is_pending: bool, is_done: bool) -> SourceRow {
        record.stamp = if self.is_settled && is_done { self.stamp.clone() } else { String::new() };
        record.path = is_pending.then(|| self.path.clone());
        SourceRow { key: self.key(), is_pending, json: serde_json::to_string(&record).ok() }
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
    /// For each session, whether it was only counted.
    sessions: BTreeMap<SessionId, bool>,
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
            sessions: engine
                .sessions()?
                .into_iter()
                .map(|session| (session.id.clone(), session.is_only_counted()))
                .collect(),
            dropped: engine.dropped_sessions()?,
        })
    }

    /// The record of a file, and whether neither the file nor its sessions' place in the journal has changed since.
    pub(crate) fn record_of(&self, file: &FileState) -> Option<(SourceRecord, bool)> {
        let record: SourceRecord = serde_json::from_str(self.records.get(&file.key())?).ok()?;
        let is_current =
            record.stamp == file.stamp && record.sessions.iter().all(|id| self.sessions.contains_key(id));
        Some((record, is_current))
    }

    /// Whether the journal has the events of this session, or had them.
    pub(crate) fn knows(&self, session: &SessionId) -> bool {
        self.sessions.get(session) == Some(&false) || self.is_dropped(session)
    }

    /// Whether this session was dropped, and has not come back since.
    pub(crate) fn stays_dropped(&self, session: &SessionId) -> bool {
        self.is_dropped(session) && !self.sessions.contains_key(session)
    }

    pub(crate) fn is_dropped(&self, session: &SessionId) -> bool {
        self.dropped.contains(session)
    }
}
