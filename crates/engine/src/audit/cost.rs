//! The price of a request.

use std::ops::{Add, AddAssign};

use governor_core::input::Usage;
use governor_core::{Decimal, State, Tokens};
use serde::Serialize;

/// The price of a cache write that is kept for five minutes, as a multiple of plain input.
const WRITE: Decimal = Decimal::percent(125);
/// The same for an hour.
const WRITE_FOR_AN_HOUR: Decimal = Decimal::percent(200);

/// An amount to pay.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// As a number of plain input tokens, which needs no price list.
    pub tokens: Tokens,
    /// In US dollars, if the transcript or the policy gives a price for every request in it.
    pub usd: Option<Decimal>,
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let usd = match (self.tokens, other.tokens) {
            (_, Tokens(0)) => self.usd,
            (Tokens(0), _) => other.usd,
            _ => self.usd.zip(other.usd).map(|(one, other)| one + other),
        };
        Self { tokens: self.tokens + other.tokens, usd }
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
pub(super) struct Tariff {
    read: Decimal,
    write: Decimal,
    output: Decimal,
    usd_per_token: Option<f64>,
}

impl Tariff {
    /// A price in `billed`, the request as it was really made, outranks that of the policy.
    pub(super) fn new(state: &State, model: &str, billed: &Usage) -> Self {
        let (rates, stated) = (state.rates(model), state.setup().policy.prices_for(model));
        let listed = Self {
            read: rates.cache_read,
            write: stated.cache_write.unwrap_or(WRITE),
            output: rates.output,
            usd_per_token: stated.usd_per_million.map(|usd| f64::from(usd) / 1e6),
        };
        match listed.cost(billed).tokens.0 {
            tokens @ 1.. if billed.cost > Decimal::default() => {
                Self { usd_per_token: Some(f64::from(billed.cost) / tokens as f64), ..listed }
            }
            _ => listed,
        }
    }

    pub(super) fn bill(&self, usage: &Usage) -> Bill {
        let at = |price: Decimal, count: Tokens| Tokens(price.times(count.0));
        let for_an_hour = usage.cache_write_1h.min(usage.cache_write);
        let uncached = usage.input
            + at(self.write, usage.cache_write - for_an_hour)
            + at(self.write.max(WRITE_FOR_AN_HOUR), for_an_hour);
        let (cached, output) = (at(self.read, usage.cache_read), at(self.output, usage.output));
        Bill { total: self.priced(cached + uncached + output), cached, uncached, output }
    }

    pub(super) fn cost(&self, usage: &Usage) -> Cost {
        self.bill(usage).total
    }

    /// This many plain input tokens.
    pub(super) fn priced(&self, tokens: Tokens) -> Cost {
        Cost { tokens, usd: self.usd_per_token.and_then(|usd| (usd * tokens.0 as f64).try_into().ok()) }
    }
}
