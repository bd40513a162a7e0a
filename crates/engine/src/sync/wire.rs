//! What a host sends to `sync`, and what it gets back.

use std::sync::Arc;

use governor_core::input::{Message, Request, ToolResult};
use governor_core::{ItemId, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A host's whole history. The governor works out what has joined or left the context since the last time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HostHistory {
    /// The items in order, each with a name of its own. A result may hold its original or its shortened text.
    pub history: Vec<HistoryItem>,
    /// If given, `history` has only what follows this item, and all up to it is as it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<ItemId>,
    /// The model call that the host is about to make with this history, if it is about to make one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Request>,
}

impl HostHistory {
    /// A whole history, with no request.
    pub fn new(history: impl IntoIterator<Item = HistoryItem>) -> Self {
        Self { history: history.into_iter().collect(), after: None, request: None }
    }
}

/// One item of a history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HistoryItem {
    /// When it joined the history. By default, at the time of the `sync`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    /// What it is.
    #[serde(flatten)]
    pub content: ItemContent,
}

/// What an item of a history is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ItemContent {
    /// A prompt, a reply, or text of the host's own. It needs an `item`.
    Message(Message),
    /// A tool's result, which its `call` names.
    ToolResult(ToolResult),
    /// What the host's compaction left in place of the earlier items.
    Summary {
        /// Its name.
        item: ItemId,
        /// Its text.
        text: String,
    },
}

impl From<ItemContent> for HistoryItem {
    fn from(content: ItemContent) -> Self {
        Self { at: None, content }
    }
}

impl From<Message> for HistoryItem {
    fn from(message: Message) -> Self {
        ItemContent::Message(message).into()
    }
}

impl From<ToolResult> for HistoryItem {
    fn from(result: ToolResult) -> Self {
        ItemContent::ToolResult(result).into()
    }
}

/// Everything in which the model's context is to differ from the host's history.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Edits {
    /// The results that are shown with other text.
    pub replaced: Vec<ShortenedResult>,
    /// The governor's notes to the model.
    pub notes: Vec<PlacedNote>,
    /// The outline that stands for the older part of the history, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outline: Option<Outline>,
    /// The replies that are shown without their reasoning, because a condensing has followed them.
    pub without_reasoning: Vec<ItemId>,
    /// For how many seconds the prompt is to be cached, if that is longer than the host asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_seconds: Option<u32>,
}

impl Edits {
    /// Whether the history is to be shown as it is.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A result that is shown with other text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct ShortenedResult {
    /// Its call.
    pub call: ItemId,
    /// The text to show.
    pub text: Arc<str>,
    /// The ref of the original: the first twelve hex digits of its SHA-256.
    #[serde(rename = "ref")]
    pub reference: String,
}

/// A note for the model, and where it stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct PlacedNote {
    /// The prompt, result or summary that it follows; null if there is none before it.
    pub after: Option<ItemId>,
    /// Its text.
    pub text: Arc<str>,
    /// What it is for.
    pub purpose: NotePurpose,
}

/// What a note is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NotePurpose {
    /// It asks for a checkpoint.
    Checkpoint,
    /// It tells the model to go on. It must begin a new turn, because the turn before it has lost its reasoning.
    GoOn,
    /// It holds the project's instructions.
    Instructions,
    /// It holds a text that the user wants kept.
    Kept,
}

/// The outline of a condensed history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Outline {
    /// Its text, which is shown as a user message where the conversation begins.
    pub text: Arc<str>,
    /// The items that it stands for. They are left out.
    pub hidden: Vec<ItemId>,
}
