//! The folders of an export.

use chrono::{DateTime, NaiveDate};
use governor_core::Timestamp;
use serde::{Deserialize, Serialize};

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
    day: NaiveDate,
}

impl Partition {
    pub(super) fn of(table: Table, at: Timestamp) -> Self {
        Self { table, day: DateTime::from_timestamp_millis(at.0).unwrap_or_default().date_naive() }
    }

    /// The partition that is in the table's folder under this name, if it is one.
    pub(super) fn named(table: Table, name: &str) -> Option<Self> {
        Some(Self { table, day: name.strip_prefix("day=")?.parse().ok()? })
    }

    /// Its folder, relative to the export's.
    pub(super) fn folder(self) -> String {
        format!("{}/day={}", self.table, self.day)
    }
}

/// Consecutive rows of one session. A file is a sequence of runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Run {
    pub session: String,
    /// The position of its first row among the session's rows in this partition.
    pub first: usize,
    pub rows: usize,
    pub hash: u64,
    /// In the table of sessions, how many rows the session has in all tables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<usize>,
}
