//! What the journal remembers of transcript files, so that an audit can skip those that have not changed.
//!
//! The engine reads no transcripts. It keeps each record as the JSON that its caller gave.

use governor_core::text::Digest;

use crate::{Engine, Error};

/// What is known of one file.
#[derive(Debug, Clone, PartialEq, Eq)]
#[doc(hidden)]
pub struct SourceRow {
    /// The hash of its path.
    pub key: Digest,
    /// Its requests were counted, but it has not been imported.
    pub is_pending: bool,
    /// The record; `None` removes it.
    pub json: Option<String>,
}

#[doc(hidden)]
impl Engine {
    /// The stored records by their keys.
    pub fn source_records(&self, only_pending: bool) -> Result<Vec<(Digest, String)>, Error> {
        Ok(self.journal.sources(only_pending)?.into_iter().map(|(key, json)| (Digest(key), json)).collect())
    }

    /// Stores records in one transaction.
    pub fn save_sources(&self, rows: &[SourceRow]) -> Result<(), Error> {
        let writer = self.journal.write()?;
        for SourceRow { key, is_pending, json } in rows {
            match json {
                Some(json) => writer.put_source(&key.0, *is_pending, json)?,
                None => writer.remove_source(&key.0)?,
            }
        }
        Ok(writer.commit()?)
    }
}
