//! Opening, creating and migrating the file.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rusqlite::{Connection, OpenFlags};

use crate::side_files::{Creation, beside, follow_links};
use crate::{Error, Journal};

/// `govr`.
const APPLICATION_ID: u32 = 0x676f_7672;

/// A journal's format is the number of these that it has had. None is ever edited.
const MIGRATIONS: [&str; 4] = [
    include_str!("../migrations/0001_journal.sql"),
    include_str!("../migrations/0002_rollups.sql"),
    include_str!("../migrations/0003_counted.sql"),
    include_str!("../migrations/0004_blocked_texts.sql"),
];
const FORMAT: u32 = MIGRATIONS.len() as u32;

/// Imports and erasures write all over the index of texts, so they get a large page cache. Readers keep the small default.
const PAGE_CACHE_KIB: i32 = 16 << 10;

/// An import changes the same pages of that index again and again. With a longer log, each is merged less often.
const LOG_PAGES: i32 = 16_000;

/// SQLite's own waits grow to 100 ms, in which busier processes take the lock again and again.
const LOCK_POLL: Duration = Duration::from_millis(1);
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
const BRIEF_PATIENCE: Duration = Duration::from_millis(1_200);

/// Another writer seldom holds the lock for longer than this.
const MOMENT: Duration = Duration::from_millis(30);

thread_local! {
    /// This thread waits only a moment for the lock. SQLite's callback for waiting can take no argument.
    pub(crate) static IS_IN_A_HURRY: Cell<bool> = const { Cell::new(false) };
}

/// How a process means to use the journal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Create it if need be, and wait up to 30 seconds for the lock.
    Create,
    /// Likewise, but it must exist.
    Existing,
    /// For one short process per input: create it if need be, and give up on the lock within two seconds.
    Brief,
    /// Only read it. It must exist, is not migrated, and may lie in a folder that cannot be written.
    ReadOnly,
}

impl Journal {
    /// Opens the journal at `path`. A foreign file, or one of a newer format, is refused untouched.
    pub fn open(path: &Path, access: Access) -> Result<Self, Error> {
        Self::open_with_progress(path, access, || ())
    }

