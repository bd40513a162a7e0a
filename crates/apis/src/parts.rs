//! A request as a flat list of what the model reads, for comparing it with another.

use std::borrow::Cow;
use std::fmt;

use governor_core::canonical_json;
use governor_core::input::Role;
use governor_core::text::Digest;
use serde_json::Value;

use crate::api::Section;
use crate::block::{Block, Content};
use crate::items::Item;
use crate::request::Request;

/// One block of a request, with its place. It is displayed as in "message 3 (a tool result)".
#[derive(Clone, Copy)]
pub struct Part<'a> {
    /// Where it is.
    pub section: Section,
    /// The number of its element in its list, from 1.
    number: usize,
    pub(crate) role: Role,
    block: &'a Block,
}

/// Who has written a part.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PartKind {
    /// The host: a tool's definition, the system prompt, or text that it has put into the conversation.
    Host,
    /// The host, about the calls just before it.
    Reminder,
    /// The user.
    Prompt,
    /// The model.
    Reply,
    /// A tool.
    Result,
}

impl<'a> Part<'a> {
    /// Who has written it.
    pub fn kind(&self) -> PartKind {
        match (&self.block.content, self.role) {
            _ if self.block.is_transient => PartKind::Reminder,
            (Content::Result(_), _) => PartKind::Result,
            (_, Role::Assistant) => PartKind::Reply,
            (Content::Text { role: Role::System, .. }, _) | (_, Role::System) => PartKind::Host,
            (_, Role::User) => PartKind::Prompt,
        }
    }

    /// What the model reads.
    pub fn text(&self) -> Cow<'a, str> {
        self.block.content.text()
    }

    /// The hash of that text.
    pub fn digest(&self) -> Digest {
        self.block.digest
    }

    /// The tool's name, if this is its definition.
    pub fn tool(&self) -> Option<&'a str> {
        match &self.block.content {
            Content::Tool(tool) => Some(&tool.name),
            _ => None,
        }
    }
}

impl fmt::Display for Part<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = self.number;
        let what = match (&self.block.content, self.role) {
            (Content::Tool(tool), _) => return write!(f, "the tool `{}`", tool.name),
            _ if self.section == Section::System && self.role == Role::System => {
                return write!(f, "system block {number}");
            }
            (Content::Call(call), _) => return write!(f, "message {number} (a call of `{}`)", call.tool),
            (Content::Result(_), _) => "a tool result",
            (Content::Reasoning(_), _) => "reasoning",
            (_, Role::User) => "user",
            (_, Role::Assistant) => "assistant",
            _ => "system",
        };
        write!(f, "message {number} ({what})")
    }
}

impl Request {
    /// Its tools, its system prompt and its messages, block by block.
    pub fn parts(&self) -> Vec<Part<'_>> {
        let lists = self.elements.chunk_by(|one, next| one.section == next.section);
        let mut parts = Vec::new();
        let mut has_begun = false;
        for (placed, number) in lists.flat_map(|list| list.iter().zip(1..)) {
            let role = placed.element.role;
            has_begun |= role != Role::System;
            for block in &placed.element.blocks {
                // Some APIs keep their tools and their system prompt among the messages.
                let section = match block.content {
                    Content::Tool { .. } => Section::Tools,
                    _ if has_begun => Section::Messages,
                    _ => Section::System,
                };
                parts.push(Part { section, number, role, block });
            }
        }
        parts
    }

    /// Its other fields, such as the temperature, each with its value in one spelling.
    pub fn other_fields(&self) -> impl Iterator<Item = (&str, String)> {
        let fields = self.settings.iter().filter(|(name, json)| name != "model" && json != "null");
        fields.filter_map(|(name, json)| Some((name.as_str(), canonical_json(json.parse().ok()?))))
    }

    /// The text of an item's first block.
    pub fn text_of(&self, item: &Item) -> Cow<'_, str> {
        self.content(item.first()).text()
    }

    /// The tool and the arguments of the call that a result answers, if the request has that call.
    pub fn call_of(&self, result: &Item) -> Option<(&str, &Value)> {
        match self.content(result.calls.first()?.1) {
            Content::Call(call) => Some((&call.tool, &call.input)),
            _ => None,
        }
    }
}
