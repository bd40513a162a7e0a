//! What joins a context: messages, calls and tool results.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::usage::{self, Usage};
use crate::ids::ItemId;
use crate::json::is_default;

/// Who wrote a message.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The person, or the agent that spawned this one.
    #[default]
    User,
    /// The model.
    Assistant,
    /// The host or one of its extensions.
    System,
}

/// A prompt, a note from the host, or the model's reply.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    /// Who wrote it.
    pub role: Role,
    /// Its text, without calls or reasoning.
    pub text: String,
    /// A name by which later inputs can refer to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub item: Option<ItemId>,
    /// The tool calls of a reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Vec<Call>,
    /// The model that wrote a reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// What the provider billed for a reply.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "usage::checked_if_given")]
    pub usage: Option<Usage>,
    /// It was copied from another session, as in a fork, so its usage is not counted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited: bool,
    /// The provider's id for a reply. Reports count a request once, however many sessions hold its id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub response_id: Option<String>,
    /// The reply was billed at the provider's price for fast mode.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fast: bool,
    /// The size of the reasoning that a reply carries into later requests, if the host knows it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reasoning_bytes: u64,
    /// How many images or other attachments come with the text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: u32,
    /// All of those images as data URLs, one to a line. With this, they can leave the context and be recalled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image_data: Option<String>,
    /// The calls in a reply that the provider has run itself, such as a web search.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hosted_calls: Vec<HostedCall>,
    /// It holds something that the other fields do not, so it must never leave the context.
    #[serde(default, skip_serializing_if = "is_default")]
    pub must_stay: bool,
    /// This message of the system is only about the calls before it, as a hook's is. It leaves when they do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub transient: bool,
    /// This reply is invalid without its reasoning, so the host cannot leave that out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_reasoning: bool,
    /// Earlier items that it is invalid without, or that are invalid without it. They leave or stay together.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paired_with: Vec<ItemId>,
}

/// A call that the provider has run itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HostedCall {
    /// The tool's name.
    pub tool: String,
    /// The arguments. They are null if an earlier reply made the call.
    #[serde(default)]
    pub input: Value,
    /// What it returned, if this reply has that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: Option<String>,
}

impl Message {
    /// A message that holds only text.
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self { role, text: text.into(), ..Self::default() }
    }

    /// The same message, with a name by which later inputs can refer to it.
    #[must_use]
    pub fn named(self, item: ItemId) -> Self {
        Self { item: Some(item), ..self }
    }
}

/// A tool call in a reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    /// The call's id.
    pub call: ItemId,
    /// The tool's name.
    pub tool: String,
    /// The arguments.
    #[serde(default)]
    pub input: Value,
}

impl Call {
    /// A call with these arguments.
    pub fn new(call: impl Into<ItemId>, tool: impl Into<String>, input: Value) -> Self {
        Self { call: call.into(), tool: tool.into(), input }
    }
}

/// How freely the host can rewrite one result.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// Any text can take its place.
    #[default]
    Free,
    /// The host numbers the lines itself, counting on from the first. `text` holds those numbers, and every
    /// line of a replacement has one too, in unbroken order, so that kept lines keep their true numbers.
    Numbered,
    /// The host cannot replace it on arrival.
    Fixed,
}

/// A tool's result, as the model would see it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    /// The id of the call that it answers.
    pub call: ItemId,
    /// The tool's name.
    pub tool: String,
    /// The call's arguments.
    #[serde(default)]
    pub input: Value,
    /// The result's text.
    pub text: String,
    /// The tool failed.
    #[serde(default)]
    pub is_error: bool,
    /// How many images come with the text. A result with any is never shortened.
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: u32,
    /// All of those images as data URLs, one to a line. With this, they can leave the context and be recalled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image_data: Option<String>,
    /// A program that the model wrote made the call. The result goes to that program, so it is never shortened.
    #[serde(default, skip_serializing_if = "is_default")]
    pub for_program: bool,
    /// The host's notes that follow `text`, and that it shows with any replacement too. The result then keeps its place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reminders: String,
    /// How freely the host can rewrite it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub layout: Layout,
    /// The model has seen it already, as in a fork, so it joins the context as it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited: bool,
}

impl ToolResult {
    /// A successful result that holds only text.
    pub fn new(Call { call, tool, input }: Call, text: impl Into<String>) -> Self {
        Self { call, tool, input, text: text.into(), ..Self::default() }
    }
}
