//! Quantities, times and tables, as people read them.

use chrono::DateTime;
pub(crate) use governor_audit::labels::{bytes, count};
use governor_core::Timestamp;
use unicode_width::UnicodeWidthStr;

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
    let heading = headings.iter().map(|heading| heading.trim_start_matches('>').to_owned()).collect();
    let rows = rows.into_iter().map(|row| row.iter().map(|cell| inline(cell).into_owned()).collect());
    let lines = aligned(&Vec::from_iter([heading].into_iter().chain(rows)), |column| {
        headings[column].starts_with('>')
    });
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

/// As [`table`], but no wider than `width` if that can be done by leaving out the columns in `spare`, in their order.
pub(crate) fn table_within(
    width: usize,
    headings: &[&str],
    rows: &[impl AsRef<[String]>],
    spare: &[&str],
) -> String {
    let without = |left_out: &[&str]| {
        let columns: Vec<_> =
            (0..headings.len()).filter(|&column| !left_out.contains(&headings[column])).collect();
        let headings: Vec<_> = columns.iter().map(|&column| headings[column]).collect();
        table_of_any_width(
            &headings,
            rows.iter().map(|row| columns.iter().map(|&column| row.as_ref()[column].clone()).collect()),
        )
    };
    let mut tables = (0..spare.len()).map(|count| without(&spare[..count]));
    tables.find(|table| table.lines().all(|line| line.width() <= width)).unwrap_or_else(|| without(spare))
}

/// Each row as a line, with its cells padded to the width of their column.
pub(crate) fn aligned(rows: &[Vec<impl AsRef<str>>], is_flush_right: impl Fn(usize) -> bool) -> Vec<String> {
    let widest = |column: usize| rows.iter().map(|row| row[column].as_ref().width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(widest).collect();
    let padded = |column: usize, cell: &str| {
        let padding = " ".repeat(widths[column] - cell.width());
        if is_flush_right(column) { padding + cell } else { cell.to_owned() + &padding }
    };
    let line = |row: &Vec<_>| {
        Vec::from_iter((0..).zip(row).map(|(column, cell)| padded(column, AsRef::as_ref(cell))))
    };
    rows.iter().map(|row| line(row).join("  ")).collect()
}
