//! What a provider billed. The proxy and the readers of transcripts both read it here, so they agree on a price.

mod gemini;
mod images;
mod reported;
mod stream;
#[cfg(test)]
mod tests;

use std::ops::Add;

use governor_core::Decimal;
use governor_core::input::Usage;
use serde::Deserialize;
use serde_json::Value;

pub use gemini::GeminiUsage;
pub(crate) use images::image_generation;
pub use reported::ApiUsage;
pub(crate) use stream::update;

/// A token count. Providers and gateways also write null, fractions and digits in a string.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "Value")]
pub struct Count(pub u64);

impl Add for Count {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl TryFrom<Value> for Count {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Self, Self::Error> {
        let number = match written {
            Value::Null => Some(0.0),
            Value::String(digits) => digits.trim().parse().ok(),
            other => other.as_f64(),
        };
        number
            .filter(|number| *number >= 0.0)
            .map(|number| Self(number as u64))
            .ok_or("not a count of tokens")
    }
}

/// A price in US dollars; zero if it is missing or impossible.
pub fn dollars(cost: Option<f64>) -> Decimal {
    cost.and_then(|cost| cost.try_into().ok()).unwrap_or_default()
}

/// Usage from a prompt size that includes the cached parts.
pub fn from_whole_prompt(prompt: Count, output: Count, read: Count, written: Count) -> Usage {
    Usage::new(prompt.0.saturating_sub(read.0).saturating_sub(written.0), output.0, read.0, written.0)
}

/// Whether an item of the Responses API is a billed search. Opening a page that a search found is free.
pub fn is_billed_search(kind: &str, action: &Value) -> bool {
    kind == "web_search_call" && action["type"].as_str().is_none_or(|action| action == "search")
}
