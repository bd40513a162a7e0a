//! The limits of a subscription, as the latest reply has reported them.

use std::collections::BTreeMap;

use governor_core::{Decimal, SessionId, Timestamp};
use governor_engine::{Body, Error, Fact, Records};

use crate::Limit;

/// Not every reply reports the limits, so this many are looked at.
const REPLIES_READ: u32 = 8;
/// A reading that does not say when its period ends is trusted for this long.
const USUAL_LIFETIME_MS: i64 = 60 * 60 * 1_000;

/// The limits in one reply.
#[derive(Debug, Clone)]
pub struct LimitReading {
    /// When the reply came.
    pub at: Timestamp,
    /// There is at least one.
    pub limits: Vec<Limit>,
}

impl LimitReading {
    /// The reading in a reply's headers, if they have one.
    pub fn of_headers(at: Timestamp, headers: &BTreeMap<String, String>) -> Option<Self> {
        let limits =
            crate::profiles().map(|host| (host.limits)(headers)).find(|limits| !limits.is_empty())?;
        Some(Self { at, limits })
    }

    /// The latest reading that the proxy has recorded in a session.
    pub fn latest(records: &Records, session: &SessionId) -> Result<Option<Self>, Error> {
        for event in records.latest_events(session, &["exchange"], REPLIES_READ)? {
            if let Body::Fact(Fact::Exchange(exchange)) = event.body(session)?
                && let Some(reading) = Self::of_headers(event.at, &exchange.details.headers)
            {
                return Ok(Some(reading));
            }
        }
        Ok(None)
    }

    /// How much is used of the fullest limit whose period has not ended.
    pub fn fullest(&self, now: Timestamp) -> Option<Decimal> {
        let end = |limit: &Limit| {
            limit.resets_at.map_or(self.at.0 + USUAL_LIFETIME_MS, |seconds| seconds.saturating_mul(1_000))
        };
        self.limits
            .iter()
            .filter(|limit| now.0 < end(limit))
            .filter_map(|limit| limit.used.try_into().ok())
            .max()
    }
}
