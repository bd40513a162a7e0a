//! A session's folded state, cached so that a new process need not read every event.

use rusqlite::params;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Head, Journal, Writer};

impl Journal {
    /// The latest snapshot of `session`, with the chain that it is the fold of. One that is damaged, or that
    /// belongs to another chain, counts as none.
    pub fn snapshot(&self, session: &str) -> Result<Option<(Head, String)>, Error> {
        let sql = "SELECT seq, hash, checksum, state FROM snapshots JOIN events USING (session, seq, hash)
                   WHERE session = ?";
        let mut select = self.db.prepare_cached(sql)?;
        let mut rows = select.query([session])?;
        Ok(rows.next()?.and_then(|row| {
            let (seq, hash, sum, state): (_, _, i64, String) = row.try_into().ok()?;
            (sum == checksum(&state)).then_some((Head { seq, hash }, state))
        }))
    }
}

impl Writer<'_> {
    /// Replaces the snapshot of `session`.
    pub fn put_snapshot(&self, session: &str, head: Head, state: &str) -> Result<(), Error> {
        let sql = "REPLACE INTO snapshots (session, seq, hash, checksum, state) VALUES (?, ?, ?, ?, ?)";
        let values = params![session, head.seq, head.hash, checksum(state), state];
        self.execute(sql, values)
    }
}

fn checksum(state: &str) -> i64 {
    xxh3_64(state.as_bytes()).cast_signed()
}
