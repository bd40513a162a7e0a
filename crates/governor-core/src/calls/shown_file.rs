//! Where the lines of a read stand in their file.

use super::action::{Action, ActionKind};
use super::files::{FilePath, Part};
use super::wrapper::Unwrapped;
use crate::text::holds;
use crate::text::lines::split;

/// Lines of one file, which are all that a result shows.
pub(super) struct ShownFile<'a> {
    pub path: &'a FilePath,
    pub text: &'a str,
    pub first_line: Option<u64>,
}

impl Action {
    /// The number of the one line that holds `wanted`, in the file that the `result` of this read shows.
    pub(crate) fn line_of(&self, wanted: &str, result: &str) -> Option<u64> {
        let output = Unwrapped::of(result).output;
        let file = self.shown_file(&output).filter(|file| holds(file.text, wanted))?;
        let mut found = split(file.text).zip(0..).filter(|(line, _)| holds(line.raw, wanted));
        let (line, index) = found.next()?;
        if found.next().is_some() {
            return None;
        }
        line.number.map(u64::from).or(file.first_line.map(|first| first.saturating_add(index)))
    }

    pub(super) fn shown_file<'a>(&'a self, output: &'a str) -> Option<ShownFile<'a>> {
        let ([first, others @ ..], ActionKind::Read) = (&self.reads[..], self.kind) else { return None };
        if others.iter().any(|other| other.path != first.path) {
            return None;
        }
        let first_line = match first.part {
            _ if !others.is_empty() => None,
            Part::Whole => Some(1),
            Part::Lines(range) => Some(range.0),
            Part::Unknown => None,
        };
        Some(ShownFile { path: &first.path, text: output, first_line })
    }
}
