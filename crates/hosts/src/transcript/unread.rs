//! The hosts whose files are recognised only so that they are not taken for another format.

use super::ReadError;
use super::format::{Fields, ReadLines};

/// If the first `record` of a file shows such a host, a reader that refuses the file.
pub(super) fn refusal(record: &Fields<'_>) -> Option<ReadLines> {
    let refuse: ReadLines = |_| Err(ReadError::UnreadHost("Droid"));
    (record.kind == "session_start").then_some(refuse)
}
