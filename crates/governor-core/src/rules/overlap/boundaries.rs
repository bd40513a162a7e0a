//! Where a gap may lie, so that the lines around it still mean what they did.

use std::ops::Range;

use crate::calls::wrapper;
use crate::text::lines::Line;

/// A command's last lines usually say how it went, so they are never left out.
const CLOSING_LINES: usize = 2;

/// The part that a line plays in its text.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Plain,
    /// It must be shown.
    Essential,
    /// The first line about one file of a diff.
    FileStart,
    /// Another line ahead of that file's first hunk.
    FileHeader,
    HunkStart,
    HunkBody,
}

pub(super) struct Boundaries<'a> {
    lines: &'a [Line<'a>],
    parts: Vec<Part>,
}

impl<'a> Boundaries<'a> {
    /// Only the bytes in `output` can be left out. `keeps_closing` keeps the last lines of those too.
    pub(super) fn new(lines: &'a [Line<'a>], output: &Range<usize>, keeps_closing: bool) -> Self {
        let mut parts = Vec::with_capacity(lines.len());
        for (index, line) in lines.iter().enumerate() {
            let next = lines.get(index + 1).map_or("", |next| next.raw);
            parts.push(if output.contains(&line.start) {
                part(line.raw, next, parts.last().copied().unwrap_or(Part::Plain))
            } else {
                Part::Essential
            });
        }
        let closing = lines.iter().zip(&mut parts).rev();
        let closing = closing.filter(|(line, _)| output.contains(&line.start) && !line.raw.trim().is_empty());
        for (_, part) in closing.take(if keeps_closing { CLOSING_LINES } else { 0 }) {
            if *part == Part::Plain {
                *part = Part::Essential;
            }
        }
        Self { lines, parts }
    }

    /// Whether a gap may begin or end just before this line.
    pub(super) fn is_boundary(&self, line: usize) -> bool {
        !matches!(self.parts.get(line), Some(Part::FileHeader | Part::HunkBody))
    }

    pub(super) fn is_plain(&self, line: usize) -> bool {
        self.parts[line] == Part::Plain
    }

    /// The parts of `run` that can each be one gap.
    pub(super) fn pieces(&self, run: Range<usize>) -> Vec<Range<usize>> {
        let mut pieces = Vec::new();
        let mut start = run.start;
        for line in run.start..=run.end {
            let is_shown = line == run.end || self.parts[line] == Part::Essential;
            if is_shown || (line > start && self.begins_another_file(line)) {
                pieces.extend(self.whole_hunks_and_files(start..line));
                start = line + usize::from(is_shown);
            }
        }
        pieces
    }

    /// In search output, a gap across files would make the next hits look like more of the file before it.
    fn begins_another_file(&self, line: usize) -> bool {
        let [before, this] = [line - 1, line].map(|index| &self.lines[index]);
        self.is_plain(line) && (before.file() != this.file() || this.number < before.number)
    }

    /// A file's header goes only together with all of its hunks, or they would seem to belong to another file.
    fn whole_hunks_and_files(&self, lines: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let start = lines.clone().find(|&line| self.is_boundary(line)).unwrap_or(lines.end);
        let end = (start..=lines.end).rfind(|&line| self.is_boundary(line)).unwrap_or(start);
        let find =
            |lines: Range<usize>, part| lines.into_iter().filter(move |&line| self.parts[line] == part);
        let unfinished = find(start..end, Part::FileStart).next_back();
        let pieces = match unfinished {
            Some(file) if self.parts.get(end) == Some(&Part::HunkStart) => {
                [start..file, find(file..end, Part::HunkStart).next().unwrap_or(end)..end]
            }
            _ => [start..end, end..end],
        };
        pieces.into_iter().filter(|piece| !piece.is_empty())
    }
}

fn part(line: &str, next: &str, previous: Part) -> Part {
    const HEADER_WORDS: [&str; 11] = [
        "--- ",
        "+++ ",
        "index ",
        "new ",
        "old ",
        "deleted ",
        "similarity ",
        "dissimilarity ",
        "rename ",
        "copy ",
        "Binary ",
    ];
    let in_header = matches!(previous, Part::FileStart | Part::FileHeader);
    let in_hunk = matches!(previous, Part::HunkStart | Part::HunkBody);
    if line.starts_with("@@") {
        Part::HunkStart
    } else if in_header && HEADER_WORDS.iter().any(|word| line.starts_with(word)) {
        Part::FileHeader
    } else if line.starts_with("diff -") || (line.starts_with("--- ") && next.starts_with("+++ ")) {
        Part::FileStart
    } else if in_hunk && matches!(line.as_bytes(), [] | [b'+' | b'-' | b' ' | b'\\' | b'\r', ..]) {
        Part::HunkBody
    } else if wrapper::is_status(line) || line.starts_with("==> ") {
        Part::Essential
    } else {
        Part::Plain
    }
}
