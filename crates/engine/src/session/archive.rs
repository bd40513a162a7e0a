//! The journal, as the rules' source of text.

use std::cell::Cell;
use std::sync::Arc;

use governor_core::text::{Archive, Digest};
use governor_store::Journal;

use crate::{Error, JournalError};

/// The rules only learn whether a text exists. An error in reading it is kept here, for the caller to check afterwards.
pub(crate) struct Stored<'a> {
    journal: &'a Journal,
    failure: Cell<Option<JournalError>>,
}

impl<'a> Stored<'a> {
    pub(crate) fn new(journal: &'a Journal) -> Self {
        Self { journal, failure: Cell::new(None) }
    }

    /// Fails if any read did. Decisions that were made meanwhile must not be recorded.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.failure.take().map_or(Ok(()), |failure| Err(failure.into()))
    }
}

impl Archive for Stored<'_> {
    fn text(&self, hash: &Digest) -> Option<Arc<str>> {
        self.journal.text(&hash.0).map_err(|failure| self.failure.set(Some(failure))).ok()?.map(Arc::from)
    }

    fn sketch(&self, hash: &Digest) -> Option<Vec<u8>> {
        self.journal.sketch(&hash.0).ok()?
    }
}
