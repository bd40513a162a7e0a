//! The kinds of thing that a context holds.

use serde::{Deserialize, Serialize};

use crate::input::Role;
use crate::text::Digest;

/// What an item is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    /// A message from the host.
    #[default]
    System,
    /// What a compaction left.
    Summary,
    /// A prompt.
    User,
    /// A reply.
    Assistant,
    /// A tool's result.
    Result,
    /// A note from the governor to the model.
    Note,
    /// What a condensing shows in place of the older items.
    Outline,
}

impl From<Role> for ItemKind {
    fn from(role: Role) -> Self {
        match role {
            Role::User => Self::User,
            Role::Assistant => Self::Assistant,
            Role::System => Self::System,
        }
    }
}

/// What a note of the governor's is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    /// It asks for a checkpoint.
    Checkpoint,
    /// It begins a new turn after the reasoning of an unfinished one has gone, and tells the model to go on.
    GoOn,
    /// It holds the project's instructions as they are now.
    Instructions,
    /// It holds the text with this hash, which the user wants kept.
    Kept(Digest),
    /// It holds a hint that the user has given to the governor.
    Hint,
    /// It says that the budget is nearly spent.
    Budget,
    /// It says that the agent is going in circles.
    Loop,
}
