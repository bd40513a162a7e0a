//! Estimates the usage that a request would have had with another context, from the usage that it did have.

use governor_core::input::Usage;
use governor_core::{Tokens, cache};

use crate::session::cost::scale;

/// What the requests so far have shown of the provider's cache.
#[derive(Debug, Default)]
pub(in crate::session) struct CacheEstimate {
    /// The part of every prompt that precedes the conversation, and stays cached when that is edited.
    prefix: Option<Tokens>,
    /// The latest request that wrote to the cache.
    last_write: Usage,
}

/// The sizes of one prompt in both contexts.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::session) struct Sizes {
    /// As it was sent.
    pub known: Tokens,
    /// In the context that was not sent.
    pub other: Tokens,
}

impl CacheEstimate {
    /// Takes note of the next request, as it was made.
    pub(in crate::session) fn observe(&mut self, known: &Usage) {
        self.prefix.get_or_insert(cache::stable_prefix(known.prompt()));
        if known.cache_write > Tokens(0) {
            self.last_write = *known;
        }
    }

    /// States the prefix of a session whose first prompt already has a history.
    pub(super) fn begin_with_prefix(&mut self, prefix: Tokens) {
        self.prefix.get_or_insert(prefix);
    }

    pub(super) fn prefix(&self) -> Tokens {
        self.prefix.unwrap_or_default()
    }

    /// How much of the other context is cached, if both extend an `earlier` prompt. Its cache is as warm as the known
    /// one's. So if the two do not differ, this is exactly what the provider reported.
    pub(in crate::session) fn cached_alike(&self, known: &Usage, earlier: Sizes) -> Tokens {
        // A cache that works in blocks misses a few tokens at the end, however long the prompt is.
        if cache::hit(known, earlier.known) && earlier.other > earlier.known {
            return known.cache_read + (earlier.other - earlier.known);
        }
        // The two differ only after the prefix, so what is cached of that part scales with it.
        let hit = known.cache_read.min(earlier.known) - self.prefix();
        known.cache_read - hit + scale(earlier.other - self.prefix(), hit, earlier.known - self.prefix())
    }

    /// A request of this size. What is not cached is billed as it is in `like`, and any more of it as the latest cache
    /// write was.
    pub(in crate::session) fn usage(&self, size: Tokens, cached: Tokens, like: &Usage) -> Usage {
        let cached = cached.min(size);
        let uncached = size - cached;
        let known_uncached = like.input + like.cache_write;
        let written = |part: fn(&Usage) -> Tokens| {
            scale(uncached.min(known_uncached), part(like), known_uncached)
                + scale(uncached - known_uncached, part(&self.last_write), self.last_write.cache_write)
        };
        let cache_write = written(|usage| usage.cache_write);
        let mut usage = Usage::new((uncached - cache_write).0, like.output.0, cached.0, cache_write.0);
        usage.cache_write_1h = written(|usage| usage.cache_write_1h);
        usage.billed_like(like)
    }

    /// The seconds for which the cache is sure to be kept. A miss after a shorter pause had another cause.
    pub(super) fn lifetime(&self, model: &governor_core::ModelProfile) -> u64 {
        let Usage { cache_write, cache_write_1h, .. } = self.last_write;
        if cache_write > Tokens(0) && cache_write_1h >= cache_write {
            return model.long_cache_seconds.map_or(3_600, u64::from);
        }
        model.cache_seconds.map_or(cache::SHORTEST_LIFETIME, u64::from)
    }
}

#[cfg(test)]
mod tests {
    use governor_core::input::Seller;

    use super::*;

    #[test]
    fn an_estimate_has_the_seller_of_the_real_request() {
        let real = Usage { seller: Some(Seller::Groq), ..Usage::new(1_000, 10, 0, 0) };
        assert_eq!(CacheEstimate::default().usage(Tokens(1_000), Tokens(0), &real), real);
    }
}
