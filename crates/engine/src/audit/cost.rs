//! The price of a request.

use std::collections::BTreeMap;
use std::ops::{Add, AddAssign};

use governor_core::input::Usage;
use governor_core::policy::Prices;
use governor_core::{Decimal, State, Tokens, cache};
use serde::Serialize;

use super::estimate::scale;
use crate::BilledRequest;

/// Knows what requests cost. The engine has no list of prices of its own.
#[doc(hidden)]
pub trait PriceSource {
    /// The price of a request in a session whose policy states these prices; `None` if there is none.
    fn quote(&self, request: &BilledRequest, policy: &BTreeMap<String, Prices>) -> Option<Quote>;
}

/// The price of one request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub struct Quote {
    /// In US dollars.
    pub usd: Decimal,
    /// What each kind of token costs at this request. What is absent is taken from the session's policy.
    pub ratios: Prices,
}

/// An amount to pay.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// As a number of plain input tokens, which needs no price list.
    pub tokens: Tokens,
    /// In US dollars, if every request in it has a price.
    pub usd: Option<Decimal>,
    /// The dollars of the requests in it that have a price.
    #[serde(skip)]
    pub known_usd: Decimal,
}

impl Cost {
    /// The key by which costs are ranked: dollars first, and tokens among those that have no price.
    pub fn rank(&self) -> (Decimal, Tokens) {
        (self.known_usd, self.tokens)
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

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// What was paid for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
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

impl AddAssign for Bill {
    fn add_assign(&mut self, other: Self) {
        self.total += other.total;
        self.cached += other.cached;
        self.uncached += other.uncached;
        self.output += other.output;
    }
}

/// The prices at one request.
#[derive(Debug, Clone, Copy)]
pub(super) struct RequestPrices {
    read: Decimal,
    write: Decimal,
    output: Decimal,
    usd_per_token: Option<f64>,
}

impl RequestPrices {
    /// A price that the request itself records outranks that of the policy, unless `source` decides otherwise.
    pub(super) fn new(state: &State, request: &BilledRequest, source: Option<&dyn PriceSource>) -> Self {
        let policy = &state.setup().policy;
        let (rates, stated) = (state.rates(&request.model), policy.prices_for(&request.model));
        let quote = source.and_then(|source| source.quote(request, &policy.prices));
        let ratios = quote.map(|quote| quote.ratios).unwrap_or_default();
        let mut prices = Self {
            read: ratios.cache_read.unwrap_or(rates.cache_read),
            write: ratios.cache_write.or(stated.cache_write).unwrap_or(cache::WRITE_PRICE),
            output: ratios.output.unwrap_or(rates.output),
            usd_per_token: stated.usd_per_million.map(|usd| f64::from(usd) / 1e6),
        };
        let recorded = Some(request.usage.cost).filter(|cost| *cost > Decimal::default());
        if let (Some(usd), Tokens(tokens @ 1..)) =
            (quote.map(|quote| quote.usd).or(recorded), prices.cost(&request.usage).tokens)
        {
            prices.usd_per_token = Some(f64::from(usd) / tokens as f64);
        }
        prices
    }

    /// The same prices, but with this one for a cache read if it is given.
    pub(super) fn with_read_price(self, read: Option<Decimal>) -> Self {
        Self { read: read.unwrap_or(self.read), ..self }
    }

    /// The cost of the first `size` tokens of a prompt, which are the first to be found in the cache.
    pub(super) fn cost_of_start(&self, usage: &Usage, size: Tokens) -> Cost {
        let uncached =
            scale(self.bill(usage).uncached, size - usage.cache_read, usage.input + usage.cache_write);
        self.priced(Tokens(self.read.times(size.min(usage.cache_read).0)) + uncached)
    }

    pub(super) fn bill(&self, usage: &Usage) -> Bill {
        let at = |price: Decimal, count: Tokens| Tokens(price.times(count.0));
        let for_an_hour = usage.cache_write_1h.min(usage.cache_write);
        let uncached = usage.input
            + at(self.write, usage.cache_write - for_an_hour)
            + at(self.write.max(cache::HOUR_WRITE_PRICE), for_an_hour);
        let (cached, output) = (at(self.read, usage.cache_read), at(self.output, usage.output));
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
