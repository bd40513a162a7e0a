//! The two files that SQLite keeps beside a journal: the write-ahead log and its index.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Error;
use crate::open::wait_for_lock;

/// The file whose name is that of the journal with this suffix.
pub fn beside(journal: &Path, suffix: &str) -> PathBuf {
    let mut name = journal.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// SQLite keeps the side files beside the target of a link, also if the target does not exist yet.
///
/// The links must not form a loop.
pub(crate) fn follow_links(mut path: PathBuf) -> PathBuf {
    while let Ok(target) = fs::read_link(&path) {
        path.set_file_name(target);
    }
    path
}

/// The lock that one process holds while it creates a journal, so that no other removes the new side files.
pub(crate) struct Creation {
    lock_path: PathBuf,
    _lock: File,
}

impl Creation {
    /// If the journal is missing or empty, takes the lock and removes the side files of an earlier journal.
    /// A process may still use those, so the new journal must not share them.
    pub(crate) fn begin_if_new(journal: &Path, patience: Duration) -> Result<Option<Self>, Error> {
        if !is_new(journal) {
            return Ok(None);
        }
        let lock_path = beside(journal, "-create.lock");
        let creation = Self { _lock: lock(&lock_path, patience)?, lock_path };
        // Another process may have got here first.
        if is_new(journal) {
            for suffix in ["-wal", "-shm"] {
                _ = fs::remove_file(beside(journal, suffix));
            }
        }
        Ok(Some(creation))
    }

    /// Once the journal has content, no process removes its side files, so the lock's file can go.
    pub(crate) fn finish(self) {
        _ = fs::remove_file(&self.lock_path);
    }
}

fn is_new(journal: &Path) -> bool {
    match fs::metadata(journal) {
        Ok(file) => file.is_file() && file.len() == 0,
        Err(error) => error.kind() == ErrorKind::NotFound,
    }
}

fn lock(path: &Path, patience: Duration) -> Result<File, Error> {
    let file = File::create(path).map_err(|error| match Error::from(error) {
        Error::Full => Error::Full,
        _ => Error::Denied,
    })?;
    let mut waits = 0;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if wait_for_lock(waits, patience) => waits += 1,
            Err(TryLockError::WouldBlock) => return Err(Error::Locked),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
}
