//! Reading the fields that several APIs share.

use governor_core::input::{Role, Usage};
use serde_json::{Value, json};

use crate::json::{Object, Unreadable};

/// A token count. Some gateways write fractions.
pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| value.as_f64().unwrap_or_default() as u64)
}

pub(super) fn string(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Appends a streamed part to the string at `text`.
pub(super) fn append(text: &mut Value, part: &Value) {
    match (text, part.as_str()) {
        (Value::String(text), Some(part)) => *text += part,
        (text, Some(part)) => *text = part.into(),
        (_, None) => {}
    }
}

/// Usage from a prompt size that includes the cached parts.
pub(super) fn usage_of_whole_prompt(prompt: u64, output: u64, read: u64, written: u64) -> Usage {
    Usage::new(prompt.saturating_sub(read).saturating_sub(written), output, read, written)
}

/// The usage of either OpenAI API, given its names for the prompt, the prompt's details and the output.
pub(super) fn openai_usage(usage: &Value, [prompt, details, output]: [&str; 3]) -> Option<Usage> {
    let details = &usage.get(prompt).and(Some(usage))?[details];
    let written = count(&details["cache_write_tokens"]).max(count(&usage["cache_creation_input_tokens"]));
    let read = count(&details["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"]));
    let mut counted = usage_of_whole_prompt(count(&usage[prompt]), count(&usage[output]), read, written);
    counted.cost = usage["cost"].as_f64().and_then(|cost| cost.try_into().ok()).unwrap_or_default();
    Some(counted)
}

pub(super) fn openai_role(message: &Object<'_>) -> Result<Role, Unreadable> {
    Ok(match message.require("role")?.parse::<String>()?.as_str() {
        "assistant" => Role::Assistant,
        "system" | "developer" => Role::System,
        _ => Role::User,
    })
}

pub(super) fn openai_error(status: u16, message: &str) -> Value {
    let kind = if status < 500 { "invalid_request_error" } else { "server_error" };
    json!({"error": {"message": message, "type": kind, "param": null, "code": null}})
}
