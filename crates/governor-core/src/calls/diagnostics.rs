//! The lines of a tool's output that matter most: those that are unlike the rest, and those that say what failed.

use std::collections::{BTreeMap, BTreeSet};

use super::wrapper;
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

/// A word, or a pattern of words, is usual if it is in a tenth of the lines, and in five at least.
fn usual_from(lines: usize) -> usize {
    (lines / 10).max(5)
}

/// The lines that are worth more than the others, in the order in which to keep them.
///
/// No list of words knows every failure, so a line also counts if few others look like it. Among equals, those nearer
/// to the start or the end of the output come first.
pub(crate) fn most_notable_first(output: &str) -> Vec<Line<'_>> {
    let lines: Vec<_> = split(output).filter(|line| !line.raw.trim().is_empty()).collect();
    let failures: BTreeSet<_> = failure_lines(output).map(|line| line.start).collect();
    let patterns = patterns(&lines);
    let mut sizes = BTreeMap::<_, usize>::new();
    for words in patterns.iter().filter(|words| !words.is_empty()) {
        *sizes.entry(words).or_default() += 1;
    }

    let mut seen = BTreeSet::new();
    let mut ranked = Vec::new();
    for (line, pattern) in lines.into_iter().zip(&patterns) {
        let alike = sizes.get(pattern).copied().unwrap_or(1);
        let rank = match (failures.contains(&line.start), alike >= usual_from(patterns.len())) {
            (true, is_usual) if seen.insert(pattern) || !is_usual => (0, 0, line.start),
            (false, false) => (1, alike, line.start.min(output.len() - line.start)),
            (true, _) => (2, 0, line.start),
            (false, true) => continue,
        };
        ranked.push((rank, line));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, line)| line).collect()
}

/// For each line, the words that it shares with many others. Names and numbers, which vary, are left out that way.
fn patterns<'a>(lines: &[Line<'a>]) -> Vec<BTreeSet<&'a str>> {
    let words_of = |line: &Line<'a>| {
        line.raw.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 1).collect()
    };
    let mut patterns: Vec<BTreeSet<_>> = lines.iter().map(words_of).collect();
    let mut counts = BTreeMap::<_, usize>::new();
    for &word in patterns.iter().flatten() {
        *counts.entry(word).or_default() += 1;
    }
    let least = usual_from(lines.len());
    for words in patterns.iter_mut() {
        words.retain(|word| counts[word] >= least);
    }
    patterns
}

/// Each line that reports a failure or an exit status, and the details that follow it.
fn failure_lines(output: &str) -> impl Iterator<Item = Line<'_>> {
    let mut details_left = 0;
    let mut ends_in_colon = false;
    split(output).filter(move |line| {
        let text = line.raw.trim().to_ascii_lowercase();
        if !reports_success(&text) && (has_failure_word(&text) || wrapper::is_status(&text)) {
            details_left = DETAIL_LINES;
            ends_in_colon = text.ends_with(':');
            return true;
        }
        let goes_on = std::mem::take(&mut ends_in_colon) || text.is_empty() || is_detail(line.raw);
        let is_kept = details_left > 0 && goes_on && !reports_success(&text);
        details_left = if is_kept { details_left - 1 } else { 0 };
        is_kept && !text.is_empty()
    })
}

/// Tests of error handling pass by the hundred, and must not crowd out the one that failed.
pub(super) fn reports_success(line: &str) -> bool {
    line.ends_with(" ok") && !line.ends_with("not ok")
        || line.contains(" passed") && !line.contains("failed")
        || ["ok ", "ok\t", "pass", "--- pass", "=== run", "(pass)", "✓", "✔"]
            .iter()
            .any(|start| line.starts_with(start))
}

pub(super) fn has_failure_word(line: &str) -> bool {
    // pytest begins the lines of an explanation with an E.
    FAILURE_WORDS.iter().any(|word| line.contains(word))
        || line.starts_with("e   ")
        || is_compiler_message(line)
}

/// `main.go:12:5: undefined: x`. Some compilers and test runners give only the place and the message.
pub(super) fn is_compiler_message(line: &str) -> bool {
    let Some((place, message)) = line.split_once(": ") else { return false };
    let path = place.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
    let has_place = place[path.len()..].starts_with(':') && path.contains('.') && !path.contains(' ');
    has_place && ![" ", "warning", "note"].iter().any(|start| message.starts_with(start))
}

/// Details are indented, or quote the source as in `12 | let x`.
pub(super) fn is_detail(line: &str) -> bool {
    line.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with([' ', '\t', '>'])
}
