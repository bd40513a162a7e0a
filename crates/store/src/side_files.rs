//! The two files that SQLite keeps beside a journal: the write-ahead log and its index.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::open::wait_for_lock;

/// The folder is locked only while two files are removed. Whoever holds it for longer is another program.
const FOLDER_PATIENCE: Duration = Duration::from_millis(500);

/// The file whose name is that of the journal with this suffix.
pub fn beside(journal: &Path, suffix: &str) -> PathBuf {
    let mut name = journal.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Removes the side files of a deleted journal. A process may still use them, so a new journal must not share them.
///
/// Hold the returned lock until the new file exists, so that no other process removes the side files of that one.
/// Without the lock, nothing is removed.
pub(crate) fn remove_stale(journal: &Path) -> Option<File> {
    let side_files = ["-wal", "-shm"].map(|suffix| beside(journal, suffix));
    if journal.exists() || !side_files.iter().any(|file| file.exists()) {
        return None;
    }
    let lock = lock_folder(journal.parent()?)?;
    // Another process may have got here first.
    if !journal.exists() {
        for file in side_files {
            _ = fs::remove_file(file);
        }
    }
    Some(lock)
}

fn lock_folder(folder: &Path) -> Option<File> {
    let folder = File::open(folder).ok()?;
    let mut waits = 0;
    loop {
        match folder.try_lock() {
            Ok(()) => return Some(folder),
            Err(TryLockError::WouldBlock) if wait_for_lock(waits, FOLDER_PATIENCE) => waits += 1,
            Err(_) => return None,
        }
    }
}
