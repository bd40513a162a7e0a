//! Reading the fields that several APIs share.

use governor_core::input::{Role, Tier, Usage};
use serde_json::Value;

use crate::json::{Object, Unreadable};
use crate::usage::ApiUsage;

/// An index. Some gateways write fractions.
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

/// The usage of either OpenAI API, which states the service tier beside it.
pub(super) fn openai_usage(usage: &Value, tier: &Value) -> Option<Usage> {
    let mut usage = Usage::from(ApiUsage::read(usage)?);
    usage.tier = tier.as_str().map_or(usage.tier, Tier::named);
    Some(usage)
}

/// Whether a program that the model wrote made this call.
pub(super) fn is_by_program(call: &Object<'_>) -> bool {
    let kind = call.get("caller").and_then(|caller| caller.object().ok()?.string("type"));
    kind.is_some_and(|kind| kind != "direct")
}

pub(super) fn openai_role(message: &Object<'_>) -> Result<Role, Unreadable> {
    Ok(match message.require("role")?.parse::<String>()?.as_str() {
        "assistant" => Role::Assistant,
        "system" | "developer" => Role::System,
        _ => Role::User,
    })
}
