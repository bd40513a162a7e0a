//! The caches that let a report skip events and files that it has read before.

use rusqlite::{OptionalExtension, params};

use crate::{Error, Hash, Head, Journal, Writer};

impl Journal {
    /// What [`Writer::put_rollup`] stored for `session`, unless it belongs to another chain.
    pub fn rollup(&self, session: &str) -> Result<Option<(Head, String)>, Error> {
        let sql =
            "SELECT seq, hash, rollup FROM rollups JOIN events USING (session, seq, hash) WHERE session = ?";
        let read = |row: &rusqlite::Row<'_>| Ok((Head { seq: row.get(0)?, hash: row.get(1)? }, row.get(2)?));
        Ok(self.db.prepare_cached(sql)?.query_one([session], read).optional()?)
    }

    /// The sessions that have gained events since their roll-up was stored, or that have none.
    pub fn sessions_without_current_rollup(&self) -> Result<Vec<String>, Error> {
        let sql = "SELECT id FROM sessions LEFT JOIN rollups ON session = id WHERE hash IS NOT head";
        self.select_all(sql, [])
    }

    /// What [`Writer::put_audit_rows`] stored for `session`.
    pub fn audit_rows(&self, session: &str) -> Result<Option<Vec<u8>>, Error> {
        self.select_one("SELECT rows FROM audits WHERE session = ?", [session])
    }

    /// What [`Writer::put_source`] stored, by the hash of each file's path.
    pub fn sources(&self, only_pending: bool) -> Result<Vec<(Hash, String)>, Error> {
        let mut select =
            self.db.prepare("SELECT path_hash, source FROM sources WHERE pending >= ? ORDER BY rowid")?;
        Ok(select.query_map([only_pending], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }
}

impl Writer<'_> {
    /// Replaces the roll-up of `session`, which covers its chain up to `head`.
    pub fn put_rollup(&self, session: &str, head: Head, rollup: &str) -> Result<(), Error> {
        let sql = "REPLACE INTO rollups (session, seq, hash, rollup) VALUES (?, ?, ?, ?)";
        self.execute(sql, params![session, head.seq, head.hash, rollup])
    }

    /// Replaces the audit's rows of `session`, unless that has been dropped meanwhile.
    pub fn put_audit_rows(&self, session: &str, rows: &[u8]) -> Result<(), Error> {
        let sql = "REPLACE INTO audits (session, rows) SELECT id, ?2 FROM sessions WHERE id = ?1";
        self.execute(sql, params![session, rows])
    }

    /// Replaces what is known of a file.
    pub fn put_source(&self, path_hash: &Hash, is_pending: bool, source: &str) -> Result<(), Error> {
        let sql = "REPLACE INTO sources (path_hash, pending, source) VALUES (?, ?, ?)";
        self.execute(sql, params![path_hash, is_pending, source])
    }

    /// Removes what is known of a file.
    pub fn remove_source(&self, path_hash: &Hash) -> Result<(), Error> {
        self.execute("DELETE FROM sources WHERE path_hash = ?", [path_hash])
    }
}
