//! The requests that broke the prompt cache.

use std::ops::AddAssign;

use governor_core::{Fact, SessionId, Timestamp, Tokens};
use serde::Serialize;

use super::requests::Paid;
use super::twin::scale;
use super::view::View;
use super::{Audit, Cost, Step, rank};

/// A smaller loss is the rounding of a cache that works in blocks.
const MIN_LOSS: Tokens = Tokens(2_000);
/// No provider's cache is known to expire sooner.
const SHORTEST_LIFETIME_SECONDS: u64 = 300;

/// The requests that broke the cache.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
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
        rank(&mut self.dearest, |broken| broken.cost.tokens);
    }
}

/// A request that did not find a quarter or more of the previous prompt in the cache.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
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

/// The likely reason for a [`CacheBreak`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BreakCause {
    /// The host compacted.
    Compaction,
    /// The host dropped items or went to another branch.
    HostEdit,
    /// The request went to another model.
    ModelChange,
    /// Five minutes or more had passed.
    Pause,
    /// The governor evicted results.
    Eviction,
    /// No event explains it.
    Unknown,
}

pub(super) struct CacheWatch<'a> {
    audit: &'a Audit<'a>,
    last: Option<(Timestamp, &'a Paid)>,
    edit: Option<BreakCause>,
    breaks: CacheBreaks,
}

impl<'a> CacheWatch<'a> {
    pub(super) fn new(audit: &'a Audit<'a>) -> Self {
        Self { audit, last: None, edit: None, breaks: CacheBreaks::default() }
    }

    pub(super) fn follow(&mut self, step: &'a Step<'a>, view: &View<'_>) {
        if let Some(paid) = &step.paid {
            if let Some(broken) = self.judge(step, paid) {
                self.breaks += CacheBreaks { count: 1, cost: broken.cost, dearest: vec![broken] };
            }
            (self.last, self.edit) = (Some((step.at, paid)), None);
        }
        self.edit = match *step.fact {
            Fact::Compacted(_) => Some(BreakCause::Compaction),
            Fact::Dropped(_) | Fact::Rewind(_) => self.edit.or(Some(BreakCause::HostEdit)),
            _ => self.edit.or((step.eviction().is_some() && view.is_live()).then_some(BreakCause::Eviction)),
        };
    }

    pub(super) fn finish(self) -> CacheBreaks {
        self.breaks
    }

    fn judge(&self, step: &Step<'_>, paid: &Paid) -> Option<CacheBreak> {
        // A provider that never reports a hit has no cache to break.
        let (then, last) = self.last.filter(|_| self.audit.reported.cache_read > Tokens(0))?;
        let usage = &paid.actual;
        let expected = last.actual.prompt().min(usage.prompt());
        let rewritten = expected - usage.cache_read;
        if rewritten < MIN_LOSS.max(Tokens(expected.0 / 4)) {
            return None;
        }
        let pause_seconds = step.at.seconds_since(then);
        let cause = match self.edit {
            Some(edit) if edit != BreakCause::Eviction => edit,
            _ if last.model != paid.model => BreakCause::ModelChange,
            _ if pause_seconds >= SHORTEST_LIFETIME_SECONDS => BreakCause::Pause,
            edit => edit.unwrap_or(BreakCause::Unknown),
        };
        let mut read_instead = *usage;
        read_instead.cache_read = rewritten;
        let bill = paid.tariff.bill(&read_instead);
        let extra = scale(bill.uncached, rewritten, usage.input + usage.cache_write) - bill.cached;
        let (session, cost) = (self.audit.session.clone(), paid.tariff.priced(extra));
        Some(CacheBreak { session, seq: step.seq, cause, pause_seconds, rewritten, cost })
    }
}
