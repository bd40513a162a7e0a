//! The parts of a message in Gemini's API, which several hosts store as they are.

use serde_json::Value;

use super::content::{Content, append};

pub(crate) fn each_part(content: &Value) -> impl Iterator<Item = &Value> + Clone {
    content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice).iter()
}

/// The text and the images of a message, without its thoughts.
pub(crate) fn content_of(parts: &Value) -> Content {
    let mut content = Content::default();
    for part in each_part(parts).filter(|part| part["thought"] != true) {
        append(&mut content.text, part.as_str().or(part["text"].as_str()).unwrap_or_default().to_owned());
        content.images += u32::from(part["inlineData"].is_object() || part["fileData"].is_object());
    }
    content
}
