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

/// A reason has this many lines of detail, and up to this many errors.
const REASON_DETAIL_LINES: usize = 4;
const ERRORS_QUOTED: usize = 6;
/// If no line looks like an error, the last ones are the best guess.
const LAST_LINES: usize = 4;
/// A summary stands among this many of the last lines.
const SUMMARY_REACH: usize = 12;
const TRACEBACK: &str = "Traceback (most recent call last)";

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
    patterns.iter().filter(|words| !words.is_empty()).for_each(|words| *sizes.entry(words).or_default() += 1);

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
    patterns.iter().flatten().for_each(|&word| *counts.entry(word).or_default() += 1);
    let least = usual_from(lines.len());
    patterns.iter_mut().for_each(|words| words.retain(|word| counts[word] >= least));
    patterns
}

/// Each line that reports a failure or an exit status, and the details that follow it.
fn failure_lines(output: &str) -> impl Iterator<Item = Line<'_>> {
    let (mut details_left, mut ends_in_colon) = (0, false);
    split(output).filter(move |line| {
        let text = line.raw.trim().to_ascii_lowercase();
        if !reports_success(&text) && (reports_failure(&text) || wrapper::is_status(&text)) {
            (details_left, ends_in_colon) = (DETAIL_LINES, text.ends_with(':'));
            return true;
        }
        let goes_on = std::mem::take(&mut ends_in_colon) || text.is_empty() || is_detail(line.raw);
        let is_kept = details_left > 0 && goes_on && !reports_success(&text);
        details_left = if is_kept { details_left - 1 } else { 0 };
        is_kept && !text.is_empty()
    })
}

/// The indices of the lines that say why a call failed, the most telling first: the first error with its details, the
/// closing count, and further errors.
pub(super) fn reason(lines: &[&str], is_browsing: bool) -> Vec<usize> {
    let indices_of = |is_wanted: fn(&str) -> bool| -> Vec<usize> {
        (0..lines.len()).filter(|&index| is_wanted(lines[index])).collect()
    };
    // The files that a command has printed may well be about errors.
    let mut errors = indices_of(if is_browsing { is_complaint } else { is_sure_failure });
    if errors.is_empty() && !is_browsing {
        errors = indices_of(|line| {
            let line = line.trim().to_ascii_lowercase();
            reports_failure(&line) && !reports_success(&line)
        });
    }
    let Some(&first) = errors.first() else { return (0..lines.len()).rev().take(LAST_LINES).collect() };
    let mut indices = vec![first];
    if lines[first].starts_with(TRACEBACK) {
        // Python gives the place and the message last.
        let frames = lines[first + 1..].iter().take_while(|line| line.starts_with(' ')).count();
        indices.extend((first + 1..first + frames + 2).rev().take(REASON_DETAIL_LINES));
    } else {
        let details = lines[first + 1..]
            .iter()
            .take(REASON_DETAIL_LINES)
            .take_while(|line| !reports_success(&line.trim().to_ascii_lowercase()));
        let count =
            details.enumerate().take_while(|(position, line)| *position == 0 || is_detail(line)).count();
        indices.extend(first + 1..=first + count);
    }
    if !is_browsing {
        indices
            .extend((0..lines.len()).rev().take(SUMMARY_REACH).find(|&index| counts_failures(lines[index])));
    }
    indices.extend(errors.into_iter().take(ERRORS_QUOTED));
    indices
}

/// The indices of the lines that sum up a command's output: a count of tests or a new commit, and the last line.
pub(super) fn summary(lines: &[&str]) -> Vec<usize> {
    let is_count = |line: &str| {
        count_before(line, &["pass", "test", "example"]).is_some() || line.starts_with("test result:")
    };
    let counts = (0..lines.len()).rev().take(SUMMARY_REACH).filter(|&index| is_count(lines[index])).take(2);
    let news = (0..lines.len()).filter(|&index| is_news(lines[index])).take(2);
    let last = (0..lines.len()).rfind(|&index| lines[index].contains(char::is_alphanumeric));
    news.chain(counts).chain(last).collect()
}

/// Whether a line names something that a command has made, such as a commit or a pull request.
pub(crate) fn is_news(line: &str) -> bool {
    is_commit(line) || line.trim().starts_with("https://")
}

/// `[main 4be19c2] Add a fuel surcharge`.
fn is_commit(line: &str) -> bool {
    let head = line.strip_prefix('[').and_then(|rest| rest.split_once("] "));
    let hash = head.and_then(|(head, _)| head.rsplit_once(' '));
    hash.is_some_and(|(_, hash)| hash.len() >= 7 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Whether the output of a test, a build or a linter shows that it has failed.
pub(super) fn shows_failure(lines: &[&str]) -> bool {
    lines.iter().any(|line| is_sure_failure(line) || counts_failures(line))
}

/// Whether the shell itself could not run a command.
pub(super) fn is_shell_error(lines: &[&str]) -> bool {
    lines.iter().any(|line| is_complaint(line))
}

/// A message of the shell or of a small tool, such as `sed: can't read a.txt`.
fn is_complaint(line: &str) -> bool {
    const SPEAKERS: [&str; 14] = [
        "zsh",
        "bash",
        "sh",
        "/bin/bash",
        "/bin/sh",
        "(eval)",
        "sed",
        "cat",
        "nl",
        "head",
        "rg",
        "grep",
        "ls",
        "find",
    ];
    line.split_once(':').is_some_and(|(speaker, _)| SPEAKERS.contains(&speaker))
}

/// A line that test runners and compilers print only for a failure.
fn is_sure_failure(line: &str) -> bool {
    const OPENINGS: [&str; 15] = [
        "FAIL",
        "--- FAIL",
        "(fail)",
        "not ok ",
        "✗",
        "✕",
        "✖",
        "×",
        "E   ",
        "error: ",
        "error[",
        "panic: ",
        "fatal: ",
        "npm error",
        TRACEBACK,
    ];
    const PARTS: [&str; 7] = [
        ": error",
        " error TS",
        "AssertionError",
        "panicked at",
        "... FAILED",
        "[build failed]",
        "ERROR task failed",
    ];
    let text = line.trim();
    OPENINGS.iter().any(|opening| text.starts_with(opening))
        || (PARTS.iter().any(|part| text.contains(part)) && !reports_success(&text.to_ascii_lowercase()))
        || (is_compiler_message(line)
            && line.split(": ").next().is_some_and(|place| place.matches(':').count() == 2))
}

/// As in `2 failed, 40 passed`.
fn counts_failures(line: &str) -> bool {
    count_before(line, &["fail", "error"]).is_some_and(|count| count > 0)
}

/// The number that stands before the first word with one of these beginnings.
fn count_before(line: &str, beginnings: &[&str]) -> Option<u64> {
    const LONGEST_COUNT_LINE: usize = 160;
    if line.len() > LONGEST_COUNT_LINE {
        return None;
    }
    let words: Vec<_> = line.split_ascii_whitespace().collect();
    words.array_windows().find_map(|[number, word]| {
        beginnings.iter().any(|beginning| word.starts_with(beginning)).then(|| number.parse().ok()).flatten()
    })
}

/// Tests of error handling pass by the hundred, and must not crowd out the one that failed.
fn reports_success(line: &str) -> bool {
    line.ends_with(" ok") && !line.ends_with("not ok")
        || line.contains(" passed") && !line.contains("failed")
        || ["ok ", "ok\t", "pass", "--- pass", "=== run", "(pass)", "✓", "✔"]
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
