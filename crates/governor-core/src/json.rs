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

/// The different forms in which `text` can be stored: as it is, in a JSON string, and in JSON that is itself in a
/// string, as some APIs send a call's arguments. Some programs also escape all that is not ASCII.
pub fn json_spellings(text: &str) -> Vec<String> {
    let escaped = json_escaped(text);
    let as_ascii = |unit: u16| match char::from_u32(unit.into()).filter(char::is_ascii) {
        Some(plain) => plain.to_string(),
        None => format!("\\u{unit:04x}"),
    };
    let ascii: String = escaped.encode_utf16().map(as_ascii).collect();
    let mut spellings = vec![text.to_owned(), json_escaped(&escaped), json_escaped(&ascii), escaped, ascii];
    spellings.sort();
    spellings.dedup();
    spellings
}

/// `text` as it is spelt inside a JSON string, which is how a call's arguments hold it.
pub fn json_escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
