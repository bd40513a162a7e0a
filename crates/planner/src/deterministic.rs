//! The plan that needs no model.

use std::ops::Range;

use crate::document::{Block, Role};
use crate::{Document, Lines};

/// About the size of the marker that a gap costs.
const MARKER_BYTES: usize = 64;
/// An open failure keeps its last lines, where the cause usually stands, up to this size.
const FAILURE_BYTES: usize = 1200;

/// Gives the lines to delete of a block.
type Pass = fn(&Document, &Block) -> Option<Range<usize>>;

/// They run in order, oldest block first, until the target is met.
const PASSES: [Pass; 4] = [
    tool_output,
    |_, block| (block.role == Role::Output).then(|| block.lines.clone()),
    |_, block| (block.role == Role::Prose).then(|| block.lines.clone()),
    |_, block| (block.role == Role::EarlierSummary).then(|| block.lines.clone()),
];

/// `deleted`, and as many more lines as the target needs.
pub(crate) fn plan(document: &Document, deleted: &[Lines]) -> Vec<Lines> {
    let mut gone = Lines::mask(deleted, document.len());
    let mut size = size_without(document, deleted);
    let cuts =
        PASSES.iter().flat_map(|pass| document.blocks.iter().filter_map(|block| pass(document, block)));
    for cut in cuts {
        if size <= document.target_bytes {
            break;
        }
        for line in cut.filter(|&line| !document.protected[line]) {
            if !std::mem::replace(&mut gone[line], true) {
                // A line opens a gap, widens one or joins two.
                let neighbours = [line.checked_sub(1), Some(line + 1)];
                let gaps = neighbours.iter().flatten().filter(|&&line| gone.get(line) == Some(&true)).count();
                size = size + MARKER_BYTES - gaps * MARKER_BYTES - document.slice(line..line + 1).len();
            }
        }
    }
    Lines::of_mask(&gone)
}

/// About the size of the summary. `deleted` is ordered and merged.
pub(crate) fn size_without(document: &Document, deleted: &[Lines]) -> usize {
    let gaps = deleted.iter().map(|lines| document.slice(lines.indices(document.len())).len());
    document.text().len() + deleted.len() * MARKER_BYTES - gaps.sum::<usize>()
}

/// What a tool printed, unless a marker would be as long. The heading stays, and so does a failure's end.
fn tool_output(document: &Document, block: &Block) -> Option<Range<usize>> {
    let Range { start: heading, end } = block.lines;
    let cut_end = match block.role {
        Role::Output | Role::FileTouched => end,
        Role::OpenFailure => {
            (heading + 1..end).find(|&line| document.slice(line..end).len() <= FAILURE_BYTES).unwrap_or(end)
        }
        Role::Prose | Role::EarlierSummary => return None,
    };
    Some(heading + 1..cut_end).filter(|cut| document.slice(cut.clone()).len() > MARKER_BYTES)
}
