//! Estimates the usage that a session would have had with another context, from the usage that it did have.

use governor_core::input::Usage;
use governor_core::{Tokens, cache};

/// Which of the two contexts had old text changed since the last request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Edited {
    Known,
    /// The known one, because the rules took the cache to have expired.
    KnownAfterPause,
    Estimated,
    Both,
}

/// The context that was not sent: the governed one of a recorded session, or the untouched one of a live session.
/// Its cache is as warm as the known context's, unless only one of the two was edited. So if it does not differ
/// from the known context, it has exactly the known usage.
#[derive(Debug, Default)]
pub(super) struct EstimatedContext {
    /// The part of every prompt that precedes the conversation, and stays cached when that is edited.
    prefix: Option<Tokens>,
    /// The sizes of the last prompt: the known one, then the estimated one.
    last: Option<(Tokens, Tokens)>,
    edited: Option<Edited>,
    /// The latest request that wrote to the cache.
    last_write: Usage,
}

impl EstimatedContext {
    pub(super) fn note(&mut self, edited: Edited) {
        self.edited =
            Some(if self.edited.is_some_and(|before| before != edited) { Edited::Both } else { edited });
    }

    /// The estimated request in place of `known`, with `less` tokens left out and `more` added.
    pub(super) fn follow(&mut self, known: &Usage, less: Tokens, more: Tokens) -> Usage {
        let prefix = *self.prefix.get_or_insert(cache::stable_prefix(known.prompt()));
        let size = (known.prompt() - less).max(prefix.min(known.prompt())) + more;
        let cached = match (self.last, self.edited.take()) {
            (None, _) | (_, Some(Edited::Both)) => known.cache_read,
            (_, Some(Edited::Estimated)) => known.cache_read.min(prefix),
            // If more than the prefix was still cached, the rules had guessed wrong.
            (_, Some(Edited::KnownAfterPause)) if known.cache_read <= prefix => known.cache_read,
            (Some((_, own_size)), Some(Edited::Known | Edited::KnownAfterPause)) => own_size,
            // A cache that works in blocks misses a few tokens at the end, however long the prompt is.
            (Some((known_size, own_size)), None)
                if cache::hit(known, known_size) && own_size > known_size =>
            {
                known.cache_read + (own_size - known_size)
            }
            (Some((known_size, own_size)), None) => {
                // The two differ only after the prefix, so what is cached of that part scales with it.
                let (hit, span) = (known.cache_read.min(known_size) - prefix, known_size - prefix);
                known.cache_read - hit + scale(own_size - prefix, hit, span)
            }
        };
        if known.cache_write > Tokens(0) {
            self.last_write = *known;
        }
        self.last = Some((known.prompt(), size));
        self.usage(size, cached.min(size), known)
    }

    /// A known request that the estimated context would not have made.
    pub(super) fn skip(&mut self, known: &Usage) {
        self.last = self.last.map(|(_, own_size)| (known.prompt(), own_size));
    }

    /// A request of the estimated context alone, straight after its last one, with `more` tokens appended.
    pub(super) fn append(&mut self, more: Tokens, output: Tokens) -> Usage {
        let (known_size, own_size) = self.last.unwrap_or_default();
        self.last = Some((known_size, own_size + more));
        self.usage(own_size + more, own_size, &Usage::new(0, output.0, 0, 0))
    }

    /// What is not cached is billed as it is in `like`, and any more of it as the latest cache write was.
    fn usage(&self, size: Tokens, cached: Tokens, like: &Usage) -> Usage {
        let (uncached, known_size) = (size - cached, like.input + like.cache_write);
        let (alike, surplus) = (uncached.min(known_size), uncached - known_size);
        let written = |part: fn(&Usage) -> Tokens| {
            scale(alike, part(like), known_size)
                + scale(surplus, part(&self.last_write), self.last_write.cache_write)
        };
        let cache_write = written(|usage| usage.cache_write);
        let mut usage = Usage::new((uncached - cache_write).0, like.output.0, cached.0, cache_write.0);
        (usage.tier, usage.regional, usage.web_searches) = (like.tier, like.regional, like.web_searches);
        usage.cache_write_1h = written(|usage| usage.cache_write_1h);
        usage
    }
}

/// `count × part / whole`, and nothing where there is no whole.
pub(super) fn scale(count: Tokens, part: Tokens, whole: Tokens) -> Tokens {
    let scaled = (u128::from(count.0) * u128::from(part.0)).checked_div(whole.0.into()).unwrap_or(0);
    Tokens(scaled.try_into().unwrap_or(u64::MAX))
}
