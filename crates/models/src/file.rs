//! What a user states about models, in a file or in a policy.

use std::collections::BTreeMap;

use governor_core::input::Seller;
use governor_core::policy::Prices;
use governor_core::text::without_bom;
use governor_core::{Decimal, Tokens};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::list::{Offer, seller_named};
use crate::listing::Listing;
use crate::name;

/// What is wrong with a file of models.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0}\nhint: give each model a table, such as [\"my-model-1.5\"], with `usdPerMillion` for plain input, and `cacheRead`, `cacheWrite` and `output` as multiples of that"
)]
pub struct FileError(String);

/// What is stated about a model. Whatever is absent comes from the catalogue.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ModelSettings {
    /// The price of a million plain input tokens, in US dollars. The other prices are multiples of it.
    pub usd_per_million: Option<Decimal>,
    /// The price of a token read from the cache.
    pub cache_read: Option<Decimal>,
    /// The price of a token written to the cache.
    pub cache_write: Option<Decimal>,
    /// The price of a token written to the cache for the long lifetime.
    pub long_cache_write: Option<Decimal>,
    /// The price of a token of output.
    pub output: Option<Decimal>,
    /// How long an unused cache lives, in seconds.
    pub cache_seconds: Option<u32>,
    /// The longer lifetime that a request can ask for.
    pub long_cache_seconds: Option<u32>,
    /// The most tokens that a request can hold.
    pub window: Option<Tokens>,
    /// Whether an edit of the history invalidates the reasoning after it.
    pub binds_reasoning: Option<bool>,
    /// Whether the provider rejects a tool call whose reasoning was removed.
    pub needs_reasoning: Option<bool>,
}

impl ModelSettings {
    /// These settings, with `other` in place of what they do not state.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            usd_per_million: self.usd_per_million.or(other.usd_per_million),
            cache_read: self.cache_read.or(other.cache_read),
            cache_write: self.cache_write.or(other.cache_write),
            long_cache_write: self.long_cache_write.or(other.long_cache_write),
            output: self.output.or(other.output),
            cache_seconds: self.cache_seconds.or(other.cache_seconds),
            long_cache_seconds: self.long_cache_seconds.or(other.long_cache_seconds),
            window: self.window.or(other.window),
            binds_reasoning: self.binds_reasoning.or(other.binds_reasoning),
            needs_reasoning: self.needs_reasoning.or(other.needs_reasoning),
        }
    }

    pub(crate) fn states_a_price(&self) -> bool {
        [self.usd_per_million, self.cache_read, self.cache_write, self.long_cache_write, self.output]
            .iter()
            .any(Option::is_some)
    }
}

impl From<Prices> for ModelSettings {
    fn from(prices: Prices) -> Self {
        let Prices { usd_per_million, cache_read, cache_write, output, cache_seconds, .. } = prices;
        Self { usd_per_million, cache_read, cache_write, output, cache_seconds, ..Self::default() }
    }
}

/// Settings by a part of a model's name. Every part that occurs in the name applies, and a longer one wins.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SettingsTable(Vec<(String, ModelSettings)>);

impl SettingsTable {
    /// What the table states about a model.
    pub fn get(&self, model: &str) -> ModelSettings {
        self.applying_to(model).fold(ModelSettings::default(), |general, (_, settings)| settings.or(general))
    }

    /// The parts, as they were written, that occur in none of these names.
    pub fn unmatched<'a>(&self, models: impl IntoIterator<Item = &'a str>) -> Vec<&str> {
        let mut parts: Vec<&str> = self.0.iter().map(|(part, _)| part.as_str()).collect();
        for (matched, _) in models.into_iter().flat_map(|model| self.applying_to(model)) {
            parts.retain(|part| part != matched);
        }
        parts
    }

    fn applying_to(&self, model: &str) -> impl Iterator<Item = &(String, ModelSettings)> {
        self.0.iter().filter(move |(part, _)| name::normalised(model).contains(&name::normalised(part)))
    }
}

