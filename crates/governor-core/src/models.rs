//! What the rules know of a model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cache;
use crate::json::is_default;
use crate::units::{Decimal, Tokens};

/// A model's entry in the catalogue. Prices are multiples of plain input.
///
/// The default is the safe guess for a model that nobody knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ModelProfile {
    /// The price of a token read from the cache.
    pub cache_read: Decimal,
    /// The price of a token that the provider reports as written to the cache.
    pub cache_write: Decimal,
    /// The price of a token written for the long lifetime.
    pub long_cache_write: Decimal,
    /// The price of a token of output.
    pub output: Decimal,
    /// How long an unused cache lives, in seconds, if the provider states that.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_seconds: Option<u32>,
    /// The longer lifetime that a request can ask for, if there is one.
    #[serde(skip_serializing_if = "is_default")]
    pub long_cache_seconds: Option<u32>,
    /// The most tokens that a request can hold, if that is known.
    #[serde(skip_serializing_if = "is_default")]
    pub window: Option<Tokens>,
    /// Whether an edit of the history invalidates the reasoning after it.
    pub binds_reasoning: bool,
    /// Whether the provider rejects a tool call whose reasoning was removed.
    #[serde(skip_serializing_if = "is_default")]
    pub needs_reasoning: bool,
}

impl ModelProfile {
    /// How much more it costs to write these tokens for the long lifetime than for the short one.
    pub fn long_lifetime_premium(&self, written: Tokens) -> Tokens {
        self.long_cache_write * written - self.cache_write * written
    }
}

impl Default for ModelProfile {
    fn default() -> Self {
        Self {
            cache_read: cache::READ_PRICE,
            cache_write: cache::WRITE_PRICE,
            long_cache_write: cache::HOUR_WRITE_PRICE,
            output: cache::OUTPUT_PRICE,
            cache_seconds: None,
            long_cache_seconds: None,
            window: None,
            binds_reasoning: true,
            needs_reasoning: false,
        }
    }
}
