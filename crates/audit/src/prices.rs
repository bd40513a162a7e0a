//! What a request costs in US dollars.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use genai_prices::{Calculator, PriceRequest, UsageKey};
use governor_core::input::Usage;
use governor_core::policy::Prices;
use governor_core::{Decimal, Policy, PolicyTable, Timestamp, Tokens, cache};
use governor_engine::BilledRequest;
use governor_engine::audit::{PriceSource, Quote};

use crate::ledger::SessionBill;
use crate::price_file::{self, PriceFile, PriceFileError};
use crate::rate_cache::RateCache;

/// What Anthropic's fast mode costs, as a multiple of the usual price, by a part of the model's name. The list
/// has no entries for it.
const FAST_MODE: [(&str, f64); 3] = [("opus-4-6", 6.0), ("opus-4-7", 6.0), ("claude", 2.0)];

/// The first day for which the list has the prices of OpenAI's fast tier: 12 October 2026.
const FAST_TIER_LISTED: Timestamp = Timestamp(1_791_763_200_000);

type PriceTable = BTreeMap<String, Prices>;

/// The prices of all models. The first of these that knows a request prices it:
///
/// 1. a [price file](PriceList::with_file) that states the model's price;
/// 2. the cost that the host recorded with the request;
/// 3. a [policy](PriceList::with_policy), or the one under which the session was governed live;
/// 4. the providers' list prices at the time of the request, which are built in.
#[derive(Debug)]
pub struct PriceList {
    file: PriceTable,
    policy: PriceTable,
    /// A newer list than the built-in one.
    list: Option<Calculator>,
    /// The prices that every policy has without stating them.
    built_in: PriceTable,
    rates: RateCache,
}

impl Default for PriceList {
    fn default() -> Self {
        let built_in = PolicyTable::default().get("default").prices.clone();
        Self {
            file: PriceTable::new(),
            policy: PriceTable::new(),
            list: None,
            built_in,
            rates: RateCache::default(),
        }
    }
}

impl PriceList {
    /// Adds the prices in a file. That is a table by model in TOML or JSON, as under a policy's `prices`, or the
    /// `data.json` of the genai-prices project.
    pub fn with_file(self, text: &str) -> Result<Self, PriceFileError> {
        Ok(match price_file::parse(text)? {
            PriceFile::Table(file) => Self { file, ..self },
            PriceFile::List(list) => Self { list: Some(list), ..self },
        })
    }

    /// Adds the prices that a policy states.
    #[must_use]
    pub fn with_policy(self, policy: &Policy) -> Self {
        let own =
            policy.prices.iter().map(|(key, prices)| (key.clone(), self.without_built_in(key, *prices)));
        Self { policy: own.filter(|(_, prices)| *prices != Prices::default()).collect(), ..self }
    }

    /// Decodes the built-in list, which takes tens of milliseconds. Call it on another thread to save that time.
    pub fn preload() {
        _ = Calculator::bundled();
    }

    /// The price of a request; `None` if its model has none, or it has no usage.
    pub fn usd(&self, request: &BilledRequest) -> Option<Decimal> {
        self.price(request, &PriceTable::new())
    }

    /// The same for a request of a session, whose own policy may state prices.
    pub fn usd_in(&self, session: &SessionBill, request: &BilledRequest) -> Option<Decimal> {
        self.price(request, &session.prices)
    }

    fn price(&self, request: &BilledRequest, own_policy: &PriceTable) -> Option<Decimal> {
        let is_in_file = stated(&self.file, &request.model, |_, prices| prices) != Prices::default();
        if request.usage.cost > Decimal::default() && !is_in_file {
            return Some(request.usage.cost);
        } else if request.usage == Usage::default() {
            return None;
        }
        let stated = self.stated_for(&request.model, own_policy);
        let usd = match stated.usd_per_million {
            Some(usd) => {
                f64::from(usd) / 1e6 * weighted(&request.usage, or(stated, self.usual_ratios(&request.model)))
            }
            None if stated == Prices::default() => self.listed(request, &request.usage)?,
            None => {
                let (usd_per_token, ratios) = self.listed_ratios(request)?;
                usd_per_token * weighted(&request.usage, or(stated, ratios))
            }
        };
        usd.try_into().ok()
    }

