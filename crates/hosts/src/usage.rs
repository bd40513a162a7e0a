//! Token counts, as Anthropic's and OpenAI's APIs report them.

use governor_core::input::Usage;
use governor_core::{Decimal, Tokens};
use serde::Deserialize;

/// A token count. Providers also write null and fractions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Option<f64>")]
pub(crate) struct Count(pub u64);

impl From<Option<f64>> for Count {
    fn from(count: Option<f64>) -> Self {
        Self(count.unwrap_or(0.0) as u64)
    }
}

/// A price in US dollars; zero if it is missing or impossible.
pub(crate) fn dollars(cost: Option<f64>) -> Decimal {
    cost.and_then(|cost| cost.try_into().ok()).unwrap_or_default()
}

/// Usage from a prompt size that includes the cached parts.
pub(crate) fn from_whole_prompt(prompt: Count, output: Count, read: Count, written: Count) -> Usage {
    Usage::new(prompt.0.saturating_sub(read.0).saturating_sub(written.0), output.0, read.0, written.0)
}

/// The `usage` of a response from either API.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct ApiUsage {
    input_tokens: Count,
    output_tokens: Count,
    cache_read_input_tokens: Count,
    cache_creation_input_tokens: Count,
    cache_creation: Option<Details>,
    prompt_tokens: Option<Count>,
    completion_tokens: Count,
    prompt_tokens_details: Option<Details>,
    cost: Option<f64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Details {
    ephemeral_1h_input_tokens: Count,
    cached_tokens: Count,
}

impl From<ApiUsage> for Usage {
    fn from(api: ApiUsage) -> Self {
        let written = api.cache_creation_input_tokens;
        let mut usage = match api.prompt_tokens {
            Some(prompt) => {
                let read = api.prompt_tokens_details.unwrap_or_default().cached_tokens;
                from_whole_prompt(prompt, api.completion_tokens, read, written)
            }
            None => {
                Self::new(api.input_tokens.0, api.output_tokens.0, api.cache_read_input_tokens.0, written.0)
            }
        };
        usage.cache_write_1h = Tokens(api.cache_creation.unwrap_or_default().ephemeral_1h_input_tokens.0);
        usage.cost = dollars(api.cost);
        usage
    }
}
