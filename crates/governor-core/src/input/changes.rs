//! The changes that a host makes to items which are already in the context.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lenient;
use crate::ids::ItemId;
use crate::json::is_default;
use crate::units::ItemNo;

/// A compaction: the context is now the summary, followed by the kept items.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

    /// The same compaction, with a name for its summary.
    #[must_use]
    pub fn named(self, item: ItemId) -> Self {
        Self { item: Some(item), ..self }
    }
}

/// Items that the model no longer sees.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
#[serde(rename_all = "camelCase")]
pub struct Rewind {
    /// The last item of the context to go back to; null for the empty context.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schemars(with = "lenient::OrNull<ItemId>")]
    pub item: Option<ItemId>,
    /// The edits that were made for the next request after that item stay, so that the prompt cache still holds them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_edits: bool,
    /// Which item is meant, if several have its name. Only `sync` can know that.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub arrived_at: Option<ItemNo>,
}

impl Rewind {
    /// Back to just after `item`, or to the very start.
    pub fn new(item: Option<ItemId>) -> Self {
        Self { item, keep_edits: false, arrived_at: None }
    }

    /// Back to just after `item`, with the edits of the request that followed it.
    pub fn keeping_edits(item: ItemId) -> Self {
        Self { item: Some(item), keep_edits: true, arrived_at: None }
    }
}

/// Effects that the host did not apply, or gave up waiting for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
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

/// From now on, no marker may refer to an earlier item. Those items stay in the context.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StopPointing {}
