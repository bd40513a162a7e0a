//! What each request would have cost under the settings that a report can advise.

use governor_core::{Timestamp, Tokens, cache};

use super::host_compaction::CompactingHost;
use super::payments::PaidRequest;
use crate::session::audit::Audit;
use crate::session::cost::Cost;
use crate::session::rows::Alternatives;

/// The size at which a report advises compacting a very large context.
pub(crate) const ADVISED_COMPACTION: Tokens = Tokens(167_000);
/// Providers do not cache a shorter prompt.
const MIN_CACHED: Tokens = Tokens(4_096);

pub(super) struct OtherSettings {
    uses_cache: bool,
    /// The time and the size of the last request.
    last: Option<(Timestamp, Tokens)>,
    compacting_early: CompactingHost,
}

impl OtherSettings {
    pub(super) fn new(audit: &Audit<'_>) -> Self {
        let uses_cache = audit.bill.uses_cache();
        Self { uses_cache, last: None, compacting_early: CompactingHost::new(ADVISED_COMPACTION) }
    }

    /// The alternatives to the next request.
    pub(super) fn of(&mut self, audit: &Audit<'_>, paid: &PaidRequest) -> Alternatives {
        if audit.is_estimated || audit.is_restated {
            return Alternatives::default();
        }
        let actual = paid.actual;
        let caching = self.with_caching(paid);
        self.last = Some((paid.at, actual.prompt()));
        let (summary, usage) = self.compacting_early.request(actual, Tokens(0));
        Alternatives {
            caching,
            long_lifetime_premium: paid
                .prices
                .long_lifetime_premium(actual.cache_write - actual.cache_write_1h),
            compacting_early: (usage.prompt() != actual.prompt())
                .then(|| paid.side(audit, summary, usage).cost),
        }
    }

    fn with_caching(&self, paid: &PaidRequest) -> Option<(Cost, Cost)> {
        let (then, last_size) = self.last?;
        let model = paid.prices.ratios();
        let size = paid.actual.prompt();
        let repeated = last_size.min(size);
        if self.uses_cache || model.cache_seconds.is_none() || repeated < MIN_CACHED {
            return None;
        }
        let is_alive = paid.at.seconds_since(then) < cache::SHORTEST_LIFETIME;
        let read = if is_alive { repeated } else { Tokens(0) };
        let cached = model.cache_read * read + model.cache_write * (size - read);
        Some((paid.prices.priced(size), paid.prices.priced(cached)))
    }
}
