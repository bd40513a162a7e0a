//! The model of a provider's prompt cache, for the rules and for reports alike.
//!
//! A prompt begins with a stable prefix, the system prompt and the tool definitions, and the conversation
//! follows. A request reads from the cache what the previous request sent. An edit of the conversation leaves
//! only the stable prefix there, and a long pause or a change of model leaves nothing.

use crate::input::Usage;
use crate::units::{Decimal, Tokens};

/// The price of a cache read on most models, as a multiple of plain input.
pub const READ_PRICE: Decimal = Decimal::percent(10);
/// The price of a cache write, where the provider bills one.
pub const WRITE_PRICE: Decimal = Decimal::percent(125);
/// The price of a cache write that is kept for an hour.
pub const HOUR_WRITE_PRICE: Decimal = Decimal::percent(200);
/// The price of output on most models.
pub const OUTPUT_PRICE: Decimal = Decimal::percent(500);

/// No cache expires in fewer seconds, so a miss after a shorter pause had another cause.
pub const SHORTEST_LIFETIME: u64 = 300;

const MAX_STABLE_PREFIX: Tokens = Tokens(20_000);

/// How much of a session's first prompt is taken to stay cached when the conversation is edited.
pub fn stable_prefix(first_prompt: Tokens) -> Tokens {
    first_prompt.min(MAX_STABLE_PREFIX)
}

/// Whether a request missed the cache, which should have held `expected` tokens.
pub fn missed(usage: &Usage, expected: Tokens) -> bool {
    usage.cache_read.0 <= expected.0 / 2
}

/// Whether a request found nearly all of the `expected` tokens in the cache.
pub fn hit(usage: &Usage, expected: Tokens) -> bool {
    usage.cache_read.0 >= expected.0 - expected.0 / 10
}

/// What one model's tokens cost, as multiples of plain input, and how much text they hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rates {
    /// A token read from the cache.
    pub cache_read: Decimal,
    /// A token that is not in the cache yet.
    pub cache_write: Decimal,
    /// A token of output.
    pub output: Decimal,
    /// How long the provider is taken to keep an unused cache.
    pub cache_seconds: u64,
    pub(crate) bytes_per_thousand: u64,
}

impl Rates {
    /// The estimated tokens in this much text.
    pub fn tokens(&self, bytes: u64) -> Tokens {
        Tokens(bytes.saturating_mul(1000) / self.bytes_per_thousand)
    }

    /// The estimated size of the text in this many tokens.
    pub(crate) fn bytes(&self, tokens: u32) -> u64 {
        u64::from(tokens) * self.bytes_per_thousand / 1000
    }

    /// The price of reading `tokens` from the cache in each of `requests` requests.
    pub(crate) fn carrying_cost(&self, tokens: Tokens, requests: u64) -> Tokens {
        Tokens(self.cache_read.times(tokens.0.saturating_mul(requests)))
    }

    /// How much more it costs to write `tokens` to the cache than to read them from it.
    pub(crate) fn rewrite_cost(&self, tokens: Tokens) -> Tokens {
        self.cache_write * tokens - self.cache_read * tokens
    }
}
