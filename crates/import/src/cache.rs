//! What the journal remembers of each transcript file, so that an audit reads only those that have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use governor_core::SessionId;
use governor_core::text::Digest;
use governor_engine::{Access, CountedSession, Engine, Error, JournalError};
use governor_store::Hash;
use serde::{Deserialize, Serialize};

/// Raise this when a reader gives other inputs for the same file, so that every file is read again.
const READERS_VERSION: u32 = 4;

/// A file's time is only as fine as the kernel's clock tick. A file this new could change again unnoticed.
const SETTLES_AFTER: Duration = Duration::from_millis(20);

/// What came of reading one file.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FileRecord {
    stamp: String,
    /// Its sessions in the journal.
    pub sessions: Vec<SessionId>,
    /// Where to import the file from, if its requests were only counted.
    pub path: Option<PathBuf>,
    pub warnings: Vec<String>,
    pub is_unrelated: bool,
}

/// A file's record under the hash of its path. `None` removes the record.
pub(crate) type Row = (Hash, Option<FileRecord>);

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
    pub(crate) fn row(&self, mut record: FileRecord, is_pending: bool, is_done: bool) -> Row {
        record.stamp = if self.is_settled && is_done { self.stamp.clone() } else { String::new() };
        record.path = is_pending.then(|| self.path.clone());
        (self.key(), Some(record))
    }

    fn key(&self) -> Hash {
        Digest::of(self.path.as_os_str().as_encoded_bytes()).0
    }
}

/// A replaced file can keep its size and its time of modification, so the stamp also has the inode and the time of change.
fn stamp_of(file: &Metadata) -> String {
    format!(
        "{:?}",
        (file.len(), file.mtime(), file.mtime_nsec(), file.ino(), file.ctime(), file.ctime_nsec())
    )
}

/// The journal's records, and the ids of its sessions.
#[derive(Default)]
pub(crate) struct Cache {
    records: BTreeMap<Hash, String>,
    /// For each session, whether it was only counted.
    sessions: BTreeMap<SessionId, bool>,
    pub dropped: BTreeSet<SessionId>,
}

impl Cache {
    pub(crate) fn load(journal: &Path) -> Result<Self, Error> {
        let engine = match Engine::open(journal, Access::ReadOnly) {
            Err(Error::Journal(JournalError::Missing)) => return Ok(Self::default()),
            engine => engine?,
        };
        Ok(Self {
            records: engine.journal().sources(false)?.into_iter().collect(),
            sessions: engine
                .sessions()?
                .into_iter()
                .map(|session| (session.id.clone(), session.is_only_counted()))
                .collect(),
            dropped: engine.dropped_sessions()?,
        })
    }

    /// The record of a file, and whether neither the file nor its sessions' place in the journal has changed since.
    pub(crate) fn record_of(&self, file: &FileState) -> Option<(FileRecord, bool)> {
        let record: FileRecord = serde_json::from_str(self.records.get(&file.key())?).ok()?;
        let is_current =
            record.stamp == file.stamp && record.sessions.iter().all(|id| self.sessions.contains_key(id));
        Some((record, is_current))
    }

    /// Whether the journal has the events of this session, or had them.
    pub(crate) fn knows(&self, session: &SessionId) -> bool {
        self.sessions.get(session) == Some(&false) || self.dropped.contains(session)
    }

    /// Whether this session was dropped, and has not come back since.
    pub(crate) fn stays_dropped(&self, session: &SessionId) -> bool {
        self.dropped.contains(session) && !self.sessions.contains_key(session)
    }
}

/// Stores the sessions that were only counted, and then the records of their files.
pub(crate) fn save(engine: &mut Engine, counted: Vec<CountedSession>, rows: &[Row]) -> Result<(), Error> {
    engine.maintenance().count(counted)?;
    let writer = engine.journal().write()?;
    for (key, record) in rows {
        match record
            .as_ref()
            .and_then(|record| Some((record.path.is_some(), serde_json::to_string(record).ok()?)))
        {
            Some((is_pending, json)) => writer.put_source(key, is_pending, &json)?,
            None => writer.remove_source(key)?,
        }
    }
    Ok(writer.commit()?)
}

/// The files that were only counted and can still be imported, each with its sessions. One that is gone stays counted.
pub fn counted_files(journal: &Path) -> Result<Vec<(PathBuf, Vec<SessionId>)>, Error> {
    let mut files = Vec::new();
    let mut gone = Vec::new();
    for (key, json) in Engine::open(journal, Access::ReadOnly)?.journal().sources(true)? {
        let record: FileRecord = serde_json::from_str(&json).unwrap_or_default();
        match record.path.filter(|path| path.is_file()) {
            Some(path) => files.push((path, record.sessions)),
            None => gone.push((key, None)),
        }
    }
    if !gone.is_empty() {
        save(&mut Engine::open(journal, Access::Existing)?, Vec::new(), &gone)?;
    }
    Ok(files)
}
