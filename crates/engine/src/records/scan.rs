//! Searching all stored texts. There is no index, because one would be as large as the texts themselves.

use std::collections::BTreeSet;

use governor_core::Timestamp;
use governor_core::text::Digest;
use governor_store::FoundRow;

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

    /// The kind of its event.
    pub fn kind(&self) -> &str {
        &self.0.kind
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
    /// The texts in this share of the journal that `matches`.
    pub fn find_texts(&self, share: Share, matches: impl FnMut(&[u8]) -> bool) -> Result<Vec<Digest>, Error> {
        Ok(self.journal.find_texts((share.index, share.of), matches)?.into_iter().map(Digest).collect())
    }

    /// The inputs in this share of the events that name one of these texts, or are of one of these kinds.
    pub fn find_inputs(
        &self,
        share: Share,
        texts: &BTreeSet<Digest>,
        kinds: &[&str],
    ) -> Result<Vec<FoundInput>, Error> {
        let rows =
            self.journal.find_inputs((share.index, share.of), texts.iter().map(|hash| hash.0), kinds)?;
        Ok(rows.into_iter().map(FoundInput).collect())
    }
}
