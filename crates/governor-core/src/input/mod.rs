//! What a host tells the governor. These are the wire types of `governor serve`.

mod lenient;
mod usage;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::units::{ItemId, SessionId, Tokens, is_default};
pub use usage::Usage;

/// Something that happened in an agent's context.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Input {
    /// A session begins or resumes.
    Start(Start),
    /// A message joins the context.
    Message(Message),
    /// A tool has finished, and the model has not yet seen its result.
    ToolResult(ToolResult),
    /// The host is about to call the model.
    Request(Request),
    /// The host reads the meter ahead of a request, while it can still append a note or compact.
    Meter(Request),
    /// The host replaced most of the context with a summary.
    Compacted(Compacted),
    /// The host cleared some items by itself.
    Dropped(Dropped),
    /// The context is again what it was just after an earlier item.
    Rewind(Rewind),
    /// The host did not apply some effects.
    EffectsFailed(EffectsFailed),
    /// The provider billed a request that is no part of the conversation, such as one for a title.
    SideRequest(SideRequest),
    /// The host cannot tell whether the model still sees the earlier items, so no new marker may point to them.
    StopPointing(StopPointing),
}

macro_rules! into_input {
    ($($name:ident),*) => {$(
        impl From<$name> for Input {
            fn from(input: $name) -> Self {
                Self::$name(input)
            }
        }
    )*};
}

into_input!(Start, Message, ToolResult, Request, Compacted, Dropped, Rewind, EffectsFailed);
into_input!(SideRequest, StopPointing);

/// Something that a host is able to do for the governor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ability {
    /// Show other text in place of a new result.
    Replace,
    /// Show other text in place of a result that the model has already seen.
    Evict,
    /// Append a note.
    Steer,
    /// Start a compaction.
    Compact,
    /// Let the model ask for hidden text.
    Recall,
    /// Show one outline in place of the older part of the context. It also needs `recall`.
    Condense,
}

/// Whether decisions are applied.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// Decisions become effects.
    #[default]
    Govern,
    /// Decisions are only recorded, as proposals.
    Shadow,
}

/// Begins a session, or resumes one with the same id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Start {
    /// The agent program, such as `pi` or `claude-code`.
    pub host: String,
    /// What the host is able to do. It gets no other effect. A name that this version does not know is ignored.
    #[serde(deserialize_with = "lenient::known_names")]
    #[schemars(with = "Vec<lenient::OpenName<Ability>>")]
    pub can: BTreeSet<Ability>,
    /// The project's folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cwd: Option<String>,
    /// The key into the policy table, as `persona/phase`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub phase: Option<String>,
    /// By default `govern`, or on resume what it was before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: Option<Mode>,
    /// The session that spawned or forked this one. It is only a link: the context starts empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<SessionId>,
    /// The shell command that recalls text, if the model has no tool named `recall`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recall_command: Option<String>,
}

impl Start {
    /// A session under the default phase and mode.
    pub fn new(host: impl Into<String>, can: impl IntoIterator<Item = Ability>) -> Self {
        let (host, can) = (host.into(), can.into_iter().collect());
        Self { host, can, cwd: None, phase: None, mode: None, parent: None, recall_command: None }
    }
}

/// Who wrote a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The person, or the agent that spawned this one.
    User,
    /// The model.
    Assistant,
    /// The host or one of its extensions.
    System,
}

/// A prompt, a note from the host, or the model's reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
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
}

impl Message {
    /// A message that holds only text.
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self {
            role,
            text: text.into(),
            item: None,
            calls: Vec::new(),
            model: None,
            usage: None,
            inherited: false,
            response_id: None,
            fast: false,
            reasoning_bytes: 0,
            images: 0,
        }
    }
}

/// A tool call in a reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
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
#[non_exhaustive]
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
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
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
    /// How many images come with the text. A result with any is never changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: u32,
    /// How freely the host can rewrite it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub layout: Layout,
    /// The model has seen it already, as in a fork, so it joins the context as it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited: bool,
}

impl ToolResult {
    /// A successful result that holds only text.
    pub fn new(call: Call, text: impl Into<String>) -> Self {
        let (Call { call, tool, input }, text) = (call, text.into());
        Self { call, tool, input, text, is_error: false, images: 0, layout: Layout::Free, inherited: false }
    }
}

/// A model request that is about to be sent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Request {
    /// The model that it goes to. Empty or null if the host does not know.
    #[serde(deserialize_with = "lenient::empty_if_null")]
    #[schemars(with = "lenient::OrNull<String>")]
    pub model: String,
    /// The size of the prompt, if known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub context_tokens: Option<Tokens>,
    /// The size at which the host would compact by itself, if known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub context_window: Option<Tokens>,
}

impl Request {
    /// A request of unknown size.
    pub fn new(model: impl Into<String>) -> Self {
        Self { model: model.into(), context_tokens: None, context_window: None }
    }
}

/// A compaction: the context is now the summary, followed by the kept items.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Compacted {
    /// The text that stands for what went. It may be empty.
    #[serde(default)]
    pub summary: String,
    /// The items that stay.
    #[serde(default)]
    pub kept: Vec<ItemId>,
    /// A name by which later inputs can refer to the summary.
    #[serde(default, skip_serializing_if = "is_default")]
    pub item: Option<ItemId>,
}

impl Compacted {
    /// A compaction whose summary has no name.
    pub fn new(summary: impl Into<String>, kept: impl IntoIterator<Item = ItemId>) -> Self {
        Self { summary: summary.into(), kept: kept.into_iter().collect(), item: None }
    }
}

/// Items that the model no longer sees.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Dropped {
    /// The items. Unknown ones are passed over.
    pub items: Vec<ItemId>,
}

impl Dropped {
    /// These items went.
    pub fn new(items: impl IntoIterator<Item = ItemId>) -> Self {
        Self { items: items.into_iter().collect() }
    }
}

/// A move to another branch of the conversation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Rewind {
    /// The last item of the context to go back to; null for the empty context.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schemars(with = "lenient::OrNull<ItemId>")]
    pub item: Option<ItemId>,
}

impl Rewind {
    /// Back to just after `item`, or to the very start.
    pub fn new(item: Option<ItemId>) -> Self {
        Self { item }
    }
}

/// Effects that the host did not apply, or gave up waiting for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct EffectsFailed {
    /// The results whose latest `replace` was not applied.
    #[serde(skip_serializing_if = "is_default")]
    pub calls: Vec<ItemId>,
    /// The latest `steer` note was not appended.
    #[serde(skip_serializing_if = "is_default")]
    pub steer: bool,
    /// The latest `compact` did not start a compaction.
    #[serde(skip_serializing_if = "is_default")]
    pub compact: bool,
    /// The latest `condense` was not applied.
    #[serde(skip_serializing_if = "is_default")]
    pub condense: bool,
}

/// A billed request that adds nothing to the context.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SideRequest {
    /// The model that answered it.
    pub model: String,
    /// What the provider billed.
    #[serde(deserialize_with = "usage::checked")]
    pub usage: Usage,
    /// The provider's id for the reply. Reports count a request once, however many sessions hold its id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub response_id: Option<String>,
}

impl SideRequest {
    /// A request whose reply has no id.
    pub fn new(model: impl Into<String>, usage: Usage) -> Self {
        Self { model: model.into(), usage, response_id: None }
    }
}

/// Ends all new pointing to the items so far. They stay in the context.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct StopPointing {}
