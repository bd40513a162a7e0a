//! Erasing text, and whole sessions.

use std::collections::HashMap;

use rusqlite::params;

use crate::index::BYTES_PER_FILTER_BYTE;
use crate::{Error, Hash, Head, Journal, Writer, texts_named_in};

/// The kind of the event by which a session gives up the texts of all its earlier events.
pub const FORGOTTEN: &str = "forgotten";

/// The kind of the event by which a session gives up some of its earlier texts.
pub const ERASED: &str = "erased";

/// The hashes that the payload of an [`ERASED`] event lists.
pub fn texts_erased_by(payload: &str) -> impl Iterator<Item = Hash> {
    payload.split('"').filter_map(|digits| hex::decode_to_array(digits).ok())
}

/// The texts that a session names and has not given up, each with the first event that names it.
#[derive(Debug, Default)]
pub struct HeldTexts(pub HashMap<Hash, u64>);

impl HeldTexts {
    /// Follows the session's next event.
    pub fn follow(&mut self, seq: u64, kind: &str, payload: &str) {
        match kind {
            FORGOTTEN => self.0.clear(),
            ERASED => texts_erased_by(payload).for_each(|hash| _ = self.0.remove(&hash)),
            _ => texts_named_in(payload).for_each(|hash| _ = self.0.entry(hash).or_insert(seq)),
        }
    }
}

impl Writer<'_> {
    /// As [`Writer::advance`], but the session keeps its place in the order.
    pub fn amend(&self, session: &str, head: Head, summary: &str) -> Result<(), Error> {
        let sql = "UPDATE sessions SET events = ?2, head = ?3, summary = ?4 WHERE id = ?1";
        self.execute(sql, params![session, head.seq, head.hash, summary])
    }

    /// Removes a session and its events, and records that it did so at this time.
    pub fn drop_session(&self, session: &str, at: i64) -> Result<(), Error> {
        let record = "INSERT INTO dropped_sessions SELECT id, events, head, ?2 FROM sessions WHERE id = ?1";
        self.execute(record, params![session, at])?;
        self.remove_counted(session)?;
        self.remove_events(session)
    }

    /// Removes the events of a session, and leaves no record of them.
    pub fn remove_events(&self, session: &str) -> Result<(), Error> {
        self.release_holdings(session)?;
        for removal in [
            "DELETE FROM sessions WHERE id = ?",
            "DELETE FROM events WHERE session = ?",
            "DELETE FROM snapshots WHERE session = ?",
            "DELETE FROM audits WHERE session = ?",
            "DELETE FROM rollups WHERE session = ?",
        ] {
            self.execute(removal, [session])?;
        }
        // Other sessions may hold copies of its requests, which count from now on.
        self.execute("DELETE FROM listing", [])
    }
}

impl Journal {
    /// The hash of every text, with the bytes that it takes when packed and in the search index.
    pub fn stored_text_sizes(&self) -> Result<Vec<(Hash, u64)>, Error> {
        let sql =
            "SELECT hash, length(zstd) + iif(rowid <= (SELECT max(last) FROM search_index), bytes / ?, 0)
                   FROM texts";
        let mut select = self.db.prepare(sql)?;
        Ok(select.query_map([BYTES_PER_FILTER_BYTE], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }

    /// The ids of the sessions that were ever dropped.
    pub fn dropped_sessions(&self) -> Result<Vec<String>, Error> {
        self.select_all("SELECT id FROM dropped_sessions", [])
    }

    /// Whether a session with this id was ever dropped.
    pub fn was_dropped(&self, session: &str) -> Result<bool, Error> {
        Ok(self.db.prepare_cached("SELECT 1 FROM dropped_sessions WHERE id = ?")?.exists([session])?)
    }
}
