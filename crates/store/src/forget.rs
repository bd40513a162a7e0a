//! Erasing text, and whole sessions.

use std::collections::HashSet;

use rusqlite::params;

use crate::{Error, Hash, Head, Journal, Writer, texts_named_in};

/// The kind of the event by which a session gives up the texts of all its earlier events.
pub const FORGOTTEN: &str = "forgotten";

/// The kind of the event by which a session gives up some of its earlier texts.
pub const ERASED: &str = "erased";

/// The hashes that the payload of an [`ERASED`] event lists.
pub fn texts_erased_by(payload: &str) -> impl Iterator<Item = Hash> {
    payload.split('"').filter_map(|digits| hex::decode_to_array(digits).ok())
}

/// What was deleted.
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
            "DELETE FROM rollups WHERE session = ?",
        ] {
            self.transaction.execute(removal, [session])?;
        }
        Ok(())
    }

    /// Deletes every text that no session still holds, except those to `keep`. Follow the commit with
    /// [`Journal::scrub`].
    pub fn sweep(&self, keep: HashSet<Hash>) -> Result<Erasure, Error> {
        // These rows can hold the names of files and projects.
        self.transaction.execute("DELETE FROM sources", [])?;
        let mut held = keep;
        self.journal.holdings(|_, texts| held.extend(texts))?;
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

    /// The ids of the sessions that were ever dropped.
    pub fn dropped_sessions(&self) -> Result<Vec<String>, Error> {
        let mut select = self.db.prepare("SELECT id FROM dropped_sessions")?;
        Ok(select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// Whether a session with this id was ever dropped.
    pub fn was_dropped(&self, session: &str) -> Result<bool, Error> {
        Ok(self.db.prepare_cached("SELECT 1 FROM dropped_sessions WHERE id = ?")?.exists([session])?)
    }

    /// Visits each session with the texts that it names and has not given up. The rows are read unchecked, so
    /// that a damaged session can neither block an erasure nor lose its texts.
    pub fn holdings(&self, mut visit: impl FnMut(&str, &HashSet<Hash>)) -> Result<(), Error> {
        let mut select =
            self.db.prepare("SELECT session, kind, payload FROM events ORDER BY session, seq")?;
        let mut rows = select.query([])?;
        let (mut current, mut held) = (String::new(), HashSet::new());
        while let Some(row) = rows.next()? {
            let column = |at| {
                row.get_ref(at).map(|value| String::from_utf8_lossy(value.as_bytes().unwrap_or_default()))
            };
            let (session, kind, payload) = (column(0)?, column(1)?, column(2)?);
            if session != current {
                visit(&std::mem::replace(&mut current, session.into_owned()), &std::mem::take(&mut held));
            }
            match &*kind {
                FORGOTTEN => held.clear(),
                ERASED => texts_erased_by(&payload).for_each(|hash| _ = held.remove(&hash)),
                _ => held.extend(texts_named_in(&payload)),
            }
        }
        visit(&current, &held);
        Ok(())
    }

    /// The payloads of all events of one kind, unchecked.
    pub fn payloads_of(&self, kind: &str) -> Result<Vec<String>, Error> {
        let mut select = self.db.prepare("SELECT payload FROM events WHERE kind = ?")?;
        Ok(select.query_map([kind], |row| row.get(0))?.flatten().collect())
    }
}
