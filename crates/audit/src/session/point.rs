//! The context at one request, as the chart shows it.

use governor_core::Timestamp;
use serde::Serialize;

use super::composition::Composition;
use super::figures::Figures;
use super::rows::{Need, RequestRow};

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

impl Figures<'_> {
    /// The context at each request.
    pub fn points(&self) -> Vec<Point> {
        let point = |row: &RequestRow| {
            let sent = row.parts.into();
            let other = row.other_parts.unwrap_or(row.parts).into();
            let (untouched, governed) = if row.is_live { (other, sent) } else { (sent, other) };
            Point { seq: row.seq, at: row.at, untouched, governed, marks: marks_of(row) }
        };
        self.requests().map(point).collect()
    }
}

fn marks_of(RequestRow { before, need, .. }: &RequestRow) -> Vec<Mark> {
    let marks = [
        (Mark::Compaction, before.compactions > 0),
        (Mark::Eviction, before.evictions > 0),
        (Mark::Condensing, before.condensings > 0),
        (Mark::Steer, before.steers > 0),
        (Mark::Recall, before.recalls > 0 || matches!(need, Need::Missed { .. })),
    ];
    marks.into_iter().filter(|(_, applies)| *applies).map(|(mark, _)| mark).collect()
}
