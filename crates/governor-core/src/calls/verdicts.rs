//! The lines of a command's output that say whether it has worked, and why not.

use super::diagnostics::{has_failure_word, is_compiler_message, is_detail, reports_success};

/// A reason has this many lines of detail, and up to this many errors.
const REASON_DETAIL_LINES: usize = 4;
const ERRORS_QUOTED: usize = 6;
/// If no line looks like an error, the last ones are the best guess.
const LAST_LINES: usize = 4;
/// A summary stands among this many of the last lines.
const SUMMARY_REACH: usize = 12;
const FAILED_TEST: &[&str] = &["FAIL", "--- FAIL", "(fail)", "not ok "];
const TASK_FAILED: &str = "ERROR task failed";
const TRACEBACK: &str = "Traceback (most recent call last)";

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
            has_failure_word(&line) && !reports_success(&line)
        });
    }
    let Some(&first) = errors.first() else { return (0..lines.len()).rev().take(LAST_LINES).collect() };
    let mut indices = vec![first];
    if lines[first].starts_with(TRACEBACK) {
        // Python gives the place and the message last.
        let frames = lines[first + 1..].iter().take_while(|line| line.starts_with(' ')).count();
        indices.extend((first + 1..first + frames + 2).rev().take(REASON_DETAIL_LINES));
    } else if lines[first].contains(TASK_FAILED)
        || lines[first].contains("ELIFECYCLE")
        || lines[first].starts_with("make: ")
    {
        // A task runner speaks only after the task itself.
        indices.extend((0..first).rev().take(REASON_DETAIL_LINES));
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
    let news = (0..lines.len()).filter(|&index| names_what_was_made(lines[index])).take(2);
    let last = (0..lines.len()).rfind(|&index| lines[index].contains(char::is_alphanumeric));
    let counts: Vec<_> = counts.collect();
    if counts.is_empty() { news.chain(last).collect() } else { news.chain(counts).collect() }
}

/// Whether a line names something that a command has made, such as a commit, a pushed branch or a pull request.
pub(crate) fn names_what_was_made(line: &str) -> bool {
    let is_pushed = line.contains(" -> ") && (line.contains("..") || line.contains("* [new "));
    is_commit(line) || is_pushed || line.trim().starts_with("https://")
}

/// `[main 4be19c2] Add a fuel surcharge`.
fn is_commit(line: &str) -> bool {
    let head = line.strip_prefix('[').and_then(|rest| rest.split_once("] "));
    let hash = head.and_then(|(head, _)| head.rsplit_once(' '));
    hash.is_some_and(|(_, hash)| hash.len() >= 7 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Whether the output of a test, a build or a linter shows that it has failed.
pub(super) fn shows_failure(lines: &[&str]) -> bool {
    // Passing tests may log errors, so a closing summary counts for more than the lines before it.
    let names_failed_test = |line: &&str| FAILED_TEST.iter().any(|opening| line.trim().starts_with(opening));
    lines.iter().any(|line| counts_failures(line) || names_failed_test(line))
        || (!shows_success(lines) && lines.iter().any(|line| is_sure_failure(line)))
}

/// Whether the output ends by saying that the tests have passed.
pub(super) fn shows_success(lines: &[&str]) -> bool {
    let says_so = |line: &&str| {
        count_before(line, &["pass"]).is_some_and(|count| count > 0)
            || ["OK", "PASS"].contains(&line.trim())
            || ["ok  ", "ok \t", "test result: ok"].iter().any(|opening| line.starts_with(opening))
            || line.contains("BUILD SUCCESS")
    };
    let after_last_error = lines.iter().rev().take(SUMMARY_REACH).take_while(|line| !is_sure_failure(line));
    after_last_error.into_iter().any(says_so)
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
    const OPENINGS: &[&str] = &[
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
        "vet: ",
        "make: ***",
        "! [rejected]",
        "! [remote rejected]",
        "nothing to commit",
        "no changes added to commit",
        TRACEBACK,
    ];
    const PARTS: &[&str] = &[
        ": error:",
        ": error ",
        " error TS",
        "AssertionError",
        "panicked at",
        "... FAILED",
        "[build failed]",
        "BUILD FAIL",
        "command not found",
        "ELIFECYCLE",
        TASK_FAILED,
    ];
    let text = line.trim();
    is_complaint(line)
        || OPENINGS.iter().chain(FAILED_TEST).any(|opening| text.starts_with(opening))
        || (PARTS.iter().any(|part| text.contains(part)) && !reports_success(&text.to_ascii_lowercase()))
        || (is_compiler_message(line)
            && line.split(": ").next().is_some_and(|place| place.matches(':').count() == 2))
}

/// As in `2 failed, 40 passed`.
fn counts_failures(line: &str) -> bool {
    let by_node = || line.trim_start_matches(['#', 'ℹ']).strip_prefix(" fail ")?.parse().ok();
    count_before(line, &["fail", "error"]).or_else(by_node).is_some_and(|count| count > 0)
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
