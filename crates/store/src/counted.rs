//! What transcripts have shown beyond the events. A host may delete its transcripts, so this is no cache.

use rusqlite::OptionalExtension;

use crate::{Error, Journal, Writer};

impl Journal {
    /// What [`Writer::put_counted`] stored for `session`.
    pub fn counted(&self, session: &str) -> Result<Option<String>, Error> {
        let mut select = self.db.prepare_cached("SELECT record FROM counted WHERE session = ?")?;
        Ok(select.query_one([session], |row| row.get(0)).optional()?)
    }
}

impl Writer<'_> {
    /// Replaces the record of `session`. Like an event's payload, it may name texts.
    pub fn put_counted(&self, session: &str, record: &str) -> Result<(), Error> {
        let sql = "REPLACE INTO counted (session, record) VALUES (?, ?)";
        self.transaction.prepare_cached(sql)?.execute([session, record])?;
        Ok(())
    }
}
