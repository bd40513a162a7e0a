//! Sending a request to another model than it was written for.

use serde_json::{Value, json};

use crate::api::Api;
use crate::json::parse_value;

/// Every model can write this much, and no summary is longer.
const SAFE_OUTPUT_TOKENS: u64 = 32_000;
/// The settings of any API that only some models take, each as the members that lead to it.
const MODEL_SETTINGS: [&[&str]; 13] = [
    &["additionalModelRequestFields"],
    &["context_management"],
    &["generationConfig", "thinkingConfig"],
    &["inference_geo"],
    &["output_config"],
    &["prompt_cache_options"],
    &["reasoning"],
    &["reasoning_effort"],
    &["service_tier"],
    &["speed"],
    &["text", "verbosity"],
    &["thinking"],
    &["verbosity"],
];
const OUTPUT_LIMITS: [&str; 5] = [
    "/inferenceConfig/maxTokens",
    "/max_tokens",
    "/max_completion_tokens",
    "/max_output_tokens",
    "/generationConfig/maxOutputTokens",
];

/// `body` with only what every model of this API takes.
pub fn for_any_model(api: &dyn Api, body: &str) -> Option<String> {
    let mut body = parse_value(body).filter(Value::is_object)?;
    for path in MODEL_SETTINGS {
        let (name, parents) = path.split_last()?;
        let parent = parents.iter().try_fold(&mut body, |value, name| value.get_mut(name));
        if let Some(Value::Object(members)) = parent {
            members.remove(*name);
        }
    }
    for pointer in OUTPUT_LIMITS {
        if let Some(limit) =
            body.pointer_mut(pointer).filter(|limit| limit.as_u64() > Some(SAFE_OUTPUT_TOKENS))
        {
            *limit = SAFE_OUTPUT_TOKENS.into();
        }
    }
    if let Some(Value::Array(items)) = body.get_mut("input") {
        items.retain(|item| item["type"] != "configuration_update");
    }
    if let Some(Value::Array(messages)) = body.get_mut("messages")
        && api.facts().places_system_messages_strictly
    {
        messages.retain_mut(|message| message["role"] != "system" || give_to_user(message));
    }
    Some(body.to_string())
}

/// Turns a system message into a user's message with the same text. Returns false if it has no text.
fn give_to_user(message: &mut Value) -> bool {
    let mut content = message["content"].take();
    if let Value::Array(blocks) = &mut content {
        blocks.retain(|block| block["type"] == "text");
    }
    let has_text = !content.is_null() && content != "" && content != json!([]);
    *message = json!({"role": "user", "content": content});
    has_text
}
