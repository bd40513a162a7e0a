//! The lines in which hosts and scripts report how a command ended.

use std::ops::Range;

use super::lines::{Line, split};

const OPENINGS: [&str; 12] = [
    "exit code",
    "exit status",
    "exit_code",
    "exit:",
    "exit=",
    "rc=",
    "process exited",
    "process running",
    "command exited",
    "script completed",
    "script failed",
    "<returncode>",
];

/// Hosts put the status among a few lines ahead of the output, or after it.
const HEADER_LINES: usize = 8;
const TRAILER_LINES: usize = 4;

pub(crate) fn is_status(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '[', '(', '"']).as_bytes();
    OPENINGS.iter().any(|opening| {
        line.get(..opening.len()).is_some_and(|start| start.eq_ignore_ascii_case(opening.as_bytes()))
    })
}

/// Whether a result says how a command ended.
pub(crate) fn is_reported_in(text: &str) -> bool {
    output(text) != (0..text.len())
}

/// The bytes of a command's result that lie between the host's header and its trailer, if it has those.
pub(crate) fn output(text: &str) -> Range<usize> {
    let after = |line: &Line<'_>| text.len().min(line.start + line.raw.len() + 1);
    let head: Vec<_> = split(text).take(HEADER_LINES).collect();
    let start = head.iter().rposition(|line| is_status(line.raw)).map_or(0, |status| {
        after(head[status..].iter().find(|line| line.raw.trim_end() == "Output:").unwrap_or(&head[status]))
    });
    let line_starts = memchr::memrchr_iter(b'\n', text.trim_end().as_bytes()).map(|end| end + 1);
    let trailer = line_starts.take(TRAILER_LINES).filter(|&at| at >= start && is_status(&text[at..])).last();
    start..trailer.unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_output_lies_between_header_and_trailer() {
        let output = |text: &'static str| &text[super::output(text)];
        assert_eq!(output("Chunk ID: 1\nProcess exited with code 0\nTokens: 2\nOutput:\na\nb"), "a\nb");
        let long = "1\n2\n3\n4\n5\n6\n7\n8\nExit Code: 3\nSignal: none\n";
        assert_eq!(output(long), "1\n2\n3\n4\n5\n6\n7\n8\n");
        assert_eq!(output("exit(1);\nb\n"), "exit(1);\nb\n");
    }
}
