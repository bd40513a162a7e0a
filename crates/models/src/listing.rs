//! A model's list prices, in the JSON format of the genai-prices project.

use std::collections::BTreeMap;
use std::str::FromStr;

use chrono::{DateTime, NaiveDate, NaiveTime};
use governor_core::input::Tier;
use governor_core::{Timestamp, Tokens};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Listing {
    pub context_window: Option<Tokens>,
    prices: History,
    #[serde(default)]
    price_variants: Vec<Entry>,
}

impl Listing {
    /// The prices in force at a time. Later entries win, and the first holds if no other does.
    pub(crate) fn prices_at(&self, at: Timestamp) -> Option<&Prices> {
        match &self.prices {
            History::Fixed(prices) => Some(prices),
            History::Changing(entries) => {
                let in_force = entries.iter().rfind(|entry| entry.constraint.holds_at(at));
                in_force.or(entries.first()).map(|entry| &entry.prices)
            }
        }
    }

    /// What a tier costs as a multiple of the standard one. Before the list's first entry for it, that entry holds.
    pub(crate) fn tier_factor(&self, tier: Tier, at: Timestamp) -> Option<f64> {
        let is_of_tier = |entry: &&Entry| {
            entry.when.len() == 1
                && entry.when.values().any(|name| name.as_str().is_some_and(|name| Tier::named(name) == tier))
        };
        let variants = || self.price_variants.iter().filter(is_of_tier);
        let variant =
            variants().find(|entry| entry.constraint.holds_at(at)).or_else(|| variants().next_back())?;
        let standard = self.prices_at(at.max(variant.constraint.start().unwrap_or(at)))?;
        let base = |prices: &Prices| Some(prices.input_mtok.as_ref()?.at_size(Tokens(0)));
        Some(base(&variant.prices)? / base(standard)?).filter(|factor| factor.is_finite())
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged)]
enum History {
    Changing(Vec<Entry>),
    Fixed(Box<Prices>),
}

#[derive(Debug, Clone, Deserialize)]
struct Entry {
    /// The request's settings to which the prices apply, such as its service tier.
    #[serde(default)]
    when: BTreeMap<String, serde_json::Value>,
    #[serde(default)]
    constraint: Constraint,
    prices: Prices,
}

/// The first day of a price, or the hours of each day in which it holds, in UTC.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Constraint {
    #[serde(deserialize_with = "parsed")]
    start_date: Option<NaiveDate>,
    #[serde(deserialize_with = "parsed")]
    start_time: Option<NaiveTime>,
    #[serde(deserialize_with = "parsed")]
    end_time: Option<NaiveTime>,
}

impl Constraint {
    fn start(&self) -> Option<Timestamp> {
        Some(Timestamp(self.start_date?.and_time(NaiveTime::MIN).and_utc().timestamp_millis()))
    }

    fn holds_at(&self, at: Timestamp) -> bool {
        let time = DateTime::from_timestamp_millis(at.0).unwrap_or_default().time();
        let is_in_hours = self.start_time.zip(self.end_time).is_none_or(|(start, end)| {
            if start <= end { (start..end).contains(&time) } else { !(end..start).contains(&time) }
        });
        is_in_hours && self.start().is_none_or(|start| start <= at)
    }
}

fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err = chrono::ParseError>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    String::deserialize(field)?.trim_end_matches('Z').parse().map(Some).map_err(D::Error::custom)
}

/// US dollars for a million tokens, or for a thousand searches.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Prices {
    pub input_mtok: Option<Price>,
    pub cache_read_mtok: Option<Price>,
    pub cache_write_mtok: Option<Price>,
    pub cache_write_1h_mtok: Option<Price>,
    pub output_mtok: Option<Price>,
    pub output_image_mtok: Option<Price>,
    pub web_searches_kcount: Option<Price>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged)]
pub(crate) enum Price {
    Flat(f64),
    BySize { base: f64, tiers: Vec<LongContext> },
}

/// The price of all tokens of a request whose prompt is larger than `start`.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct LongContext {
    start: Tokens,
    price: f64,
}

impl Price {
    pub(crate) fn at_size(&self, prompt: Tokens) -> f64 {
        match self {
            Self::Flat(price) => *price,
            Self::BySize { base, tiers } => {
                tiers.iter().rfind(|tier| prompt > tier.start).map_or(*base, |tier| tier.price)
            }
        }
    }
}