    /// The prices that the user has given for a model, without those that a policy has built in.
    fn stated_for(&self, model: &str, own_policy: &PriceTable) -> Prices {
        let own = stated(own_policy, model, |key, prices| self.without_built_in(key, prices));
        let [file, policy] = [&self.file, &self.policy].map(|table| stated(table, model, |_, prices| prices));
        or(file, or(policy, own))
    }

    fn without_built_in(&self, key: &str, mut prices: Prices) -> Prices {
        let built_in = self.built_in.get(key).copied().unwrap_or_default();
        prices.cache_read.take_if(|price| built_in.cache_read == Some(*price));
        prices.output.take_if(|price| built_in.output == Some(*price));
        prices.cache_seconds = None;
        prices
    }

    fn usual_ratios(&self, model: &str) -> Prices {
        stated(&self.built_in, model, |_, prices| prices)
    }

    /// The list price of a plain input token at this request, and the other prices as multiples of it.
    fn listed_ratios(&self, request: &BilledRequest) -> Option<(f64, Prices)> {
        // Each probe has the request's own prompt size, on which the tier depends.
        let size = request.usage.prompt().0.max(1);
        let price = |usage: Usage| self.listed(request, &usage);
        let input = price(Usage::new(size, 0, 0, 0))?;
        let ratio = |usd: f64| (usd / input).try_into().ok();
        let mut ratios = Prices::default();
        ratios.cache_read = ratio(price(Usage::new(0, 0, size, 0))?);
        ratios.cache_write = ratio(price(Usage::new(0, 0, 0, size))?);
        ratios.output = ratio(price(Usage::new(size, size, 0, 0))? - input);
        Some((input / size as f64, ratios))
    }

    /// The list price of `usage` at the model, time and speed of `request`.
    fn listed(&self, request: &BilledRequest, usage: &Usage) -> Option<f64> {
        let look_up = |at, usage: &Usage| self.look_up(request, at, usage);
        // The cache relies on the shape of the built-in list.
        if self.list.is_some() {
            look_up(request.at, usage)
        } else {
            self.rates.price(request, usage, look_up)
        }
    }

    fn look_up(&self, request: &BilledRequest, at: Timestamp, usage: &Usage) -> Option<f64> {
        let calculator = self.list.as_ref().unwrap_or_else(|| Calculator::bundled());
        let mut counts = genai_prices::Usage::new();
        for (key, Tokens(count)) in [
            (UsageKey::INPUT_TOKENS, usage.prompt()),
            (UsageKey::OUTPUT_TOKENS, usage.output),
            (UsageKey::CACHE_READ_TOKENS, usage.cache_read),
            (UsageKey::CACHE_WRITE_TOKENS, usage.cache_write),
            (UsageKey::CACHE_WRITE_1H_TOKENS, usage.cache_write_1h.min(usage.cache_write)),
        ] {
            counts.insert(key, count as f64);
        }
        // Gateways put the provider before the model, and Claude Code the size of the window after it.
        let model = request.model.trim().split('[').next().unwrap_or_default();
        let bare_model = model.rsplit('/').next().unwrap_or(model);
        let price = |at: Timestamp, tier: Option<&'static str>| {
            let calculate = |mut asked: PriceRequest<'_>| {
                asked.timestamp = u64::try_from(at.0)
                    .ok()
                    .filter(|at| *at > 0)
                    .map(|at| SystemTime::UNIX_EPOCH + Duration::from_millis(at));
                asked.price_context.extend(tier.map(|tier| ("service_tier", tier)));
                calculator.calculate(&asked).ok().map(|price| price.total_price)
            };
            let through = |provider| calculate(PriceRequest::new(model, &counts).with_provider_id(provider));
            calculate(PriceRequest::new(bare_model, &counts))
                .or_else(|| through("aws"))
                .or_else(|| through("openrouter"))
        };
        let usual = price(at, None)?;
        if !request.fast {
            return Some(usual);
        }
        let tier_factor = || {
            let at = at.max(FAST_TIER_LISTED);
            Some(price(at, Some("priority"))? / price(at, None)?).filter(|factor| factor.is_finite())
        };
        let known = FAST_MODE.iter().find(|(name, _)| model.to_lowercase().replace('.', "-").contains(name));
        Some(usual * known.map(|&(_, factor)| factor).or_else(tier_factor).unwrap_or(1.0))
    }
}

