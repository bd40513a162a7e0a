//! The usage that a different context would have had, beside one whose usage is known.

use governor_core::Tokens;
use governor_core::input::Usage;

/// The most that a first prompt is taken to hold of system prompt and tool schemas.
const MAX_FLOOR: Tokens = Tokens(20_000);

/// Which of the two contexts had old text changed since the last request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Edited {
    Known,
    Twin,
    Both,
}

/// A context that never was. Its cache is as warm as the known one's, unless only one of them was edited, so
/// a twin that does not differ has exactly the known usage.
#[derive(Debug, Default)]
pub(super) struct Twin {
    /// The part of every prompt that precedes the conversation, and stays cached when that is edited.
    floor: Option<Tokens>,
    /// The sizes of the last prompt: the known one, then the twin's.
    last: Option<(Tokens, Tokens)>,
    edited: Option<Edited>,
    /// The latest request that wrote to the cache.
    last_write: Usage,
}

impl Twin {
    pub(super) fn note(&mut self, edited: Edited) {
        self.edited =
            Some(if self.edited.is_some_and(|before| before != edited) { Edited::Both } else { edited });
    }

    /// The twin's request in place of `known`, with `less` tokens left out and `more` added.
    pub(super) fn follow(&mut self, known: &Usage, less: Tokens, more: Tokens) -> Usage {
        let floor = *self.floor.get_or_insert(known.prompt().min(MAX_FLOOR));
        let size = (known.prompt() - less).max(floor.min(known.prompt())) + more;
        let cached = match (self.last, self.edited.take()) {
            (None, _) | (_, Some(Edited::Both)) => known.cache_read,
            (_, Some(Edited::Twin)) => known.cache_read.min(floor),
            (Some((_, own)), Some(Edited::Known)) => own,
            (Some((theirs, own)), None) => {
                // The two differ only after the floor, so what is cached of that part scales with it.
                let (hit, span) = (known.cache_read.min(theirs) - floor, theirs - floor);
                known.cache_read - hit + scale(own - floor, hit, span)
            }
        };
        if known.cache_write > Tokens(0) {
            self.last_write = *known;
        }
        self.last = Some((known.prompt(), size));
        self.usage(size, cached.min(size), known)
    }

    /// A known request that the twin would not have made.
    pub(super) fn skip(&mut self, known: &Usage) {
        self.last = self.last.map(|(_, own)| (known.prompt(), own));
    }

    /// A request of the twin alone, straight after its last one, with `more` tokens appended.
    pub(super) fn append(&mut self, more: Tokens, output: Tokens) -> Usage {
        let (theirs, own) = self.last.unwrap_or_default();
        self.last = Some((theirs, own + more));
        self.usage(own + more, own, &Usage::new(0, output.0, 0, 0))
    }

    /// What is not cached is billed as it is in `like`, and any more of it as the latest cache write was.
    fn usage(&self, size: Tokens, cached: Tokens, like: &Usage) -> Usage {
        let (uncached, theirs) = (size - cached, like.input + like.cache_write);
        let (alike, surplus) = (uncached.min(theirs), uncached - theirs);
        let written = |part: fn(&Usage) -> Tokens| {
            scale(alike, part(like), theirs)
                + scale(surplus, part(&self.last_write), self.last_write.cache_write)
        };
        let cache_write = written(|usage| usage.cache_write);
        let mut usage = Usage::new((uncached - cache_write).0, like.output.0, cached.0, cache_write.0);
        usage.cache_write_1h = written(|usage| usage.cache_write_1h);
        usage
    }
}

/// `count × part / whole`, and nothing where there is no whole.
pub(super) fn scale(count: Tokens, part: Tokens, whole: Tokens) -> Tokens {
    let scaled = (u128::from(count.0) * u128::from(part.0)).checked_div(whole.0.into()).unwrap_or(0);
    Tokens(scaled.try_into().unwrap_or(u64::MAX))
}
