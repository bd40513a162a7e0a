//! The requests that broke the prompt cache.

use std::ops::AddAssign;

use governor_core::{Fact, SessionId, Timestamp, Tokens, cache};
use serde::Serialize;

use super::audit::Audit;
use super::avoidable::{Avoidable, Cause};
use super::cost::Cost;
use super::estimate::scale;
use super::ranking::rank;
use super::step::{PaidRequest, Step};
use super::tracker::ContextTracker;
use governor_engine::exchange::PrefixChange;

/// A smaller loss is the rounding of a cache that works in blocks.
const MIN_LOSS: Tokens = Tokens(2_000);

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

/// The likely reason for a [`CacheBreak`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BreakCause {
    /// The host compacted.
    Compaction,
    /// The host dropped items or went to another branch.
    HostEdit,
    /// The request went to another model.
    ModelChange,
    /// More time had passed than the cache is kept for.
    Pause,
    /// The governor evicted results.
    Eviction,
    /// No event explains it.
    Unknown,
    /// The governor condensed the older turns.
    Condensing,
    /// The proxy saw the host change its tool definitions.
    ToolsChanged,
    /// The proxy saw the host change its system prompt.
    SystemChanged,
    /// The proxy saw the host change or remove an earlier message.
    MessagesChanged,
}

pub(super) struct CacheWatch<'a> {
    audit: &'a Audit<'a>,
    last: Option<(Timestamp, &'a PaidRequest)>,
    edit: Option<BreakCause>,
    /// A provider that never reports a hit has no cache to break.
    has_cache: bool,
    /// The latest write to the cache had the long lifetime.
    has_long_lifetime: bool,
    breaks: CacheBreaks,
}

impl<'a> CacheWatch<'a> {
    pub(super) fn new(audit: &'a Audit<'a>) -> Self {
        let has_cache = audit.billing.usage().cache_read > Tokens(0);
        Self {
            audit,
            has_cache,
            has_long_lifetime: false,
            last: None,
            edit: None,
            breaks: CacheBreaks::default(),
        }
    }

    pub(super) fn follow(&mut self, step: &'a Step<'a>, context: &ContextTracker<'_>, found: &mut Avoidable) {
        if let Some(paid) = &step.paid {
            if let Some(broken) = self.judge(step, paid).filter(|_| step.is_counted) {
                self.name_remedy(&broken, paid, found);
                self.breaks += CacheBreaks { count: 1, cost: broken.cost, dearest: vec![broken] };
            }
            (self.last, self.edit) = (Some((step.at, paid)), None);
            if paid.actual.cache_write > Tokens(0) {
                self.has_long_lifetime = paid.actual.cache_write_1h >= paid.actual.cache_write;
            }
        }
        // A host that drops a message of its own may leave the cache whole. An edit by the governor never does.
        let other_than_hosts = self.edit.filter(|edit| *edit != BreakCause::HostEdit);
        self.edit = match *step.fact {
            Fact::Compacted(_) => Some(BreakCause::Compaction),
            Fact::Dropped(_) | Fact::Rewind(_) => self.edit.or(Some(BreakCause::HostEdit)),
            _ if !context.is_live() => self.edit,
            _ if step.condensing().is_some() => other_than_hosts.or(Some(BreakCause::Condensing)),
            _ if step.edit_reason().is_some() => other_than_hosts.or(Some(BreakCause::Eviction)),
            _ => self.edit,
        };
    }

    pub(super) fn finish(self) -> CacheBreaks {
        self.breaks
    }

    /// The seconds for which the cache is sure to be kept. A miss after a shorter pause had another cause.
    fn lifetime(&self, paid: &PaidRequest) -> u64 {
        let model = paid.prices.ratios();
        let long = model.long_cache_seconds.or(Some(3_600)).filter(|_| self.has_long_lifetime);
        long.or(model.cache_seconds).map_or(cache::SHORTEST_LIFETIME, u64::from)
    }

    fn name_remedy(&self, broken: &CacheBreak, paid: &PaidRequest, found: &mut Avoidable) {
        let long = paid.prices.ratios().long_cache_seconds.filter(|_| paid.actual.cache_write > Tokens(0));
        let is_bridged =
            long.is_some_and(|long| broken.pause_seconds < long.into()) && !self.audit.is_sub_agent;
        let case = |cost, name| self.audit.case(broken.seq, cost, name, broken.pause_seconds);
        match broken.cause {
            // These tokens would not have been written at all, so they would not have cost the premium either.
            BreakCause::Pause if is_bridged => {
                found.add(
                    Cause::ShortLifetime,
                    case(broken.cost + paid.prices.long_lifetime_premium(broken.rewritten), None),
                );
            }
            BreakCause::Pause => found.add(Cause::LongPause, case(broken.cost, None)),
            BreakCause::ModelChange => {
                let from = self.last.map(|(_, last)| last.model.clone());
                found.add(Cause::ModelSwitch(paid.model.clone()), case(broken.cost, from));
            }
            _ => {}
        }
    }

    fn judge(&self, step: &Step<'_>, paid: &PaidRequest) -> Option<CacheBreak> {
        let (then, last) = self.last.filter(|_| self.has_cache)?;
        let usage = &paid.actual;
        let expected = last.actual.prompt().min(usage.prompt());
        let rewritten = expected - usage.cache_read;
        if rewritten < MIN_LOSS.max(Tokens(expected.0 / 4)) {
            return None;
        }
        let pause_seconds = step.at.seconds_since(then);
        let cause = match (self.edit, step.measured_change) {
            (Some(BreakCause::Compaction), _) => BreakCause::Compaction,
            (_, Some(Some(PrefixChange::Model))) => BreakCause::ModelChange,
            _ if last.model != paid.model => BreakCause::ModelChange,
            // Once the cache has expired, a change of the prompt costs nothing more.
            _ if pause_seconds >= self.lifetime(paid) => BreakCause::Pause,
            (_, Some(Some(PrefixChange::Tools))) => BreakCause::ToolsChanged,
            (_, Some(Some(PrefixChange::System))) => BreakCause::SystemChanged,
            (_, Some(Some(PrefixChange::Messages))) => BreakCause::MessagesChanged,
            (Some(BreakCause::HostEdit), None) => BreakCause::HostEdit,
            (edit, _) => edit.filter(|edit| *edit != BreakCause::HostEdit).unwrap_or(BreakCause::Unknown),
        };
        let mut read_instead = *usage;
        read_instead.cache_read = rewritten;
        let bill = paid.prices.bill(&read_instead);
        let extra = scale(bill.uncached, rewritten, usage.input + usage.cache_write) - bill.cached;
        let (session, cost) = (self.audit.session.clone(), paid.prices.priced(extra));
        Some(CacheBreak { session, seq: step.seq, cause, pause_seconds, rewritten, cost })
    }
}
