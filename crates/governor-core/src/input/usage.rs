//! What a provider billed.

use std::ops::Add;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::Seller;
use crate::json::is_default;
use crate::units::{Decimal, Tokens};

/// The tokens of one request, as the provider reported them. The three input figures are disjoint.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    /// Prompt tokens that were neither read from the cache nor written to it.
    pub input: Tokens,
    /// Tokens of the reply, with its reasoning.
    pub output: Tokens,
    /// Prompt tokens read from the cache.
    pub cache_read: Tokens,
    /// Prompt tokens written to the cache.
    pub cache_write: Tokens,
    /// The part of `cacheWrite` that has the long lifetime: an hour at Anthropic, and 12 hours at OpenAI.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_1h: Tokens,
    /// The price in US dollars, if the host knows it.
    #[serde(skip_serializing_if = "is_default")]
    pub cost: Decimal,
    /// Web searches that the provider made and bills.
    #[serde(skip_serializing_if = "is_default")]
    pub web_searches: u32,
    /// The service tier that answered.
    #[serde(skip_serializing_if = "is_default")]
    pub tier: Tier,
    /// Whether the request had to be served in one region, which costs more.
    #[serde(skip_serializing_if = "is_default")]
    pub regional: bool,
    /// The part of `output` that is generated images, which cost more.
    #[serde(skip_serializing_if = "is_default")]
    pub image_output: Tokens,
    /// Who served the request, if that was not the model's maker.
    #[serde(skip_serializing_if = "is_default")]
    pub seller: Option<Seller>,
}

/// A service tier. Faster ones cost more.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    /// The usual speed and price.
    #[default]
    Standard,
    /// Slower and cheaper.
    Flex,
    /// Anthropic's fast mode, and the tier that OpenAI calls `fast` or `priority`.
    Fast,
    /// OpenAI's fastest tier.
    Ultrafast,
}

impl Tier {
    /// The tier of a provider's `service_tier` or `speed`.
    pub fn named(name: &str) -> Self {
        match name {
            "flex" => Self::Flex,
            "fast" | "priority" => Self::Fast,
            "ultrafast" => Self::Ultrafast,
            _ => Self::Standard,
        }
    }
}

impl Usage {
    /// Usage with no one-hour writes and no price.
    pub fn new(input: u64, output: u64, cache_read: u64, cache_write: u64) -> Self {
        let [input, output, cache_read, cache_write] = [input, output, cache_read, cache_write].map(Tokens);
        Self { input, output, cache_read, cache_write, ..Self::default() }
    }

    /// These tokens, on the terms on which `other` was billed and with its charges beside tokens.
    #[must_use]
    pub fn billed_like(self, other: &Self) -> Self {
        let Self { input, output, cache_read, cache_write, cache_write_1h, cost, .. } = self;
        Self { input, output, cache_read, cache_write, cache_write_1h, cost, ..*other }
    }

    /// The size of the whole prompt.
    pub fn prompt(&self) -> Tokens {
        self.input + self.cache_read + self.cache_write
    }
}

/// The tier, the region and the seller are those of the left side.
impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input + other.input,
            output: self.output + other.output,
            cache_read: self.cache_read + other.cache_read,
            cache_write: self.cache_write + other.cache_write,
            cache_write_1h: self.cache_write_1h + other.cache_write_1h,
            image_output: self.image_output + other.image_output,
            cost: self.cost + other.cost,
            web_searches: self.web_searches.saturating_add(other.web_searches),
            ..self
        }
    }
}

/// Usage as a host sends it. Every field is optional, so figures under a provider's own names would otherwise be
/// read as zero. They cannot be translated here, because providers disagree on whether input includes the cache.
#[derive(Deserialize)]
#[serde(try_from = "Map<String, Value>")]
struct CheckedUsage(Usage);

impl TryFrom<Map<String, Value>> for CheckedUsage {
    type Error = String;

    fn try_from(fields: Map<String, Value>) -> Result<Self, String> {
        let is_foreign = |name: &&String| name.to_ascii_lowercase().contains("token") || name.contains('_');
        if let Some(name) = fields.keys().find(is_foreign)
            && !fields.contains_key("input")
        {
            return Err(format!(
                "`{name}` is not read: give `input`, `output`, `cacheRead` and `cacheWrite`"
            ));
        }
        serde_path_to_error::deserialize(Value::Object(fields)).map(Self).map_err(|error| error.to_string())
    }
}

pub(super) fn checked<'de, D: Deserializer<'de>>(usage: D) -> Result<Usage, D::Error> {
    CheckedUsage::deserialize(usage).map(|CheckedUsage(usage)| usage)
}

pub(super) fn checked_if_given<'de, D: Deserializer<'de>>(usage: D) -> Result<Option<Usage>, D::Error> {
    Ok(Option::deserialize(usage)?.map(|CheckedUsage(usage)| usage))
}
