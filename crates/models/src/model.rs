//! All that is known of one model, and what a request to it costs.

use std::sync::Arc;

use governor_core::input::{Tier, Usage};
use governor_core::{Decimal, ModelProfile, Timestamp, Tokens};

use crate::ModelSettings;
use crate::family::Family;
use crate::listing::{Listing, Price};

/// Stands for a request whose time is not known, which gets the list's latest prices.
const LATEST: Timestamp = Timestamp(i64::MAX);
/// What Anthropic and OpenAI both ask for a web search, in US dollars.
const USD_PER_SEARCH: f64 = 0.01;
/// What tokens cost more if the request must be served in one region.
const REGIONAL_FACTOR: f64 = 1.1;

/// One model of the [`Catalogue`](crate::Catalogue).
#[derive(Debug, Clone)]
pub struct Model {
    pub(crate) name: Arc<str>,
    pub(crate) listing: Option<Arc<Listing>>,
    /// The listing has the prices of whoever served the request.
    pub(crate) has_list_price: bool,
    /// What the user has stated, and then what follows from the model's family.
    pub(crate) settings: ModelSettings,
}

impl Model {
    /// Whether the user has stated one of its prices.
    pub fn has_stated_price(&self) -> bool {
        self.settings.states_a_price()
    }

    /// The model, with these settings in place of what the catalogue's files do not state.
    #[must_use]
    pub fn with_defaults(self, settings: ModelSettings) -> Self {
        Self { settings: self.settings.or(settings), ..self }
    }

    /// What the rules need to know of the model, at its latest prices for a short prompt.
    pub fn profile(&self) -> ModelProfile {
        self.profile_at(LATEST, Tokens(0))
    }

    /// The same at the prices for a request of this time and size.
    pub fn profile_at(&self, at: Timestamp, prompt: Tokens) -> ModelProfile {
        let ratios = self.ratios(known(at), prompt).map(|ratio| ratio.try_into().unwrap_or_default());
        let [cache_read, cache_write, long_cache_write, output] = ratios;
        let settings = &self.settings;
        let listed_window = self.listing.as_ref().and_then(|listing| listing.context_window);
        ModelProfile {
            cache_read,
            cache_write,
            long_cache_write,
            output,
            cache_seconds: settings.cache_seconds,
            long_cache_seconds: settings.long_cache_seconds,
            window: settings.window.or(listed_window).or(Family(&self.name).window()),
            binds_reasoning: settings.binds_reasoning.unwrap_or(true),
            needs_reasoning: settings.needs_reasoning.unwrap_or(false),
        }
    }

    /// What a request was billed; `None` if it has no usage or no price. The host's own figure counts unless the user has
    /// stated a price. `defaults` has the prices of a policy.
    pub fn bill(self, at: Timestamp, usage: &Usage, defaults: ModelSettings) -> Option<Decimal> {
        if usage.cost > Decimal::default() && !self.has_stated_price() {
            return Some(usage.cost);
        }
        if *usage == Usage::default() {
            return None;
        }
        self.with_defaults(defaults).usd(at, usage)?.try_into().ok()
    }

    /// The price of a request in US dollars; `None` if the model has no price.
    pub fn usd(&self, at: Timestamp, usage: &Usage) -> Option<f64> {
        let at = known(at);
        let prompt = usage.prompt();
        let listed = self.listing.as_ref().and_then(|listing| listing.prices_at(at));
        let of = |price: Option<&Price>| price.map(|price| price.at_size(prompt));
        let listed_input = listed.and_then(|listed| of(listed.input_mtok.as_ref()));
        let input = match self.settings.usd_per_million {
            Some(stated) => f64::from(stated),
            None if self.has_list_price => listed_input?,
            None => return None,
        };
        let [read, write, long_write, output] = self.ratios(at, prompt);
        let long_writes = usage.cache_write_1h.min(usage.cache_write);
        let images = usage.image_output.min(usage.output);
        let image_price = listed.and_then(|listed| of(listed.output_image_mtok.as_ref()));
        let image = image_price.zip(listed_input).map_or(output, |(image, input)| image / input);
        let parts = [
            (usage.input, 1.0),
            (usage.cache_read, read),
            (usage.cache_write - long_writes, write),
            (long_writes, long_write),
            (usage.output - images, output),
            (images, image),
        ];
        let tokens: f64 = parts.into_iter().map(|(Tokens(count), ratio)| count as f64 * ratio).sum();
        let region =
            if usage.regional && Family(&self.name).has_regional_price() { REGIONAL_FACTOR } else { 1.0 };
        let search = listed
            .and_then(|listed| of(listed.web_searches_kcount.as_ref()))
            .map_or(USD_PER_SEARCH, |usd| usd / 1e3);
        Some(
            tokens * input / 1e6 * self.tier_factor(usage.tier, at) * region
                + f64::from(usage.web_searches) * search,
        )
    }

    /// The prices of a cache read, a write, a long-lived write and output, as exact multiples of plain input.
    fn ratios(&self, at: Timestamp, prompt: Tokens) -> [f64; 4] {
        let listed = self.listing.as_ref().and_then(|listing| listing.prices_at(at));
        let listed = listed.and_then(|prices| {
            let input = prices.input_mtok.as_ref()?.at_size(prompt);
            let ratio = |price: &Option<Price>| price.as_ref().map(|price| price.at_size(prompt) / input);
            // A provider that lists no price for its cache bills those tokens as plain input.
            let [read, write] =
                [&prices.cache_read_mtok, &prices.cache_write_mtok].map(|price| ratio(price).or(Some(1.0)));
            (input > 0.0)
                .then(|| [read, write, ratio(&prices.cache_write_1h_mtok), ratio(&prices.output_mtok)])
        });
        let [read, write, long_write, output] = listed.unwrap_or_default();
        let stated = &self.settings;
        let unknown = ModelProfile::default();
        let first = |stated: Option<Decimal>, listed: Option<f64>, usual: f64| {
            stated.map(f64::from).or(listed).unwrap_or(usual)
        };
        let write = first(stated.cache_write, write, unknown.cache_write.into());
        [
            first(stated.cache_read, read, unknown.cache_read.into()),
            write,
            first(stated.long_cache_write, long_write, write.max(unknown.long_cache_write.into())),
            first(stated.output, output, unknown.output.into()),
        ]
    }

    fn tier_factor(&self, tier: Tier, at: Timestamp) -> f64 {
        let listed = if tier != Tier::Standard { self.listing.as_ref() } else { None };
        listed
            .and_then(|listing| listing.tier_factor(tier, at))
            .unwrap_or_else(|| Family(&self.name).tier_factor(tier).into())
    }
}

fn known(at: Timestamp) -> Timestamp {
    if at > Timestamp(0) { at } else { LATEST }
}