impl PriceSource for PriceList {
    fn quote(&self, request: &BilledRequest, policy: &PriceTable) -> Option<Quote> {
        let stated = self.stated_for(&request.model, policy);
        let listed = self.listed_ratios(request).filter(|_| stated.usd_per_million.is_none());
        let ratios = or(stated, listed.map(|(_, ratios)| ratios).unwrap_or_default());
        Some(Quote { usd: self.price(request, policy)?, ratios })
    }
}

/// What a table states for a model. Every key that occurs in the model's name applies, and a longer one wins.
fn stated(table: &PriceTable, model: &str, select: impl Fn(&str, Prices) -> Prices) -> Prices {
    if table.is_empty() {
        return Prices::default();
    }
    let model = model.to_ascii_lowercase();
    let mut entries: Vec<_> = table.iter().filter(|(key, _)| model.contains(key.as_str())).collect();
    entries.sort_by_key(|(key, _)| key.len());
    entries.into_iter().fold(Prices::default(), |general, (key, prices)| or(select(key, *prices), general))
}

/// `first`, with `second` in place of what it does not state.
fn or(mut first: Prices, second: Prices) -> Prices {
    first.usd_per_million = first.usd_per_million.or(second.usd_per_million);
    first.cache_read = first.cache_read.or(second.cache_read);
    first.cache_write = first.cache_write.or(second.cache_write);
    first.output = first.output.or(second.output);
    first
}

/// A request's usage as a number of plain input tokens.
fn weighted(usage: &Usage, ratios: Prices) -> f64 {
    let write = ratios.cache_write.unwrap_or(cache::WRITE_PRICE);
    let for_an_hour = usage.cache_write_1h.min(usage.cache_write);
    let parts = [
        (usage.input, Decimal::ONE),
        (usage.cache_read, ratios.cache_read.unwrap_or(cache::READ_PRICE)),
        (usage.cache_write - for_an_hour, write),
        (for_an_hour, write.max(cache::HOUR_WRITE_PRICE)),
        (usage.output, ratios.output.unwrap_or(cache::OUTPUT_PRICE)),
    ];
    parts.into_iter().map(|(Tokens(count), price)| count as f64 * f64::from(price)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remembered_rates_give_the_lists_own_price_at_every_tier_and_hour() {
        let prices = PriceList::default();
        for model in
            ["claude-sonnet-4-5", "claude-opus-4-6", "gpt-5.6-sol", "gemini-2.5-pro", "deepseek-chat"]
        {
            for size in [900, 32_000, 199_999, 200_000, 200_001, 272_001, 524_289, 20_000_000] {
                // From August 2025 on, in steps that reach many times of day.
                for at in (0..12).map(|step| Timestamp(1_754_000_000_000 + step * 3_464_000_000)) {
                    let mut usage = Usage::new(size - 700, 90, 500, 200);
                    usage.cache_write_1h = Tokens(50);
                    let request = BilledRequest::new(model, at, usage);
                    let remembered = prices.listed(&request, &usage).unwrap();
                    let listed = prices.look_up(&request, at, &usage).unwrap();
                    assert!((remembered - listed).abs() < 1e-9, "{request:?}: {remembered}, not {listed}");
                }
            }
        }
    }
}
