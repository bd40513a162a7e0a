//! What a host says about project instructions, and what the journal keeps of them.

use std::collections::BTreeMap;

use governor_core::ItemId;
use governor_core::text::TextRef;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Asks for the project instructions, unless the model has them as they are now. A host sends it before a prompt
/// and after each batch of results.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Refresh {
    /// The text of the files that the host has given the model by itself, by path.
    pub given: BTreeMap<String, String>,
    /// The messages in the context that the host has stored as snapshots. Nothing in them is trusted.
    pub stored: Vec<Stored>,
    /// The successful calls that other tools have made since the last time, whose results are no items.
    pub nested: Vec<Nested>,
    /// The host's own snapshot, or null for none. If it is left out, the files are read from disk.
    #[serde(deserialize_with = "governor_core::present", skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Option<Supplied>>,
}

/// A message that the host has stored as a snapshot.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stored {
    /// The message.
    pub item: ItemId,
    /// The `source` that is stored with it.
    #[serde(default)]
    pub source: Value,
}

/// A call that another tool made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Nested {
    /// Its id.
    pub call: ItemId,
    /// The call that made it.
    pub parent: ItemId,
    /// The tool's name.
    pub tool: String,
    /// The arguments.
    #[serde(default)]
    pub input: Value,
}

/// A snapshot of the host's own making.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Supplied {
    /// What the model reads.
    pub text: String,
    /// `{"type":"project-instructions","files":[…]}`.
    pub source: Value,
}

/// A look at the disk, as far as it differs from the recorded ones.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    /// The call that brought these files into scope, if they are new.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<ItemId>,
    /// The call that made that one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<ItemId>,
    /// The files whose state differs from the last recorded reading.
    pub files: Vec<FileState>,
}

/// One file in scope.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileState {
    /// Its path in the project.
    pub path: TextRef,
    /// What it holds; absent if it is gone or skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<TextRef>,
    /// What the host gave the model as its text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given: Option<TextRef>,
    /// Why it was not read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<Skipped>,
}

/// Why a file was not read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum Skipped {
    /// A link leads out of the project.
    #[display("a link leads out of the project")]
    OutsideProject,
    /// It holds NUL bytes, as UTF-16 does.
    #[display("it is not UTF-8 text")]
    NotText,
    /// It is no regular file, or cannot be opened.
    #[display("it is not a file that can be read")]
    Unreadable,
}

/// A snapshot in the journal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotRef {
    /// What the model reads.
    pub text: TextRef,
    /// Its provenance, as JSON.
    pub source: TextRef,
}

/// What the files in scope add up to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Updated {
    /// The snapshot; null if the model needs none.
    pub snapshot: Option<SnapshotRef>,
}

/// A moment at which the host can append a snapshot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Due {
    /// The stored messages that were not known as such.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stored: BTreeMap<ItemId, Standing>,
    /// The host's own snapshot, or null for none. If absent, the files that were read count.
    #[serde(default, deserialize_with = "governor_core::present", skip_serializing_if = "Option::is_none")]
    pub supplied: Option<Option<SnapshotRef>>,
}

/// What a message about project instructions is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// A snapshot, with this provenance.
    Snapshot(TextRef),
    /// The note that withdraws the last snapshot.
    Withdrawal,
    /// Its provenance is invalid, for this reason.
    Refused(TextRef),
}

/// A message for the host to append.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Publication {
    /// Its name in the context.
    pub item: ItemId,
    /// What the model reads.
    pub text: TextRef,
    /// Its provenance, as JSON; absent if it only withdraws earlier snapshots.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<TextRef>,
    /// The earlier messages that no longer count.
    pub supersedes: Vec<ItemId>,
}
