//! The folders of an export.

use governor_core::Timestamp;

const DAY_MILLISECONDS: i64 = 24 * 60 * 60 * 1_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Table {
    Sessions,
    Requests,
    Results,
    Decisions,
}

/// The rows of one table that belong to one day in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Partition {
    pub table: Table,
    /// Counted from 1970.
    day: i64,
}

impl Partition {
    pub(super) fn of(table: Table, at: Timestamp) -> Self {
        let at = jiff::Timestamp::from_millisecond(at.0).unwrap_or_default();
        Self { table, day: at.as_millisecond().div_euclid(DAY_MILLISECONDS) }
    }

    /// The partition that is in the table's folder under this name, if it is one.
    pub(super) fn named(table: Table, name: &str) -> Option<Self> {
        let start: jiff::Timestamp = format!("{}T00:00Z", name.strip_prefix("day=")?).parse().ok()?;
        Some(Self::of(table, Timestamp(start.as_millisecond())))
    }

    /// Its folder, relative to the export's.
    pub(super) fn folder(self) -> String {
        let start = jiff::Timestamp::from_millisecond(self.day * DAY_MILLISECONDS).unwrap_or_default();
        format!("{}/day={}", self.table, start.strftime("%Y-%m-%d"))
    }
}
