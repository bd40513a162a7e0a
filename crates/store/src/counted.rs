//! What transcripts have shown beyond the events. A host may delete its transcripts, so this is no cache.

use rusqlite::OptionalExtension;

use crate::holdings::keys_named_in;
use crate::{Error, Journal, TextKey, Writer};

impl Journal {
    /// What [`Writer::put_counted`] stored for `session`.
    pub fn counted(&self, session: &str) -> Result<Option<String>, Error> {
        self.select_one("SELECT record FROM counted WHERE session = ?", [session])
    }

    /// Visits each session that has a record, with the texts that this names.
    pub fn visit_counted_holdings(&self, mut visit: impl FnMut(&str, &[TextKey])) -> Result<(), Error> {
        let mut select = self.db.prepare_cached("SELECT session, record FROM counted")?;
        for (session, record) in select.query_map([], |row| <(String, String)>::try_from(row))?.flatten() {
            visit(&session, &Vec::from_iter(keys_named_in(&record)));
        }
        Ok(())
    }
}

impl Writer<'_> {
    /// Replaces the record of `session`. Like an event's payload, it may name texts.
    pub fn put_counted(&self, session: &str, record: &str) -> Result<(), Error> {
        let kept = Vec::from_iter(keys_named_in(record));
        self.remove_counted(session)?;
        self.additions.borrow_mut().loose.retain(|key| !kept.contains(key));
        self.index_counted(session, &kept)?;
        self.execute("INSERT INTO counted (session, record) VALUES (?, ?)", [session, record])
    }

    pub(crate) fn remove_counted(&self, session: &str) -> Result<(), Error> {
        let mut delete =
            self.transaction.prepare_cached("DELETE FROM counted WHERE session = ? RETURNING record")?;
        let record: Option<String> = delete.query_one([session], |row| row.get(0)).optional()?;
        self.additions.borrow_mut().loose.extend(keys_named_in(&record.unwrap_or_default()));
        Ok(())
    }
}
