//! Erasing text, and whole sessions.

use std::collections::HashSet;

use rusqlite::params;

use crate::{Error, Hash, Head, Journal, Writer, texts_named_in};

/// The kind of the event by which a session gives up the texts of all its earlier events.
pub const FORGOTTEN: &str = "forgotten";

/// What a sweep removed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Erasure {
    /// How many texts.
    pub texts: u64,
    /// Their size, unpacked.
    pub bytes: u64,
}

impl Writer<'_> {
    /// As [`Writer::advance`], but the session keeps its place in the order.
    pub fn amend(&self, session: &str, head: Head, summary: &str) -> Result<(), Error> {
        let sql = "UPDATE sessions SET events = ?2, head = ?3, summary = ?4 WHERE id = ?1";
        self.transaction.execute(sql, params![session, head.seq, head.hash, summary])?;
        Ok(())
    }

    /// Removes a session and its events, and records that it did so at this time.
    pub fn drop_session(&self, session: &str, at: i64) -> Result<(), Error> {
        let record = "INSERT INTO dropped_sessions SELECT id, events, head, ?2 FROM sessions WHERE id = ?1";
        self.transaction.execute(record, params![session, at])?;
        for removal in [
            "DELETE FROM sessions WHERE id = ?",
            "DELETE FROM events WHERE session = ?",
            "DELETE FROM snapshots WHERE session = ?",
        ] {
            self.transaction.execute(removal, [session])?;
        }
        Ok(())
    }

    /// Deletes every text that no session still holds. Follow the commit with [`Journal::scrub`].
    pub fn sweep(&self) -> Result<Erasure, Error> {
        let held = self.journal.held_texts()?;
        let mut select = self.transaction.prepare("SELECT hash, bytes FROM texts")?;
        let texts: Vec<(Hash, u64)> =
            select.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
        let mut erased = Erasure::default();
        for (hash, bytes) in texts.into_iter().filter(|(hash, _)| !held.contains(hash)) {
            self.transaction.prepare_cached("DELETE FROM texts WHERE hash = ?")?.execute([hash])?;
            self.transaction.prepare_cached("DELETE FROM sketches WHERE hash = ?")?.execute([hash])?;
            erased = Erasure { texts: erased.texts + 1, bytes: erased.bytes + bytes };
        }
        Ok(erased)
    }
}

impl Journal {
    /// Rewrites the file and empties its log, so that no byte of what was deleted is left in either.
    pub fn scrub(&self) -> Result<(), Error> {
        self.db.execute_batch("VACUUM")?;
        let blocked = self.db.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        if blocked { Err(Error::Locked) } else { Ok(()) }
    }

    /// Reads the rows unchecked, so that a damaged session can neither block an erasure nor lose its texts.
    fn held_texts(&self) -> Result<HashSet<Hash>, Error> {
        let sql = "SELECT payload FROM events
                   LEFT JOIN (SELECT session, max(seq) AS forgot FROM events WHERE kind = ? GROUP BY session)
                   USING (session) WHERE seq > coalesce(forgot, 0)";
        let mut select = self.db.prepare(sql)?;
        let mut rows = select.query([FORGOTTEN])?;
        let mut held = HashSet::new();
        while let Some(row) = rows.next()? {
            held.extend(texts_named_in(&String::from_utf8_lossy(
                row.get_ref(0)?.as_bytes().unwrap_or_default(),
            )));
        }
        Ok(held)
    }
}