    /// Likewise. If the journal has to be upgraded, `progress` is called first, and its answer is dropped afterwards.
    pub fn open_with_progress<P>(
        path: &Path,
        access: Access,
        progress: impl FnOnce() -> P,
    ) -> Result<Self, Error> {
        // SQLite gives some relative names a meaning, such as `:memory:`.
        let path = std::path::absolute(path)?;
        if !path.try_exists()? {
            match path.parent() {
                Some(folder) if matches!(access, Access::Create | Access::Brief) => {
                    fs::create_dir_all(folder)?
                }
                _ => return Err(Error::Missing),
            }
        }
        let path = follow_links(path);
        if access == Access::ReadOnly {
            return Self::open_read_only(&path);
        }
        let (patience, wait): (_, fn(i32) -> bool) = match access {
            Access::Brief => (BRIEF_PATIENCE, |waits| wait_for_lock(waits, BRIEF_PATIENCE)),
            _ => (PATIENCE, |waits| wait_for_lock(waits, PATIENCE)),
        };
        let creation = Creation::begin_if_new(&path, patience)?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let mut db = Connection::open_with_flags(&path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        db.busy_handler(Some(wait))?;

        let mut journal = Self { db, merges_on_close: false };
        let format = journal.format()?;
        if format == 0 {
            make_private(&path)?;
            journal.enable_log(patience)?;
        }
        // SQLite then leaves no copy of a row behind when it moves or deletes it, which `forget` relies on.
        journal.db.pragma_update(None, "secure_delete", true)?;
        journal.db.pragma_update(None, "synchronous", "NORMAL")?;
        if access != Access::Brief {
            journal.db.pragma_update(None, "cache_size", -PAGE_CACHE_KIB)?;
        }
        if access == Access::Create {
            journal.db.pragma_update(None, "wal_autocheckpoint", LOG_PAGES)?;
        }
        if format < FORMAT {
            let _progress = (format > 0).then(progress);
            journal.migrate()?;
        }
        if let Some(creation) = creation {
            creation.finish();
        }
        journal.merges_on_close = true;
        Ok(journal)
    }

    fn open_read_only(path: &Path) -> Result<Self, Error> {
        let connect = |name: &Path, flags: OpenFlags| {
            let mut db = Connection::open_with_flags(name, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
            db.busy_handler(Some(|waits| wait_for_lock(waits, PATIENCE)))?;
            if flags.contains(OpenFlags::SQLITE_OPEN_URI) {
                // In this mode SQLite keeps the index of the log in memory, and not in a file beside the journal.
                db.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
            }
            let journal = Self { db, merges_on_close: false };
            journal.format().map(|format| (journal, format))
        };
        // A connection that may write would merge an existing log when it closes. One that may not would leave
        // behind the empty log that it had to create.
        let has_log = beside(path, "-wal").try_exists()?;
        let flags =
            if has_log { OpenFlags::SQLITE_OPEN_READ_ONLY } else { OpenFlags::SQLITE_OPEN_READ_WRITE };
        let by_uri = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        // Where the files beside the journal cannot be made, no other process is writing, so no lock is needed.
        let (journal, format) = match connect(path, flags) {
            Err(Error::Denied | Error::Full) if !has_log => connect(&uri(path, "immutable=1"), by_uri)?,
            Err(Error::Full) => connect(&uri(path, "vfs=unix-none"), by_uri)?,
            opened => opened?,
        };
        // The file stays in its format. Tables in memory stand in for those that later formats added.
        let (journal, format) = if format == 0 { (Self::in_memory()?, FORMAT) } else { (journal, format) };
        journal.db.pragma_update(None, "temp_store", "MEMORY")?;
        for migration in &MIGRATIONS[format as usize..] {
            let in_memory = migration.replace("CREATE TABLE", "CREATE TEMP TABLE");
            journal.db.execute_batch(&in_memory.replace("DROP TABLE ", "DROP TABLE IF EXISTS temp."))?;
        }
        journal.db.pragma_update(None, "query_only", true)?;
        Ok(journal)
    }

    /// A journal that lasts as long as this value.
    pub fn in_memory() -> Result<Self, Error> {
        let journal = Self { db: Connection::open_in_memory()?, merges_on_close: false };
        journal.migrate()?;
        Ok(journal)
    }

    /// Whether the file is in this release's format.
    pub fn has_current_format(&self) -> Result<bool, Error> {
        Ok(self.format()? == FORMAT)
    }

    /// The file's format: 0 if it is empty.
    fn format(&self) -> Result<u32, Error> {
        let _moment = self.freeze()?;
        let pragma = |name| self.db.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
        match (pragma("application_id")?, u32::try_from(pragma("user_version")?)) {
            (id, Ok(found)) if id == i64::from(APPLICATION_ID) && found > FORMAT => {
                Err(Error::Newer { found, known: FORMAT })
            }
            (id, Ok(found @ 1..)) if id == i64::from(APPLICATION_ID) => Ok(found),
            (0, Ok(0)) if pragma("schema_version")? == 0 => Ok(0),
            _ => Err(Error::Foreign),
        }
    }

    /// When two processes switch at once, SQLite fails one of them without calling the busy handler.
    fn enable_log(&self, patience: Duration) -> Result<(), Error> {
        let began = Instant::now();
        loop {
            // A file can shrink in steps only if that was chosen before its first page was written.
            match self
                .db
                .execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
                .map_err(Error::from)
            {
                Err(Error::Locked) if began.elapsed() < patience => thread::sleep(LOCK_POLL),
                outcome => return outcome,
            }
        }
    }

    fn migrate(&self) -> Result<(), Error> {
        let writer = self.write()?;
        // Another process may have got here first.
        for migration in MIGRATIONS.iter().skip(self.format()? as usize) {
            self.db.execute_batch(migration)?;
        }
        self.db.pragma_update(None, "application_id", APPLICATION_ID)?;
        self.db.pragma_update(None, "user_version", FORMAT)?;
        writer.commit()
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // SQLite merges the log by itself only for the last connection, and not if the file has moved.
        if self.merges_on_close {
            _ = self.merge_log();
        }
    }
}

fn uri(path: &Path, parameter: &str) -> PathBuf {
    let escaped: String =
        path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    format!("file:{escaped}?{parameter}").into()
}

pub(crate) fn wait_for_lock(waits: i32, patience: Duration) -> bool {
    let patience = if IS_IN_A_HURRY.get() { MOMENT } else { patience };
    thread_local!(static BEGAN: std::cell::Cell<Instant> = Instant::now().into());
    if waits == 0 {
        BEGAN.set(Instant::now());
    }
    thread::sleep(LOCK_POLL);
    BEGAN.get().elapsed() < patience
}

/// The journal holds all that the agent saw. SQLite gives its side files the same mode.
fn make_private(path: &Path) -> std::io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    Ok(())
}
