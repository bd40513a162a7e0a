//! Usage that a stream reports more than once.

use serde_json::Value;

/// The fields that hold the size of a prompt or of one of its parts, in any API.
const PROMPT_COUNTS: [&str; 5] = [
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "prompt_tokens",
    "promptTokenCount",
];

/// Lays a later event's usage over that of the earlier events.
///
/// Counts are totals, and an event leaves out those that have not changed. Some gateways write zeros for these, so a
/// zero counts only in an event that states the prompt's size.
pub(crate) fn update(usage: &mut Value, later: &Value) {
    let Some(fields) = later.as_object() else { return };
    let states_prompt = PROMPT_COUNTS.iter().any(|name| !is_zero(&later[name]));
    if !usage.is_object() {
        *usage = later.clone();
    }
    for (name, value) in fields {
        if !value.is_null() && (states_prompt || !is_zero(value)) {
            usage[name] = value.clone();
        }
    }
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_zero),
        other => other.is_null() || other.as_f64() == Some(0.0),
    }
}
