//! Fields that accept more than their Rust type says, and how the schema describes them.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

/// A name that this version knows, or any other string.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string")]
#[schemars(inline, description = "")]
pub(super) enum OpenName<T> {
    Known(T),
    Unknown(#[expect(dead_code, reason = "it only has to be a string")] String),
}

/// A newer host may offer abilities that this version does not know, and must still be served.
pub(super) fn known_names<'de, D: Deserializer<'de>, T: Deserialize<'de> + Ord>(
    names: D,
) -> Result<BTreeSet<T>, D::Error> {
    let known = |name| if let OpenName::Known(name) = name { Some(name) } else { None };
    Ok(Vec::deserialize(names)?.into_iter().filter_map(known).collect())
}

/// A field that must be given, but may be null.
#[derive(JsonSchema)]
#[serde(untagged)]
#[schemars(inline, description = "")]
#[expect(dead_code, reason = "it only describes a field in the schema")]
pub(super) enum OrNull<T> {
    Value(T),
    Null(()),
}

pub(super) fn empty_if_null<'de, D: Deserializer<'de>>(text: D) -> Result<String, D::Error> {
    Option::deserialize(text).map(Option::unwrap_or_default)
}
