//! What transcripts have shown beyond the events. A host may delete its transcripts, so this is no cache.

use crate::{Error, Journal, Writer};

impl Journal {
    /// What [`Writer::put_counted`] stored for `session`.
    pub fn counted(&self, session: &str) -> Result<Option<String>, Error> {
        self.select_one("SELECT record FROM counted WHERE session = ?", [session])
    }
}

impl Writer<'_> {
    /// Replaces the record of `session`. Like an event's payload, it may name texts.
    pub fn put_counted(&self, session: &str, record: &str) -> Result<(), Error> {
        let sql = "REPLACE INTO counted (session, record) VALUES (?, ?)";
        self.execute(sql, [session, record])
    }
}
