//! Following the journal's file: it may not open at first, or be deleted or moved while this process has it open.
//!
//! After a deletion, SQLite would go on writing to the old file, where no other process finds the texts behind the refs.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use governor_core::text::TextCache;
use governor_store::{Access, Journal};

use super::transaction::WriteQueue;
use crate::{Engine, Error};

/// The file that an engine has opened.
pub(crate) struct JournalFile {
    pub path: PathBuf,
    access: Access,
    /// The device and the inode; `None` if the file could not be opened.
    identity: Option<(u64, u64)>,
}

fn identity_of(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

impl JournalFile {
    pub(crate) fn at(path: &Path, access: Access) -> Self {
        Self {
            path: std::path::absolute(path).unwrap_or(path.to_owned()),
            access,
            identity: identity_of(path),
        }
    }

    fn is_open(&self) -> bool {
        self.identity.is_some() && self.identity == identity_of(&self.path)
    }

    /// Opens the journal that is at this path now, or makes a new one there.
    fn reopen(&self, queue: &WriteQueue) -> Result<(Journal, Self), Error> {
        // The threads take turns, so that they need not poll for the lock while the first makes the journal.
        let _turn = (!self.is_open()).then(|| queue.lock());
        Ok((Journal::open(&self.path, self.access)?, Self::at(&self.path, self.access)))
    }
}

impl Engine {
    /// An engine for a journal that cannot be opened now, as on a full disk. It tries again with each input.
    pub fn unopened(path: &Path, access: Access) -> Result<Self, Error> {
        let file = JournalFile { identity: None, ..JournalFile::at(path, access) };
        Ok(Self::over_file((Journal::in_memory()?, file)))
    }

    /// If the journal has not been opened yet, an engine that only reads it. That needs no room on the disk.
    pub fn reader_if_unopened(&self) -> Option<Result<Self, Error>> {
        let file = self.file.as_ref().filter(|file| file.identity.is_none())?;
        Some(Self::open(&file.path, Access::ReadOnly))
    }

    /// Another connection to the same journal.
    pub(super) fn reconnect(&self) -> Result<Self, Error> {
        let Some(file) = &self.file else { return Self::in_memory() };
        file.reopen(&self.write_queue)
            .map(Self::over_file)
            .or_else(|_| Self::unopened(&file.path, file.access))
    }

    /// Whether this process handles only one input.
    pub(super) fn is_brief(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.access == Access::Brief)
    }

    /// Changes over to the journal that is at the path now, if that is another one.
    pub(crate) fn follow_journal_file(&mut self) -> Result<(), Error> {
        let Some(file) = self.file.as_ref().filter(|file| !file.is_open()) else {
            return Ok(());
        };
        // If the file was only moved, this puts its latest events into it.
        _ = self.journal.merge_log();
        let (journal, file) = file.reopen(&self.write_queue)?;
        self.records.journal = journal;
        self.file = Some(file);
        self.cache = TextCache::default();
        self.open.clear();
        Ok(())
    }
}
