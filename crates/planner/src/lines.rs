//! Ranges of line numbers.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The lines from the first number to the second, both included, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lines(pub usize, pub usize);

impl Lines {
    /// The indices of those lines that are among the first `count`.
    pub(crate) fn indices(self, count: usize) -> Range<usize> {
        let end = self.1.min(count);
        self.0.saturating_sub(1).min(end)..end
    }

    /// The runs of `true`.
    pub(crate) fn of_mask(mask: &[bool]) -> Vec<Self> {
        let mut end = 0;
        let runs = mask.chunk_by(bool::eq).filter_map(|run| {
            end += run.len();
            run[0].then_some(Self(end - run.len() + 1, end))
        });
        runs.collect()
    }

    /// For each of `count` lines, whether any of `ranges` holds it. Overlaps cost no time.
    pub(crate) fn mask(ranges: &[Self], count: usize) -> Vec<bool> {
        let mut ranges = ranges.to_vec();
        ranges.sort_unstable();
        let mut mask = vec![false; count];
        let mut done = 0;
        for Range { start, end } in ranges.iter().map(|lines| lines.indices(count)) {
            if end > done {
                mask[start.max(done)..end].fill(true);
                done = end;
            }
        }
        mask
    }
}
