//! The lines of a command's output that say what failed, and why.

use crate::text::exit_status;
use crate::text::lines::{Line, split};

const FAILURE_WORDS: [&str; 13] = [
    "error",
    "fail",
    "panic",
    "fatal",
    "exception",
    "traceback",
    "assert",
    "segmentation fault",
    "undefined reference",
    "not ok",
    "✗",
    "✕",
    "●",
];

/// How many lines of detail are kept after a line that reports a failure.
const DETAIL_LINES: usize = 8;

/// Each line that reports a failure or an exit status, and the details that follow it.
pub(super) fn lines(output: &str) -> impl Iterator<Item = Line<'_>> {
    let (mut details_left, mut ends_in_colon) = (0, false);
    split(output).filter(move |line| {
        let text = line.raw.trim().to_ascii_lowercase();
        if !reports_success(&text) && (reports_failure(&text) || exit_status::is_status(&text)) {
            (details_left, ends_in_colon) = (DETAIL_LINES, text.ends_with(':'));
            return true;
        }
        let goes_on = std::mem::take(&mut ends_in_colon) || text.is_empty() || is_detail(line.raw);
        let is_kept = details_left > 0 && goes_on && !reports_success(&text);
        details_left = if is_kept { details_left - 1 } else { 0 };
        is_kept && !text.is_empty()
    })
}

/// Tests of error handling pass by the hundred, and must not crowd out the one that failed.
fn reports_success(line: &str) -> bool {
    line.ends_with(" ok") && !line.ends_with("not ok")
        || line.contains(" passed") && !line.contains("failed")
        || ["ok ", "ok\t", "pass", "--- pass", "=== run", "✓", "✔"]
            .iter()
            .any(|start| line.starts_with(start))
}

fn reports_failure(line: &str) -> bool {
    // pytest begins the lines of an explanation with an E.
    FAILURE_WORDS.iter().any(|word| line.contains(word))
        || line.starts_with("e   ")
        || is_compiler_message(line)
}

/// `main.go:12:5: undefined: x`. Some compilers and test runners give only the place and the message.
fn is_compiler_message(line: &str) -> bool {
    let Some((place, message)) = line.split_once(": ") else { return false };
    let path = place.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
    let has_place = place[path.len()..].starts_with(':') && path.contains('.') && !path.contains(' ');
    has_place && ![" ", "warning", "note"].iter().any(|start| message.starts_with(start))
}

/// Details are indented, or quote the source as in `12 | let x`.
fn is_detail(line: &str) -> bool {
    line.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with([' ', '\t', '>'])
}
