//! Markers, and the text that is left around them.

use std::fmt::Write as _;
use std::ops::Range;

use super::new_result::{NewResult, Shortened};
use crate::decision::Reason;
use crate::input::Layout;
use crate::text::LineRange;
use crate::text::lines::split;

/// Whether a text from another session may hold a pointer or an overlap marker.
pub(super) fn may_point_back(text: &str) -> bool {
    text.contains(" left out: ")
}

/// A part of a result to leave out.
pub(super) struct Gap {
    /// With the last line's `\n`, unless the gap ends inside a line.
    pub bytes: Range<usize>,
    pub why: GapCause,
}

/// What a marker says of its gap.
pub(super) enum GapCause {
    /// It is over the budget.
    Cut,
    /// An explanation, in full.
    Because(String),
    /// The same lines are visible elsewhere, as `place` says. Here, the first of them has `prefix` in front.
    Visible { place: String, prefix: String },
}

impl NewResult<'_> {
    /// Puts a marker in place of each gap of `text`, which has the lines of the original. The gaps are in
    /// order. Returns `None` if the host could not show the outcome.
    pub(super) fn leave_out(&self, text: &str, gaps: &[Gap], reason: Reason) -> Option<Shortened> {
        let mut shortened = Shortened::new(reason, String::new());
        let out = &mut shortened.text;
        let newlines = |part: &str| memchr::memchr_iter(b'\n', part.as_bytes()).count() as u64;
        let mut done = 0;
        let mut line = 1;
        for Gap { bytes, why } in gaps {
            let kept = &text[done..bytes.start];
            let gone = &text[bytes.clone()];
            out.push_str(kept);
            line += newlines(kept);
            let lines = LineRange(line, line + newlines(gone.strip_suffix('\n').unwrap_or(gone)));
            done = bytes.end;
            line += newlines(gone);

            let starts_line = out.is_empty() || out.ends_with('\n');
            let at_end = bytes.end == text.len();
            let whole_lines = starts_line && (at_end || gone.ends_with('\n'));
            let size = match (whole_lines, lines.1 - lines.0 + 1) {
                (false, _) => format!("{} bytes", gone.len()),
                (true, 1) => "1 line".to_owned(),
                (true, count) => format!("{count} lines"),
            };
            let recall = self.recall.to((gone.len() < text.len()).then_some(lines));
            let marker = match why {
                GapCause::Cut => format!("[{size} left out; {recall}]"),
                GapCause::Because(why) => format!("[{size} left out: {why}; {recall}]"),
                GapCause::Visible { place, .. } => format!("[{size} left out: same as {place}; {recall}]"),
            };
            // It may quote the name of a tool or a record, and must still be one line.
            let marker = marker.replace('\n', " ");
            let prefix = match why {
                GapCause::Visible { prefix, .. } => prefix,
                _ if starts_line => "",
                _ => "\n",
            };
            match self.result.layout {
                Layout::Numbered if whole_lines => numbered(out, gone, &marker, at_end)?,
                Layout::Numbered => return None,
                _ => out.extend([prefix, &marker]),
            }
            if !at_end {
                out.push('\n');
            }
            shortened.gaps.push(lines);
        }
        out.push_str(&text[done..]);
        Some(shortened)
    }

    /// Puts one marker in place of the whole result.
    pub(super) fn leave_out_all(&self, why: String, reason: Reason) -> Option<Shortened> {
        self.leave_out(self.text, &[Gap { bytes: 0..self.text.len(), why: GapCause::Because(why) }], reason)
    }
}

/// A host that counts lines itself would misnumber all that follows a gap, so one in the middle is padded with
/// blank lines. At the start, the marker takes the last number of the gap instead.
fn numbered(out: &mut String, gone: &str, marker: &str, at_end: bool) -> Option<()> {
    let mut gutters = split(gone).map(|line| line.number.map(|_| line.gutter()));
    if out.is_empty() && !at_end {
        return write!(out, "{}{marker}", gutters.last()??).ok();
    }
    out.extend([gutters.next()??, marker]);
    for gutter in gutters.take_while(|_| !at_end) {
        out.extend(["\n", gutter?]);
    }
    Some(())
}
