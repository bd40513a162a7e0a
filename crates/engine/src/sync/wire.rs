//! What a host sends to `sync`, and what it gets back.

use governor_core::input::{Message, Request, ToolResult};
use governor_core::{ItemId, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A host's whole history. The governor works out what has joined or left the context since the last time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, derive_more::From)]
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

impl ItemContent {
    /// Its text, without a reply's calls.
    pub fn text(&self) -> &str {
        let (Self::Message(Message { text, .. })
        | Self::ToolResult(ToolResult { text, .. })
        | Self::Summary { text, .. }) = self;
        text
    }
}

impl<C: Into<ItemContent>> From<C> for HistoryItem {
    fn from(content: C) -> Self {
        Self { at: None, content: content.into() }
    }
}
