//! What exports remember between runs.

use rusqlite::params;

use crate::{Error, Hash, Journal};

impl Journal {
    /// What [`Journal::save_export_progress`] stored for a destination, by session.
    pub fn export_progress(&self, destination: &Hash) -> Result<Vec<(String, String)>, Error> {
        let mut select =
            self.db.prepare_cached("SELECT session, progress FROM exports WHERE destination = ?")?;
        Ok(select.query_map([destination], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }

    /// Replaces the records of how much of each session a destination has accepted.
    pub fn save_export_progress(&self, destination: &Hash, rows: &[(String, String)]) -> Result<(), Error> {
        let writer = self.write()?;
        for (session, progress) in rows {
            let sql = "REPLACE INTO exports (destination, session, progress) VALUES (?, ?, ?)";
            writer.execute(sql, params![destination, session, progress])?;
        }
        writer.commit()
    }

    /// A random id that tells this journal from those of other machines. The first call stores it.
    pub fn identity(&self) -> Result<String, Error> {
        let sql =
            "INSERT INTO identity SELECT lower(hex(randomblob(8))) WHERE NOT EXISTS (SELECT 1 FROM identity)";
        let writer = self.write()?;
        writer.execute(sql, [])?;
        writer.commit()?;
        self.select_one("SELECT id FROM identity", [])?.ok_or(Error::Malformed)
    }
}
