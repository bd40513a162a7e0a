//! A request as a flat list of what the model reads, for comparing it with another.

use std::borrow::Cow;
use std::fmt;

use governor_core::input::Role;
use governor_core::text::Digest;
use governor_core::{ItemId, canonical_json};
use serde_json::Value;

use crate::api::Section;
use crate::block::{Block, Call, Content};
use crate::items::{Item, ItemKind};
use crate::json::{Rewrite, with_strings};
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
    /// If it is a result, that item.
    result: Option<&'a Item>,
    /// If it is a result, the call that it answers.
    call: Option<&'a Call>,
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

    /// That text rewritten; `None` if it does not change. A call's arguments are rewritten as the tool gets them, without
    /// the escapes of JSON.
    pub fn rewritten(&self, rewrite: Rewrite<'_>) -> Option<String> {
        if self.is_call() { with_strings(&self.text(), rewrite) } else { rewrite(&self.text()) }
    }

    /// The hash of that text.
    pub fn digest(&self) -> Digest {
        self.block.digest
    }

    /// If it is a result, its name in the request.
    pub fn result_id(&self) -> Option<&'a ItemId> {
        self.result.map(|result| &result.id)
    }

    /// If it is a result, the tool and the arguments of its call.
    pub fn call(&self) -> Option<(&'a str, &'a Value)> {
        self.call.map(|call| (call.tool.as_str(), &call.input))
    }

    /// Whether it is the result of a call that has failed.
    pub fn is_error(&self) -> bool {
        matches!(&self.block.content, Content::Result(output) if output.is_error)
    }

    /// Whether it is a call.
    pub fn is_call(&self) -> bool {
        matches!(self.block.content, Content::Call(_))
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
        let mut results = self.items.iter().filter(|item| item.kind == ItemKind::Result);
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
                let result = if matches!(block.content, Content::Result(_)) { results.next() } else { None };
                let call = result.and_then(|result| match self.content(result.calls.first()?.1) {
                    Content::Call(call) => Some(call),
                    _ => None,
                });
                parts.push(Part { section, number, role, block, result, call });
            }
        }
        parts
    }

    /// The same, but with the results of parallel calls in the order of those calls. A host may send them in any.
    pub fn parts_in_order_of_calls(&self) -> Vec<Part<'_>> {
        let mut parts = self.parts();
        for results in parts.chunk_by_mut(|one, next| one.result.is_some() && next.result.is_some()) {
            results
                .sort_by_key(|part| part.result?.calls.first().map(|(_, call)| (call.element, call.block)));
        }
        parts
    }

    /// Its other fields, such as the temperature, each with its value in one spelling.
    pub fn other_fields(&self) -> impl Iterator<Item = (&str, String)> {
        let fields = self.settings.iter().filter(|(name, json)| name != "model" && json != "null");
        fields.filter_map(|(name, json)| Some((name.as_str(), canonical_json(json.parse().ok()?))))
    }
}
