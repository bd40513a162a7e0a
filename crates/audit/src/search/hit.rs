//! What a search finds.

use governor_core::{SessionId, Timestamp};
use serde::Serialize;

/// A message, call or result that holds the text. This is a line of `search --json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    /// Its session.
    pub session: SessionId,
    /// Its event.
    pub seq: u64,
    /// Its time.
    pub at: Timestamp,
    /// What it is.
    pub kind: HitKind,
    /// The tool of a call or a result.
    pub tool: Option<String>,
    /// The ref by which `governor recall` prints the whole text.
    #[serde(rename = "ref")]
    pub reference: String,
    /// The first line that matches, from 1.
    pub line: u64,
    /// That line, around the match.
    pub snippet: String,
    /// The model could still see the match at the end of the session.
    pub visible: bool,
    /// If not, what took it away.
    pub removed_by: Option<Removal>,
    /// How many requests after its arrival were made without it, even if it came back later.
    pub absent_requests: u64,
}

/// What a [`Hit`] is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HitKind {
    /// A message from the user.
    Prompt,
    /// The text of a reply.
    Reply,
    /// The arguments of a call.
    Call,
    /// A tool's result.
    Result,
    /// A message from the host.
    System,
    /// The summary of a compaction.
    Summary,
}

/// The event after which the model no longer saw a match.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Removal {
    /// Its number.
    pub seq: u64,
    /// Its kind, such as `compacted` or `evicted`.
    pub kind: &'static str,
}
