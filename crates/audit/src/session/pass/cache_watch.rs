//! Finds the requests that broke the prompt cache, and their causes.

use governor_core::{Fact, Tokens};
use governor_engine::exchange::PrefixChange;

use super::estimate::CacheEstimate;
use super::payments::PaidRequest;
use crate::session::audit::Audit;
use crate::session::cost::scale;
use crate::session::kinds::BreakCause;
use crate::session::rows::Break;
use crate::session::step::Step;

/// A smaller loss is the rounding of a cache that works in blocks.
const MIN_LOSS: Tokens = Tokens(2_000);

pub(super) struct CacheWatch {
    /// A provider that reports neither a read nor a write has no cache to break.
    has_cache: bool,
    estimate: CacheEstimate,
    last: Option<PaidRequest>,
    /// What has changed the context since the last request.
    edit: Option<BreakCause>,
}

impl CacheWatch {
    pub(super) fn new(audit: &Audit<'_>) -> Self {
        Self {
            has_cache: audit.bill.uses_cache(),
            estimate: CacheEstimate::default(),
            last: None,
            edit: None,
        }
    }

    /// How the next request broke the cache, if it did.
    pub(super) fn judge(&mut self, step: &Step<'_>, paid: &PaidRequest) -> Option<Break> {
        let found = self.last.as_ref().and_then(|last| self.compare(step, last, paid));
        self.estimate.observe(&paid.actual);
        self.last = self.has_cache.then(|| paid.clone());
        self.edit = None;
        found
    }

    pub(super) fn follow(&mut self, step: &Step<'_>, is_live: bool) {
        // A host that drops a message of its own may leave the cache whole. An edit by the governor never does.
        let other_than_hosts = self.edit.filter(|edit| *edit != BreakCause::HostEdit);
        self.edit = match *step.fact {
            Fact::Compacted(_) => Some(BreakCause::Compaction),
            Fact::Dropped(_) | Fact::Rewind(_) => self.edit.or(Some(BreakCause::HostEdit)),
            _ if !is_live => self.edit,
            _ if step.condensing().is_some() => other_than_hosts.or(Some(BreakCause::Condensing)),
            _ if step.edit_reason().is_some() => other_than_hosts.or(Some(BreakCause::Eviction)),
            _ => self.edit,
        };
    }

    fn compare(&self, step: &Step<'_>, last: &PaidRequest, paid: &PaidRequest) -> Option<Break> {
        let usage = &paid.actual;
        let expected = last.actual.prompt().min(usage.prompt());
        let rewritten = expected - usage.cache_read;
        if rewritten < MIN_LOSS.max(Tokens(expected.0 / 4)) {
            return None;
        }
        let model = paid.prices.ratios();
        let pause_seconds = paid.at.seconds_since(last.at);
        let cause = match (self.edit, step.measured_change) {
            (Some(BreakCause::Compaction), _) => BreakCause::Compaction,
            (_, Some(Some(PrefixChange::Model))) => BreakCause::ModelChange,
            _ if last.model != paid.model => BreakCause::ModelChange,
            // Once the cache has expired, a change of the prompt costs nothing more.
            _ if pause_seconds >= self.estimate.lifetime(model) => BreakCause::Pause,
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
        let cost = paid.prices.priced(extra);

        let is_bridged = cause == BreakCause::Pause
            && usage.cache_write > Tokens(0)
            && model.long_cache_seconds.is_some_and(|long| pause_seconds < long.into());
        // These tokens would not have been written at all, so they would not have cost the premium either.
        let saved_by_long_lifetime = is_bridged.then(|| cost + paid.prices.long_lifetime_premium(rewritten));
        Some(Break { cause, pause_seconds, rewritten, cost, saved_by_long_lifetime })
    }
}
