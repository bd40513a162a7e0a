//! The price of a request.

use std::collections::BTreeMap;
use std::ops::Add;

use derive_more::AddAssign;
use governor_core::input::Usage;
use governor_core::policy::Prices;
use governor_core::{Decimal, ModelProfile, Tokens};
use serde::{Deserialize, Serialize};

use crate::labels::{amount, dollars};
use crate::prices::PriceList;
use governor_engine::BilledRequest;

/// An amount to pay.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredCost")]
pub struct Cost {
    /// As a number of plain input tokens, which needs no price list.
    pub tokens: Tokens,
    /// In US dollars, if every request in it has a price.
    pub usd: Option<Decimal>,
    /// The dollars of the requests in it that have a price.
    #[serde(skip)]
    pub known_usd: Decimal,
}

/// The cost of one request, which either has a price or has none.
#[derive(Deserialize)]
struct StoredCost {
    tokens: Tokens,
    usd: Option<Decimal>,
}

impl From<StoredCost> for Cost {
    fn from(StoredCost { tokens, usd }: StoredCost) -> Self {
        Self { tokens, usd, known_usd: usd.unwrap_or_default() }
    }
}

impl Cost {
    /// The key by which costs are ranked: dollars first, and tokens among those that have no price.
    pub fn rank(&self) -> (Decimal, Tokens) {
        (self.known_usd, self.tokens)
    }

    /// This cost less another, or nothing if that is larger.
    pub(crate) fn less(self, other: Self) -> Self {
        let usd = (f64::from(self.known_usd) - f64::from(other.known_usd)).max(0.0);
        Self::new(self.tokens - other.tokens, (self.known_usd > Decimal::default()).then_some(usd))
    }

    /// This share of the cost.
    pub(super) fn scaled(self, part: Tokens, whole: Tokens) -> Self {
        let usd = self.usd.map(|usd| f64::from(usd) * part.0 as f64 / whole.0.max(1) as f64);
        Self::new(scale(self.tokens, part, whole), usd)
    }

    pub(super) fn new(tokens: Tokens, usd: Option<f64>) -> Self {
        let usd = usd.and_then(|usd| usd.try_into().ok());
        Self { tokens, usd, known_usd: usd.unwrap_or_default() }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let usd = match (self.tokens, other.tokens) {
            (_, Tokens(0)) => self.usd,
            (Tokens(0), _) => other.usd,
            _ => self.usd.zip(other.usd).map(|(one, other)| one + other),
        };
        Self { tokens: self.tokens + other.tokens, usd, known_usd: self.known_usd + other.known_usd }
    }
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// What was paid for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, AddAssign)]
#[serde(rename_all = "camelCase")]
pub struct Bill {
    /// Everything.
    pub total: Cost,
    /// Prompt tokens that came from the cache, as a number of plain input tokens.
    pub cached: Tokens,
    /// The other prompt tokens, likewise.
    pub uncached: Tokens,
    /// The replies, likewise.
    pub output: Tokens,
}

/// The totals of the requests, either with the governor or without it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Side {
    /// The bill.
    pub cost: Cost,
    /// All prompts together.
    pub sent: Tokens,
    /// The largest prompt.
    pub peak: Tokens,
    /// How often the host is taken to compact, beside the times that it really did.
    pub compactions: u64,
}

impl std::ops::AddAssign for Side {
    fn add_assign(&mut self, other: Self) {
        self.cost += other.cost;
        self.sent += other.sent;
        self.peak = self.peak.max(other.peak);
        self.compactions += other.compactions;
    }
}

/// The unit in which a report states costs: dollars, unless no request has a price.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Currency {
    /// US dollars.
    Dollars,
    /// Plain input tokens.
    Tokens,
}

impl Currency {
    /// The unit for a report with this total.
    pub fn of(total: Cost) -> Self {
        if total.usd.is_some() || total.known_usd > Decimal::default() { Self::Dollars } else { Self::Tokens }
    }

    /// The cost as a number in this unit.
    pub fn value(self, cost: Cost) -> f64 {
        match self {
            Self::Dollars => cost.known_usd.into(),
            Self::Tokens => cost.tokens.0 as f64,
        }
    }

    /// A cost in this unit. One that has no price is never shown as zero dollars.
    pub fn show(self, cost: Cost) -> String {
        match self {
            Self::Dollars if Self::of(cost) == Self::Tokens && cost.tokens > Tokens(0) => {
                "no price".to_owned()
            }
            Self::Dollars => dollars(cost.known_usd.into()),
            Self::Tokens => amount(cost.tokens),
        }
    }
}

/// The prices at one request.
#[derive(Debug, Clone, Copy)]
pub(super) struct RequestPrices {
    ratios: ModelProfile,
    usd_per_token: Option<f64>,
}

impl RequestPrices {
    /// The request's price in dollars is spread over its tokens, so that its parts add up to that price.
    pub(super) fn new(list: &PriceList, policy: &BTreeMap<String, Prices>, request: &BilledRequest) -> Self {
        let (ratios, usd) = list.ratios_and_usd(policy, request);
        let Tokens(tokens) = Self { ratios, usd_per_token: None }.cost(&request.usage).tokens;
        Self { ratios, usd_per_token: usd.map(|usd| f64::from(usd) / tokens.max(1) as f64) }
    }

    pub(super) fn ratios(&self) -> &ModelProfile {
        &self.ratios
    }

    /// What it costs more to write these tokens for the long lifetime, if the model has one.
    pub(super) fn long_lifetime_premium(&self, written: Tokens) -> Cost {
        self.priced(
            self.ratios.long_cache_seconds.map_or(Tokens(0), |_| self.ratios.long_lifetime_premium(written)),
        )
    }

    /// The same prices, but with this one for a cache read if it is given.
    pub(super) fn with_read_price(mut self, read: Option<Decimal>) -> Self {
        self.ratios.cache_read = read.unwrap_or(self.ratios.cache_read);
        self
    }

    /// The cost of the first `size` tokens of a prompt, which are the first to be found in the cache.
    pub(super) fn cost_of_start(&self, usage: &Usage, size: Tokens) -> Cost {
        let uncached =
            scale(self.bill(usage).uncached, size - usage.cache_read, usage.input + usage.cache_write);
        self.priced(self.ratios.cache_read * size.min(usage.cache_read) + uncached)
    }

    pub(super) fn bill(&self, usage: &Usage) -> Bill {
        let ratios = &self.ratios;
        let long = usage.cache_write_1h.min(usage.cache_write);
        let written = ratios.cache_write * (usage.cache_write - long) + ratios.long_cache_write * long;
        let cached = ratios.cache_read * usage.cache_read;
        let uncached = usage.input + written;
        let output = ratios.output * usage.output;
        Bill { total: self.priced(cached + uncached + output), cached, uncached, output }
    }

    pub(super) fn cost(&self, usage: &Usage) -> Cost {
        self.bill(usage).total
    }

    /// The cost of this many plain input tokens.
    pub(super) fn priced(&self, tokens: Tokens) -> Cost {
        Cost::new(tokens, self.usd_per_token.map(|usd| usd * tokens.0 as f64))
    }
}

/// `count × part / whole`, and nothing where there is no whole.
pub(super) fn scale(count: Tokens, part: Tokens, whole: Tokens) -> Tokens {
    let scaled = (u128::from(count.0) * u128::from(part.0)).checked_div(whole.0.into()).unwrap_or(0);
    Tokens(scaled.try_into().unwrap_or(u64::MAX))
}
