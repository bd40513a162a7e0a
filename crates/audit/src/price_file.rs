//! Reading a file of prices.

use std::collections::BTreeMap;

use genai_prices::Calculator;
use governor_core::policy::Prices;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

/// What is wrong with a file of prices.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0}\nhint: give each model a table, such as [\"my-model-1.5\"], with `usdPerMillion` for plain input, and `cacheRead`, `cacheWrite` and `output` as multiples of that"
)]
pub struct PriceFileError(String);

pub(crate) enum PriceFile {
    Table(BTreeMap<String, Prices>),
    List(Calculator),
}

/// The table may also stand under `prices`, as it does in a policy.
#[derive(Deserialize)]
struct Wrapped<T> {
    prices: T,
}

pub(crate) fn parse(text: &str) -> Result<PriceFile, PriceFileError> {
    let text = text.trim_start_matches('\u{feff}');
    // A TOML file may begin with a bracket too, but no brace follows it.
    if text.trim_start().strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{')) {
        return Calculator::from_json(text)
            .map(PriceFile::List)
            .map_err(|error| PriceFileError(error.to_string()));
    }
    let table: BTreeMap<String, Prices> = match read::<Wrapped<IgnoredAny>>(text) {
        Ok(_) => read::<Wrapped<_>>(text)?.prices,
        Err(_) => read(text)?,
    };
    if table.is_empty() {
        return Err(PriceFileError("the file states no price".into()));
    }
    Ok(PriceFile::Table(
        table.into_iter().map(|(model, prices)| (model.trim().to_ascii_lowercase(), prices)).collect(),
    ))
}

fn read<T: DeserializeOwned>(text: &str) -> Result<T, PriceFileError> {
    match text.trim_start().starts_with('{') {
        true => serde_json::from_str(text).map_err(|error| PriceFileError(error.to_string())),
        false => {
            toml::from_str(text).map_err(|error| PriceFileError(error.to_string().trim_end().to_owned()))
        }
    }
}
