//! Reading and writing JSON in the same way in every crate.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// For `skip_serializing_if`: journals leave out what is at its default.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads a field so that one which is null differs from one which is absent.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// JSON with its keys in order, whichever features `serde_json` was built with.
pub fn canonical_json(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

/// `text` as it is spelt inside a JSON string, which is how a call's arguments hold it.
pub fn json_escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
