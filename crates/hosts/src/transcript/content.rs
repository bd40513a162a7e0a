//! The pieces that every format spells in much the same way: content blocks, arguments and times.

use std::borrow::Cow;
use std::fmt;

use chrono::{DateTime, Utc};
use governor_core::Timestamp;
use governor_core::input::{Call, Message, Role};
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::json;

/// A message's content, given as a string, a block or a list of blocks. Reasoning is left out.
#[derive(Debug, Default)]
pub(crate) struct Content {
    /// The text blocks, with a newline between them.
    pub text: String,
    pub images: u32,
    pub calls: Vec<Call>,
    pub results: Vec<UnpairedResult>,
}

/// A result that names only the id of its call.
#[derive(Debug)]
pub(crate) struct UnpairedResult {
    pub call: String,
    pub content: Content,
    pub is_error: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    text: Option<String>,
    id: Option<String>,
    name: Option<String>,
    #[serde(alias = "arguments")]
    input: Value,
    tool_use_id: Option<String>,
    content: Content,
    is_error: Option<bool>,
}

impl Content {
    /// A message with this text and these images.
    pub(crate) fn into_message(self, role: Role) -> Message {
        Message { images: self.images, ..Message::new(role, self.text) }
    }

    fn add(&mut self, block: Block<'_>) {
        match &*block.kind {
            "tool_use" | "toolCall" => {
                self.calls.push(Call::new(
                    block.id.unwrap_or_default(),
                    block.name.unwrap_or_default(),
                    block.input,
                ));
            }
            "tool_result" => self.results.push(UnpairedResult {
                call: block.tool_use_id.unwrap_or_default(),
                content: block.content,
                is_error: block.is_error.unwrap_or(false),
            }),
            "image" | "input_image" | "image_url" | "document" => self.images = self.images.saturating_add(1),
            _ => append(&mut self.text, block.text.unwrap_or_default()),
        }
    }
}

/// Adds `more` on a line of its own.
pub(crate) fn append(text: &mut String, more: String) {
    if text.is_empty() {
        *text = more;
    } else if !more.is_empty() {
        text.push('\n');
        text.push_str(&more);
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

// Written out because an untagged enum would first copy the whole value.
impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Content {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text or a list of content blocks")
    }

    fn visit_unit<E: Error>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E: Error>(mut self, text: &str) -> Result<Self, E> {
        append(&mut self.text, text.to_owned());
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, block: A) -> Result<Self, A::Error> {
        self.add(Block::deserialize(MapAccessDeserializer::new(block))?);
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut blocks: A) -> Result<Self, A::Error> {
        while let Some(block) = blocks.next_element::<Self>()? {
            append(&mut self.text, block.text);
            self.images = self.images.saturating_add(block.images);
            self.calls.extend(block.calls);
            self.results.extend(block.results);
        }
        Ok(self)
    }
}

/// A call's arguments. OpenAI's APIs give them as JSON inside a string, or as free text.
pub(crate) fn arguments(written: Value) -> Value {
    let Value::String(text) = written else { return written };
    let parsed = serde_json::from_str(&json::repair(text.as_bytes()));
    parsed.map_or_else(|_| serde_json::json!({ "input": text }), Value::Object)
}

/// Reads a role as [`normal_role`] spells it.
pub(crate) fn keyword<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(normal_role(&String::deserialize(deserializer)?))
}

/// People who put a list of messages together spell a role in any letter case.
pub(crate) fn normal_role(role: &str) -> String {
    role.trim().to_lowercase()
}

/// A record's time, if it has one that can be read. A bad time does not cost the record.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Time(pub Option<Timestamp>);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written<'a> {
            Iso(#[serde(borrow)] Cow<'a, str>),
            Epoch(f64),
            Other(IgnoredAny),
        }

        /// As seconds this is the year 5138, and as milliseconds 1973.
        const LEAST_MILLIS: f64 = 1e11;
        let millis = match Written::deserialize(deserializer)? {
            // A time without a zone is taken as UTC, so that the reader's zone plays no part.
            Written::Iso(text) => text
                .parse::<DateTime<Utc>>()
                .or_else(|_| format!("{text}Z").parse())
                .map(|time| time.timestamp_millis())
                .ok(),
            Written::Epoch(seconds) if seconds < LEAST_MILLIS => Some((seconds * 1000.0) as i64),
            Written::Epoch(millis) => Some(millis as i64),
            Written::Other(_) => None,
        };
        Ok(Self(millis.map(Timestamp)))
    }
}
