//! Making a request differ from those of every other run, so that it finds none of theirs in the provider's cache.

use crate::json::{Json, span_of};
use crate::{Api, cache_marks};

/// The members that lead to the first text of a tool, a system prompt or a message, in any API.
const WAYS_TO_TEXT: [&str; 8] =
    ["description", "toolSpec", "function", "functionDeclarations", "tools", "text", "content", "parts"];

/// The body with `[salt] ` ahead of its first tool's description and of its system prompt, since providers differ in
/// which of the two begins a prompt. With neither, it goes ahead of the first message. `None` if it cannot be read.
pub fn salted(api: &dyn Api, path: &str, body: &str, salt: &str) -> Option<String> {
    let layout = api.layout(path, Json(body).object().ok()?).ok()?;
    let is_system = |message: &&Json<'_>| {
        let role = message.object().ok().and_then(|message| message.string("role"));
        matches!(role.as_deref(), Some("system" | "developer"))
    };
    // A host's first system blocks may identify it to the provider, so they stay as they are.
    let system = layout
        .system
        .iter()
        .rfind(|block| !cache_marks::is_point(**block))
        .or(layout.messages.first().filter(is_system));
    let tool = layout.tools.iter().find_map(|tool| first_text(*tool));
    let mut texts: Vec<_> = tool.into_iter().chain(system.and_then(|system| first_text(*system))).collect();
    if texts.is_empty() {
        texts.extend(first_text(*layout.messages.first()?));
    }
    let mut places: Vec<_> = texts.iter().map(|text| span_of(text.0, body).start + 1).collect();
    places.sort_unstable();
    let mut salted = body.to_owned();
    let mark = format!("[{}] ", salt.replace(|c: char| !c.is_ascii_alphanumeric(), ""));
    for place in places.into_iter().rev() {
        salted.insert_str(place, &mark);
    }
    Some(salted)
}

fn first_text(mut json: Json<'_>) -> Option<Json<'_>> {
    // No API nests its texts deeper than this.
    for _ in 0..6 {
        json = match json.object() {
            _ if json.is_string() => return Some(json),
            Ok(object) => WAYS_TO_TEXT.into_iter().find_map(|name| object.get(name))?,
            Err(_) => *json.elements().ok()?.first()?,
        };
    }
    None
}

#[cfg(test)]
mod tests {
    use crate::api_named;

    #[test]
    fn the_salt_begins_the_tools_and_the_system_prompt_in_every_api() {
        for (api, expected) in [
            (
                "anthropic-messages",
                r#"{"system":[{"text":"A"},{"text":"[x] B"}],"tools":[{"description":"[x] T"}],"messages":[]}"#,
            ),
            (
                "openai-chat",
                r#"{"messages":[{"role":"system","content":"[x] S"}],"tools":[{"function":{"description":"[x] T"}}]}"#,
            ),
            ("openai-responses", r#"{"input":"[x] Go."}"#),
            ("gemini", r#"{"contents":[],"tools":[{"functionDeclarations":[{"description":"[x] T"}]}]}"#),
        ] {
            let salted = super::salted(api_named(api).unwrap(), "", &expected.replace("[x] ", ""), "x");
            assert_eq!(salted.as_deref(), Some(expected));
        }
    }
}
