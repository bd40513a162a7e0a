//! Quantities, times and tables, as people read them.

use chrono::DateTime;
use comfy_table::{CellAlignment, Table};
use governor_audit::Total;
use governor_audit::labels::dollars;
pub(crate) use governor_audit::labels::{bytes, count};
use governor_core::Timestamp;

use crate::terminal::inline;

/// In UTC. Some transcripts have no times; their events are at the epoch.
pub(crate) fn time(at: Timestamp) -> String {
    match DateTime::from_timestamp_millis(at.0) {
        Some(time) if at.0 != 0 => time.format("%Y-%m-%d %H:%M:%S").to_string(),
        _ => "-".to_owned(),
    }
}

/// Columns without borders. A heading that begins with `>` sets its column flush right.
pub(crate) fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    table_of_any_width(&headings, rows.into_iter().map(Vec::from))
}

/// As [`table`], for a number of columns that is not known in advance.
pub(crate) fn table_of_any_width(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|cell| inline(&cell).into_owned())));
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// Dollars as a cell of a table. A `+` says that some of the requests have no price, or no usage.
pub(crate) fn cost(total: &Total) -> String {
    match total.usd {
        Some(usd) if total.unpriced.is_empty() && total.without_usage == 0 => dollars(usd.into()),
        Some(usd) => format!("{}+", dollars(usd.into())),
        None if !total.unpriced.is_empty() => "no price".to_owned(),
        None if total.without_usage > 0 => "no usage".to_owned(),
        None => "-".to_owned(),
    }
}

/// The last part of a project's path, on any system.
pub(crate) fn folder_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(path)
}
