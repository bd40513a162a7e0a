//! What the rules know of a model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cache;
use crate::units::{Decimal, Tokens, is_default};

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

/// Anthropic's model families, and the first version of each that signs its reasoning.
const SIGNED_FROM: [(&str, (u32, u32)); 5] =
    [("opus", (5, 5)), ("sonnet", (5, 5)), ("haiku", (5, 5)), ("fable", (5, 1)), ("mythos", (5, 1))];

/// Whether editing an old message would invalidate this model's reasoning. Any Anthropic model that is not
/// known to be older counts.
pub(crate) fn signs_thinking(model: &str) -> bool {
    let model = model.to_ascii_lowercase();
    let words = || model.split(|c: char| !c.is_ascii_alphanumeric());
    let Some((_, signed_from)) =
        SIGNED_FROM.into_iter().find(|(family, _)| words().any(|word| word == *family))
    else {
        return model.contains("claude") || model.contains("anthropic");
    };
    // Longer numbers are dates.
    let mut version = words()
        .skip_while(|word| word.parse::<u32>().is_err())
        .map_while(|word| word.parse::<u32>().ok().filter(|_| word.len() <= 2));
    version.next().is_none_or(|major| (major, version.next().unwrap_or(0)) >= signed_from)
}

#[cfg(test)]
mod tests {
    use super::signs_thinking;

    #[test]
    fn newer_and_unknown_anthropic_models_sign() {
        let signed =
            ["claude-opus-5-5", "Claude-Fable-5.1", "claude-haiku-6", "claude-saga-1", "opus", "anthropic/x"];
        assert_eq!(signed.map(signs_thinking), [true; 6]);
        let unsigned = [
            "claude-opus-5",
            "claude-fable-5-20260601",
            "claude-3-7-sonnet-20250219",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "gpt-5.5",
        ];
        assert_eq!(unsigned.map(signs_thinking), [false; 5]);
    }
}
