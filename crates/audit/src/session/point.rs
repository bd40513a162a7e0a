//! The context at one request, as the chart shows it.

use governor_core::Timestamp;
use serde::Serialize;

use super::composition::Composition;

/// The context at one request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Point {
    /// The event that accounts for the request.
    pub seq: u64,
    /// Its time.
    pub at: Timestamp,
    /// With no governor.
    pub untouched: Composition,
    /// With the decisions applied.
    pub governed: Composition,
    /// What happened since the previous request.
    pub marks: Vec<Mark>,
}

/// Something that explains a step in the size of the context.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    /// The host compacted.
    Compaction,
    /// The governor asked for a checkpoint.
    Steer,
    /// The governor evicted results.
    Eviction,
    /// Hidden text came back.
    Recall,
    /// The governor condensed the older turns into an outline.
    Condensing,
}
