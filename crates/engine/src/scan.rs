//! Searching all stored texts. There is no index, because one would be as large as the texts themselves.

use std::collections::{BTreeSet, HashSet};

use governor_core::SessionId;
use governor_core::text::Digest;

use crate::{Engine, Error};

/// One of several equal shares of a journal, so that engines on several threads can scan it together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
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

#[doc(hidden)]
impl Engine {
    /// The texts in this share of the journal that `matches`.
    pub fn find_texts(&self, share: Share, matches: impl FnMut(&[u8]) -> bool) -> Result<Vec<Digest>, Error> {
        Ok(self.journal.find_texts((share.index, share.of), matches)?.into_iter().map(Digest).collect())
    }

    /// The sessions that name one of these texts in this share of the events.
    pub fn sessions_naming(&self, share: Share, texts: &BTreeSet<Digest>) -> Result<Vec<SessionId>, Error> {
        let texts: HashSet<_> = texts.iter().map(|hash| hash.0).collect();
        let sessions = self.journal.sessions_naming((share.index, share.of), &texts)?;
        Ok(sessions.into_iter().map(SessionId::from).collect())
    }
}
