//! Searching all stored texts.

use std::collections::BTreeSet;

use governor_core::Timestamp;
use governor_core::text::Digest;
use governor_store::{FoundRow, Probe};

use crate::{Engine, Error, Fact, Turn};

/// One of several equal shares of a journal, so that engines on several threads can scan it together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Share {
    /// Which share, from 0.
    pub index: u64,
    /// How many there are.
    pub of: u64,
}

impl Share {
    /// The whole journal.
    pub const ALL: Self = Self { index: 0, of: 1 };
}

/// An input that a scan has found. It is decoded only when it is needed.
#[derive(Debug, Clone)]
pub struct FoundInput(FoundRow);

impl FoundInput {
    /// The id of its session.
    pub fn session(&self) -> &str {
        &self.0.session
    }

    /// Its turn, without the decisions.
    pub fn decode(&self) -> Result<Turn, Error> {
        let FoundRow { ref session, seq, at, ref kind, ref payload, .. } = self.0;
        let unreadable = |cause| Error::Unreadable { session: session.into(), seq, cause };
        Ok(Turn {
            seq,
            at: Timestamp(at),
            fact: Fact::decode(kind, payload).map_err(unreadable)?,
            decisions: Vec::new(),
        })
    }
}

impl Engine {
    /// The texts in this share of the journal that `matches`. With a `probe`, the index rules most of them out.
    pub fn find_texts(
        &self,
        share: Share,
        probe: Option<&Probe>,
        matches: impl FnMut(&[u8]) -> bool,
    ) -> Result<Vec<Digest>, Error> {
        Ok(self
            .journal
            .find_texts((share.index, share.of), probe, matches)?
            .into_iter()
            .map(Digest)
            .collect())
    }

    /// The inputs in this share of the events that name one of these texts.
    pub fn find_inputs(&self, share: Share, texts: &BTreeSet<Digest>) -> Result<Vec<FoundInput>, Error> {
        let rows = self.journal.find_inputs((share.index, share.of), texts.iter().map(|hash| hash.0))?;
        Ok(rows.into_iter().map(FoundInput).collect())
    }

    /// Whether so much is new that [`Engine::update_search_index`] would make searches noticeably quicker.
    pub fn is_search_index_due(&self) -> Result<bool, Error> {
        Ok(self.journal.is_index_due()?)
    }

    /// Indexes the texts and events that are new. No search depends on it for its result.
    pub fn update_search_index(&self) -> Result<(), Error> {
        Ok(self.journal.update_index()?)
    }
}
