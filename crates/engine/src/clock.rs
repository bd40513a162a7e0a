//! The wall clock. The engine never reads it itself: each call is told the time.

use governor_core::Timestamp;

/// The time now.
pub fn now() -> Timestamp {
    Timestamp(chrono::Utc::now().timestamp_millis())
}
