//! Models, and the entries that name them.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::Skip;

/// How hard a model is asked to think.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "a scale, in rising order")]
pub enum Level {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// A model that the host knows.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Model {
    /// Who serves it.
    pub provider: String,
    /// Its id at that provider.
    pub id: String,
}

/// The host's models at one moment.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Registry {
    /// The models.
    pub models: BTreeSet<Model>,
    /// The providers that have credentials configured. Whether those work is asked later.
    pub configured_providers: BTreeSet<String>,
}

impl Registry {
    /// A registry that has the model of every entry, for when the provider's real list is not known. An entry without
    /// a provider is taken to be `own`'s.
    pub fn assuming(entries: &[String], own: &str, configured: &BTreeSet<String>) -> Self {
        let patterns = entries.iter().map(|entry| Pattern::parse(entry));
        let models = patterns
            .map(|entry| Model { provider: entry.provider.unwrap_or(own).into(), id: entry.id.into() });
        Self { models: models.collect(), configured_providers: configured.clone() }
    }

    /// Only the models and providers that these entries can match. A host may know thousands of models.
    pub fn narrowed_to(mut self, entries: &[String]) -> Self {
        let ids: BTreeSet<_> = entries.iter().map(|entry| Pattern::parse(entry).id).collect();
        self.models.retain(|model| ids.contains(model.id.as_str()));
        let providers: BTreeSet<_> = self.models.iter().map(|model| &model.provider).collect();
        self.configured_providers.retain(|provider| providers.contains(provider));
        self
    }

    pub(crate) fn resolve(&self, entry: &Pattern, preferred: Option<&str>) -> Result<&Model, Skip> {
        let named: Vec<_> = self.models.iter().filter(|model| model.id == entry.id).collect();
        let served_by = |provider: &str| named.iter().copied().find(|model| model.provider == provider);
        match (entry.provider, named.as_slice()) {
            (Some(provider), _) => match served_by(provider) {
                None => Err(Skip::NotInRegistry),
                Some(model) if self.configured_providers.contains(provider) => Ok(model),
                Some(_) => Err(Skip::ProviderNotConfigured),
            },
            (None, []) => Err(Skip::NotInRegistry),
            (None, [only]) => Ok(only),
            (None, _) => preferred.and_then(served_by).ok_or(Skip::Ambiguous),
        }
    }
}

/// A model and the level for one request. It is only a value, so borrowing it changes no session.
///
/// It displays as the attempt's key, `provider/model:level`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Planner {
    /// Who serves the model.
    pub provider: String,
    /// The model's id.
    pub model: String,
    /// The level that the request carries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub level: Option<Level>,
}

impl Planner {
    /// This model at this level.
    pub fn new(provider: impl Into<String>, model: impl Into<String>, level: Option<Level>) -> Self {
        Self { provider: provider.into(), model: model.into(), level }
    }
}

impl fmt::Display for Planner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}:", self.provider, self.model)?;
        self.level.map_or(Ok(()), |level| level.fmt(f))
    }
}

/// What is wrong with a configured entry that is not of the form `[provider/]model[:level]`, if anything.
///
/// A suffix that is no level is part of the model's id, as in `qwen3:8b`, unless it looks like a misspelt level.
pub fn problem_with_entry(entry: &str) -> Option<String> {
    let Pattern { provider, id, level } = Pattern::parse(entry);
    let suffix = if level.is_none() { id.rsplit_once(':').map(|(_, suffix)| suffix) } else { None };
    let letters = |word: &str| word.to_ascii_lowercase().chars().collect::<BTreeSet<_>>();
    let meant = suffix.and_then(|suffix| {
        Level::VARIANTS.iter().find(|level| letters(&level.to_string()) == letters(suffix))
    });
    if id.is_empty()
        || id.starts_with(':')
        || id.ends_with([':', '/'])
        || provider == Some("")
        || entry.trim().contains(char::is_whitespace)
    {
        Some(format!("{entry:?} is not of the form [provider/]model[:level]"))
    } else {
        meant.map(|level| format!("{entry:?} has no level that is known; did you mean `:{level}`?"))
    }
}

/// A configured entry, `[provider/]model[:level]`.
pub(crate) struct Pattern<'a> {
    provider: Option<&'a str>,
    id: &'a str,
    pub(crate) level: Option<Level>,
}

impl<'a> Pattern<'a> {
    pub(crate) fn parse(entry: &'a str) -> Self {
        let entry = entry.trim();
        let suffixed = entry.rsplit_once(':').and_then(|(name, suffix)| Some((name, suffix.parse().ok()?)));
        let (name, level) = suffixed.map_or((entry, None), |(name, level)| (name, Some(level)));
        let (provider, id) = name.split_once('/').map_or((None, name), |(provider, id)| (Some(provider), id));
        Self { provider, id, level }
    }

    /// A part that the entry leaves out matches anything.
    pub(crate) fn matches(&self, planner: &Planner) -> bool {
        self.id == planner.model
            && self.provider.is_none_or(|provider| provider == planner.provider)
            && self.level.is_none_or(|level| Some(level) == planner.level)
    }
}
