//! The requests that broke the prompt cache.

use std::ops::AddAssign;

use governor_core::{SessionId, Tokens};
use serde::Serialize;

use super::cost::Cost;
use super::figures::Figures;
use super::kinds::BreakCause;
use super::ranking::rank;
use super::rows::Break;

/// The requests that broke the cache.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct CacheBreaks {
    /// How many there were.
    pub count: u64,
    /// What they cost more than with a warm cache.
    pub cost: Cost,
    /// The ten dearest.
    pub dearest: Vec<CacheBreak>,
}

impl AddAssign for CacheBreaks {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.cost += other.cost;
        self.dearest.extend(other.dearest);
        rank(&mut self.dearest, |broken| broken.cost.rank());
    }
}

/// A request that did not find a quarter or more of the previous prompt in the cache.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CacheBreak {
    /// Its session.
    pub session: SessionId,
    /// The event of its reply.
    pub seq: u64,
    /// What happened just before it.
    pub cause: BreakCause,
    /// The time since the previous reply.
    pub pause_seconds: u64,
    /// The tokens that were paid for anew.
    pub rewritten: Tokens,
    /// What it cost more than with a warm cache.
    pub cost: Cost,
}

impl Figures<'_> {
    pub(super) fn cache_breaks(&self) -> CacheBreaks {
        let mut breaks = CacheBreaks::default();
        for row in self.requests() {
            let Some(Break { cause, pause_seconds, rewritten, cost, .. }) = row.cache_break else { continue };
            let session = self.session().clone();
            let broken = CacheBreak { session, seq: row.seq, cause, pause_seconds, rewritten, cost };
            breaks += CacheBreaks { count: 1, cost, dearest: vec![broken] };
        }
        breaks
    }
}