impl<S: Into<ModelSettings>> FromIterator<(String, S)> for SettingsTable {
    fn from_iter<I: IntoIterator<Item = (String, S)>>(entries: I) -> Self {
        let mut entries: Vec<_> =
            entries.into_iter().map(|(part, settings)| (part, settings.into())).collect();
        entries.sort_by_key(|(part, _)| part.len());
        Self(entries)
    }
}

/// A file of models: a table of settings, or the `data.json` of the genai-prices project.
#[derive(Debug, Clone)]
pub(crate) enum ModelFile {
    Table(SettingsTable),
    List(Vec<ListedModel>),
}

impl ModelFile {
    pub(crate) fn parse(text: &str) -> Result<Self, FileError> {
        /// The table may also stand under `prices`, as it does in a policy.
        #[derive(Deserialize)]
        struct Wrapped<T> {
            prices: T,
        }

        let text = without_bom(text);
        // A TOML file may begin with a bracket too, but no brace follows it.
        if text.trim_start().strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{')) {
            let mut providers: Vec<Provider> = from_json(text)?;
            providers.sort_by_key(|provider| provider.model_match.is_none());
            return Ok(Self::List(providers.into_iter().flat_map(Provider::into_models).collect()));
        }
        let table: BTreeMap<String, ModelSettings> = match read::<Wrapped<IgnoredAny>>(text) {
            Ok(_) => read::<Wrapped<_>>(text)?.prices,
            Err(_) => read(text)?,
        };
        Ok(Self::Table(table.into_iter().collect()))
    }
}

fn read<T: DeserializeOwned>(text: &str) -> Result<T, FileError> {
    if text.trim_start().starts_with('{') {
        return from_json(text);
    }
    toml::from_str(text).map_err(|error| FileError(error.to_string().trim_end().to_owned()))
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, FileError> {
    serde_json::from_str(text).map_err(|error| FileError(error.to_string()))
}

#[derive(Deserialize)]
struct Provider {
    #[serde(default)]
    id: String,
    /// Only a model's maker has this. Makers come before those who resell their models.
    model_match: Option<IgnoredAny>,
    models: Vec<ListedModel>,
}

impl Provider {
    fn into_models(self) -> impl Iterator<Item = ListedModel> {
        let seller = seller_named(&self.id);
        self.models.into_iter().map(move |model| ListedModel { seller, ..model })
    }
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct ListedModel {
    id: String,
    #[serde(rename = "match")]
    names: Clause,
    #[serde(flatten)]
    listing: Listing,
    #[serde(skip)]
    seller: Option<Seller>,
}

impl Offer for &ListedModel {
    fn seller(&self) -> Option<Seller> {
        self.seller
    }

    fn listing(&self) -> Option<Listing> {
        Some(self.listing.clone())
    }

    fn is_named(&self, spelling: &str) -> bool {
        name::normalised(&self.id) == spelling || self.names.holds_for(spelling)
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Clause {
    Equals(String),
    StartsWith(String),
    EndsWith(String),
    Contains(String),
    Or(Vec<Self>),
    And(Vec<Self>),
    /// These match dated names, which are found without their date, or narrow another clause.
    Regex(IgnoredAny),
}

impl Clause {
    fn holds_for(&self, spelling: &str) -> bool {
        match self {
            Self::Equals(text) => spelling == name::normalised(text),
            Self::StartsWith(text) => spelling.starts_with(&name::normalised(text)),
            Self::EndsWith(text) => spelling.ends_with(&name::normalised(text)),
            Self::Contains(text) => spelling.contains(&name::normalised(text)),
            Self::Or(clauses) => clauses.iter().any(|clause| clause.holds_for(spelling)),
            Self::And(clauses) => clauses.first().is_some_and(|clause| clause.holds_for(spelling)),
            Self::Regex(_) => false,
        }
    }
}
