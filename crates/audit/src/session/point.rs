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

/// One request, as a budget sees it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Payment {
    pub at: Timestamp,
    pub request: Option<u64>,
    /// `None` if it has no price.
    pub usd: Option<governor_core::Decimal>,
    /// How many calls the loop guard has found in a loop just before it.
    pub calls_in_loop: usize,
}

/// Something that explains a step in the size of the context.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    /// The host compacted.
    Compaction,
    /// The governor asked for a checkpoint.
    Steer,
    /// The governor told the agent that it was going in circles.
    Loop,
    /// The governor evicted results.
    Eviction,
    /// Hidden text came back.
    Recall,
    /// The governor condensed the older turns into an outline.
    Condensing,
}

impl Figures<'_> {
    /// What each request costs with the decisions applied, in the order of time. A side request has no number.
    pub(crate) fn payments(&self) -> Vec<Payment> {
        let own = self.requests().zip(1..).map(|(row, number)| Payment {
            at: row.at,
            request: Some(number),
            usd: row.governed.cost.usd,
            calls_in_loop: row.before.calls_in_loop,
        });
        let others = self.other_requests.iter().map(|other| Payment {
            at: other.at,
            request: None,
            usd: other.bill.total.usd,
            calls_in_loop: 0,
        });
        let mut payments: Vec<_> = own.chain(others).collect();
        payments.sort_by_key(|payment| payment.at);
        payments
    }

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
        (Mark::Loop, before.calls_in_loop > 0),
        (Mark::Recall, before.recalls > 0 || matches!(need, Need::Missed { .. })),
    ];
    marks.into_iter().filter(|(_, applies)| *applies).map(|(mark, _)| mark).collect()
}
