//! Remembers what a token costs, because looking up each request in the list would take most of a report's time.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

use governor_core::input::Usage;
use governor_core::{Timestamp, Tokens};
use governor_engine::BilledRequest;

const DAY_MS: i64 = 24 * 3_600_000;
/// No off-peak window in the built-in list is shorter than this.
const WINDOW_MS: usize = 3 * 3_600_000;
/// The prompt sizes after which a tier usually begins, between the smallest and the largest size.
const TIER_BOUNDS: [u64; 9] = [0, 32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000, 10_000_000];

/// Dollars for a token of plain input, a cache read, a short cache write, one for an hour, and output.
#[derive(Debug, Clone, Copy)]
struct Rates([f64; 5]);

impl Rates {
    fn price(self, usage: &Usage) -> f64 {
        let for_an_hour = usage.cache_write_1h.min(usage.cache_write);
        let counts =
            [usage.input, usage.cache_read, usage.cache_write - for_an_hour, for_an_hour, usage.output];
        counts.into_iter().zip(self.0).map(|(Tokens(count), usd)| count as f64 * usd).sum()
    }
}

fn usage_of([input, read, write, for_an_hour, output]: [u64; 5]) -> Usage {
    let mut usage = Usage::new(input, output, read, write + for_an_hour);
    usage.cache_write_1h = Tokens(for_an_hour);
    usage
}

/// Fast mode, a day, and a position in [`TIER_BOUNDS`].
type Range = (bool, i64, usize);

/// What the list says of one model in one range.
#[derive(Debug, Clone, Copy)]
enum Listing {
    Even(Rates),
    /// The rates change within the range, so each request is looked up.
    Uneven,
    /// The model is not in the list, which takes longest to find out.
    Absent,
}

/// The listing of each model in each range.
#[derive(Debug, Default)]
pub(crate) struct RateCache(RwLock<BTreeMap<String, BTreeMap<Range, Listing>>>);

impl RateCache {
    /// What `look_up` would give for `usage` at the time of `request`.
    pub(crate) fn price(
        &self,
        request: &BilledRequest,
        usage: &Usage,
        look_up: impl Fn(Timestamp, &Usage) -> Option<f64>,
    ) -> Option<f64> {
        let tier = TIER_BOUNDS.partition_point(|&bound| bound < usage.prompt().0);
        let range = (request.fast, request.at.0.div_euclid(DAY_MS), tier);
        let models = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let known = models.get(&request.model).and_then(|ranges| ranges.get(&range)).copied();
        drop(models);
        let listing = known.unwrap_or_else(|| {
            let listing = match look_up(request.at, &usage_of([1, 0, 0, 0, 0])) {
                Some(_) => even_rates(range, &look_up).map_or(Listing::Uneven, Listing::Even),
                None => Listing::Absent,
            };
            let mut models = self.0.write().unwrap_or_else(PoisonError::into_inner);
            *models.entry(request.model.clone()).or_default().entry(range).or_insert(listing)
        });
        match listing {
            Listing::Even(rates) => Some(rates.price(usage)),
            Listing::Uneven => look_up(request.at, usage),
            Listing::Absent => None,
        }
    }
}

/// The rates at the start of a range, if they also give the right price at its other end and through its day.
fn even_rates((_, day, tier): Range, look_up: impl Fn(Timestamp, &Usage) -> Option<f64>) -> Option<Rates> {
    let (smallest, largest) = (TIER_BOUNDS.get(tier.checked_sub(1)?)? + 1, *TIER_BOUNDS.get(tier)?);
    let midnight = day.checked_mul(DAY_MS).filter(|midnight| (1..i64::MAX - DAY_MS).contains(midnight))?;
    let mut rates = [0.0; 5];
    for kind in 0..rates.len() {
        // The prompt's size selects the tier, so output is priced together with input, whose price is then subtracted.
        let mut counts = [if kind == 4 { smallest } else { 0 }, 0, 0, 0, 0];
        counts[kind] = smallest;
        let usd = look_up(Timestamp(midnight), &usage_of(counts))?;
        rates[kind] = usd / smallest as f64 - if kind == 4 { rates[0] } else { 0.0 };
    }
    let (rates, mixed) = (Rates(rates), usage_of([largest - 7_000, 4_000, 2_000, 1_000, 3_000]));
    let holds_at =
        |at| look_up(Timestamp(at), &mixed).is_some_and(|usd| (usd - rates.price(&mixed)).abs() < 1e-9);
    (midnight..midnight + DAY_MS).step_by(WINDOW_MS).all(holds_at).then_some(rates)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_model_that_is_not_listed_is_looked_up_once() {
        let (cache, look_ups) = (RateCache::default(), Cell::new(0));
        let request = BilledRequest::new("made-up", Timestamp(DAY_MS), usage_of([100, 0, 0, 0, 10]));
        let look_up = |_, _: &Usage| {
            look_ups.set(look_ups.get() + 1);
            None
        };
        (0..5).for_each(|_| assert_eq!(cache.price(&request, &request.usage, look_up), None));
        assert_eq!(look_ups.get(), 1);
    }
}
