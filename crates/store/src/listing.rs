//! The cache of what each session's requests add up to.

use rusqlite::params;

use crate::{Error, Journal, Writer};

impl Journal {
    /// The line that [`Writer::put_listing`] stored for each session.
    pub fn listing(&self) -> Result<Vec<(String, String)>, Error> {
        let mut select = self.db.prepare("SELECT session, line FROM listing")?;
        Ok(select.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }

    /// The ties that it stored for each session.
    pub fn ties(&self) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let mut select = self.db.prepare("SELECT session, ties FROM listing")?;
        Ok(select.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }
}

impl Writer<'_> {
    /// Replaces the line of a session, unless that has been dropped meanwhile.
    pub fn put_listing(&self, session: &str, line: &str, ties: &[u8]) -> Result<(), Error> {
        let sql = "REPLACE INTO listing SELECT ?1, ?2, ?3 FROM sessions WHERE id = ?1";
        self.execute(sql, params![session, line, ties])
    }
}
