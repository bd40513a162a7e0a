//! The context that a forked sub-agent inherits. Its own file only points to a row of its parent's.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use governor_core::{Input, Timestamp};
use memchr::{memchr, memmem};

use crate::transcript::format::ReadLines;
use crate::transcript::{MAX_FILE_BYTES, Recording};

/// The parent's steps that `fork` begins with, if the parent's file is in its usual place beside the fork's folder.
pub(super) fn inherited_steps(
    path: &Path,
    fork: &Recording,
    last_row: &str,
    read: ReadLines,
) -> Option<Vec<(Timestamp, Input)>> {
    let parent = fork.start.parent.as_ref()?;
    let path = std::path::absolute(path).ok()?;
    let folder = path.ancestors().find(|folder| folder.ends_with("subagents"))?.parent()?;
    let mut rows = Vec::new();
    File::open(folder.with_added_extension("jsonl"))
        .ok()?
        .take(MAX_FILE_BYTES)
        .read_to_end(&mut rows)
        .ok()?;
    // The id first appears in the row that it names, and later in the rows that follow that one.
    let within = memmem::find(&rows, format!("\"{last_row}\"").as_bytes())?;
    let end = memchr(b'\n', &rows[within..]).map_or(rows.len(), |rest| within + rest);

    let parent = read(&mut &rows[..end]).ok()?.sessions.into_iter().find(|session| session.id == *parent)?;
    let inherit = |(at, mut input)| {
        match &mut input {
            Input::Request(_) | Input::SideRequest(_) => return None,
            Input::Message(message) => message.inherited = true,
            Input::ToolResult(result) => result.inherited = true,
            _ => {}
        }
        Some((at, input))
    };
    Some(parent.steps.into_iter().chain(parent.unfinished).filter_map(inherit).collect())
}
