//! What exports remember between runs.

use rusqlite::params;

use crate::{Error, Hash, Journal, Writer};

impl Journal {
    /// What [`Writer::put_export_progress`] stored for a destination, by session.
    pub fn export_progress(&self, destination: &Hash) -> Result<Vec<(String, String)>, Error> {
        let mut select =
            self.db.prepare_cached("SELECT session, progress FROM exports WHERE destination = ?")?;
        Ok(select.query_map([destination], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }
}

impl Writer<'_> {
    /// The journal's random id, which is made at the first call.
    pub fn identity(&self) -> Result<String, Error> {
        let sql =
            "INSERT INTO identity SELECT lower(hex(randomblob(8))) WHERE NOT EXISTS (SELECT 1 FROM identity)";
        self.transaction.execute(sql, [])?;
        Ok(self.transaction.query_row("SELECT id FROM identity", [], |row| row.get(0))?)
    }

    /// Replaces the record of how much of `session` a destination has accepted.
    pub fn put_export_progress(
        &self,
        destination: &Hash,
        session: &str,
        progress: &str,
    ) -> Result<(), Error> {
        let sql = "REPLACE INTO exports (destination, session, progress) VALUES (?, ?, ?)";
        self.transaction.prepare_cached(sql)?.execute(params![destination, session, progress])?;
        Ok(())
    }
}
