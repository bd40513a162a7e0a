//! A session's rows, with the choice of those that a report counts.

use std::collections::HashSet;

use governor_core::input::Usage;
use governor_core::{Decimal, SessionId};

use super::cost::{Bill, RequestPrices};
use super::kinds::Observed;
use super::rows::{Activity, RequestRow, Rows};
use crate::bill::SessionBill;
use crate::prices::PriceList;

/// What a session's figures are worked out from. Only the requests of its bill count: not those that a filter has left
/// out, nor the copies of another session's.
pub struct Figures<'a> {
    pub(crate) rows: &'a Rows,
    pub(crate) bill: &'a SessionBill,
    /// For each row of a request, whether it counts.
    is_counted: Vec<bool>,
    pub(super) other_requests: Vec<OtherRequest>,
}

/// A billed request whose context the events do not show: a side request, or one that only the transcript has.
pub(super) struct OtherRequest {
    pub seq: Option<u64>,
    pub at: governor_core::Timestamp,
    pub usage: Usage,
    pub bill: Bill,
}

impl<'a> Figures<'a> {
    /// The figures of the session with these rows and this bill.
    pub fn new(rows: &'a Rows, bill: &'a SessionBill, prices: &PriceList) -> Self {
        Self::with_read_price(rows, bill, prices, None)
    }

    pub(super) fn with_read_price(
        rows: &'a Rows,
        bill: &'a SessionBill,
        prices: &PriceList,
        read_price: Option<Decimal>,
    ) -> Self {
        let left_out: HashSet<_> = bill.left_out().filter_map(|request| request.seq).collect();
        let is_counted = rows.requests.iter().map(|row| !left_out.contains(&row.billed_seq)).collect();
        let mut other_requests = Vec::new();
        for request in bill.requests.iter().filter(|request| request.usage != Usage::default()) {
            let has_row = |seq| rows.requests.binary_search_by_key(&seq, |row| row.billed_seq).is_ok();
            if !request.seq.is_some_and(has_row) {
                let prices = RequestPrices::new(prices, &bill.prices, request).with_read_price(read_price);
                let usage = request.usage;
                other_requests.push(OtherRequest {
                    seq: request.seq,
                    at: request.at,
                    usage,
                    bill: prices.bill(&usage),
                });
            }
        }
        Self { rows, bill, is_counted, other_requests }
    }

    pub(crate) fn session(&self) -> &SessionId {
        &self.bill.id
    }

    /// Whether the request with this index counts. What came after the last request goes with that one.
    pub(crate) fn counts(&self, request: usize) -> bool {
        self.is_counted.get(request).or(self.is_counted.last()).copied().unwrap_or(true)
    }

    /// Whether an event counts. It goes with the request that follows it.
    pub(crate) fn counts_event(&self, seq: u64) -> bool {
        self.counts(self.rows.request_after(seq))
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = &'a RequestRow> + Clone {
        self.rows.requests.iter().zip(&self.is_counted).filter(|(_, counts)| **counts).map(|(row, _)| row)
    }

    pub(super) fn activities(&self) -> impl Iterator<Item = &'a Activity> {
        let latest = self.counts(self.rows.requests.len()).then_some(&self.rows.latest);
        self.requests().map(|row| &row.before).chain(latest)
    }

    /// What the agent really did about hidden text; `None` if the session was never governed live.
    pub fn observed(&self) -> Option<Observed> {
        if !self.rows.about.was_ever_live {
            return None;
        }
        let mut served = Observed::default();
        let mut arrived = Observed::default();
        for activity in self.activities() {
            served += activity.served;
            arrived += activity.arrived;
        }
        Some(Observed {
            recalls: served.recalls.max(arrived.recalls),
            searches: served.searches.max(arrived.searches),
            repeated_calls: arrived.repeated_calls,
        })
    }
}
