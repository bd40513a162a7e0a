//! The journal, as the rules' source of text.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use governor_core::text::{Archive, Digest};
use governor_secrets::streamed_text;
use governor_store::{BlockedPhrases, Journal};

use crate::{Error, JournalError};

/// The rules only learn whether a text exists. An error in reading it is kept here, for the caller to check afterwards.
pub(crate) struct Stored<'a> {
    journal: &'a Journal,
    blocked_phrases: OnceCell<BlockedPhrases>,
    failure: Cell<Option<JournalError>>,
}

impl<'a> Stored<'a> {
    pub(crate) fn new(journal: &'a Journal) -> Self {
        Self { journal, blocked_phrases: OnceCell::new(), failure: Cell::new(None) }
    }

    /// Fails if any read did. Decisions that were made meanwhile must not be recorded.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.failure.take().map_or(Ok(()), |failure| Err(failure.into()))
    }

    fn note_failure<T>(&self, outcome: Result<T, JournalError>) -> Option<T> {
        outcome.map_err(|failure| self.failure.set(Some(failure))).ok()
    }
}

impl Archive for Stored<'_> {
    fn text(&self, hash: &Digest) -> Option<Arc<str>> {
        self.note_failure(self.journal.text(&hash.0))?.map(Arc::from)
    }

    fn has(&self, hash: &Digest) -> bool {
        self.note_failure(self.journal.has_text(&hash.0)).unwrap_or(false)
    }

    fn sketch(&self, hash: &Digest) -> Option<Vec<u8>> {
        self.journal.sketch(&hash.0).ok()?
    }

    fn blocks(&self, text: &str) -> bool {
        let phrases = self
            .blocked_phrases
            .get_or_init(|| self.note_failure(self.journal.blocked_phrases()).unwrap_or_default());
        !phrases.is_empty()
            && (phrases.occur_in(text.as_bytes()) || phrases.occur_in(&streamed_text(text.as_bytes())))
    }
}
