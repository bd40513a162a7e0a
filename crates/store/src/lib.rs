//! The SQLite journal: a hash chain of events per session, compressed texts by hash, and caches.
//!
//! This crate does not know what an event means. It relies on three conventions only: a payload names a text as
//! `"sha256":"<hex>"`, an event of the kind `forgotten` gives up the texts of all events before it, and one of
//! the kind `erased` gives up those whose hashes it lists.
//!
//! Programs use it through `governor-engine`. Only the types that the engine passes on are public API.

mod blocked;
mod chain;
mod counted;
mod error;
mod events;
mod exports;
mod filter;
mod forget;
mod holdings;
mod index;
mod listing;
mod open;
mod pace;
mod rollups;
mod scan;
mod side_files;
mod snapshots;
mod spending;
mod sweep;
mod texts;
mod verify;

use std::cell::RefCell;

use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Transaction, TransactionBehavior};

pub use blocked::BlockedPhrases;
pub use chain::{Event, Hash, Head, Row};
pub use error::{Damage, Error};
pub use events::SessionRow;
pub use filter::Probe;
pub use forget::{ERASED, FORGOTTEN, HeldTexts, texts_erased_by};
pub use holdings::{Strays, TextKey};
pub use index::Share;
pub use open::Access;
pub use pace::Pace;
pub use scan::InputRow;
pub use side_files::beside;
pub use sweep::Watermark;
pub use texts::{Packed, texts_named_in};
pub use verify::Verifier;

/// The largest text that is stored or unpacked.
pub const MAX_TEXT_BYTES: usize = 64 << 20;

/// A connection to one journal file. Any number of processes may hold one.
pub struct Journal {
    db: Connection,
    /// Whether it writes to a file that is known to be a journal.
    merges_on_close: bool,
}

/// The journal's write lock. What is written through it lands whole on [`Writer::commit`], or not at all.
pub struct Writer<'a> {
    transaction: Transaction<'a>,
    additions: RefCell<holdings::Additions>,
}

impl Journal {
    /// Waits for the write lock. Reads of the journal see no other process's changes while it is held.
    pub fn write(&self) -> Result<Writer<'_>, Error> {
        // A deferred transaction that reads first fails at once if another process has written meanwhile.
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        Ok(Writer { transaction, additions: RefCell::default() })
    }

    /// Likewise, but it waits only as long as another writer usually holds the lock.
    pub fn write_soon(&self) -> Result<Writer<'_>, Error> {
        open::IS_IN_A_HURRY.set(true);
        let writer = self.write();
        open::IS_IN_A_HURRY.set(false);
        writer
    }

    /// Moves what it can from the write-ahead log into the journal's own file.
    pub fn merge_log(&self) -> Result<(), Error> {
        Ok(self.db.query_one("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?)
    }

    /// Makes every read see the journal as at one moment, until the guard is dropped.
    pub fn freeze(&self) -> Result<impl Sized + '_, Error> {
        Ok(self.db.is_autocommit().then(|| self.db.unchecked_transaction()).transpose()?)
    }

    /// The first column of a query's first row, if it has a row.
    fn select_one<T: FromSql>(&self, sql: &str, values: impl Params) -> Result<Option<T>, Error> {
        Ok(self.db.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional()?)
    }

    /// The first column of each of a query's rows.
    fn select_all<T: FromSql>(&self, sql: &str, values: impl Params) -> Result<Vec<T>, Error> {
        Ok(self.db.prepare_cached(sql)?.query_map(values, |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}

impl Writer<'_> {
    /// Makes the changes durable against a crash of the process, and releases the lock.
    pub fn commit(self) -> Result<(), Error> {
        self.write_additions()?;
        Ok(self.transaction.commit()?)
    }

    fn execute(&self, sql: &str, values: impl Params) -> Result<(), Error> {
        Ok(self.transaction.prepare_cached(sql)?.execute(values).map(drop)?)
    }
}
