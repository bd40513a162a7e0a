//! The words in which an outline and a stub tell how a call ended.
//!
//! A tool's text stands only on indented lines after a sign, so it can never pass for a heading, a prompt or a call.

use crate::calls::{Action, ActionKind, Definition, Excerpt, Outcome, Status};
use crate::text::abridge::one_line;

/// What stands before a quoted line.
pub(super) const QUOTE_SIGN: char = '|';
/// The line that stands for left-out lines.
pub(super) const GAP: &str = "  …\n";
/// A list of definitions ends at this size.
const DEFINITIONS_BYTES: usize = 900;

/// Appends `text` as data, each of its lines after the `sign`.
pub(super) fn push_quoted(out: &mut String, sign: char, text: &str) {
    let breaks_line = |c: char| (c.is_control() && c != '\t') || matches!(c, '\u{2028}' | '\u{2029}');
    for line in
        text.trim_end_matches(['\r', '\n']).split('\n').flat_map(|line| line.trim_end().split(breaks_line))
    {
        out.extend([' ', ' ', sign]);
        out.extend([if line.is_empty() { "" } else { " " }, line, "\n"]);
    }
}

pub(super) fn push_excerpt(out: &mut String, excerpt: &Excerpt) {
    for line in excerpt.lines_and_gaps() {
        match line {
            Some(line) => push_quoted(out, QUOTE_SIGN, line),
            None => out.push_str(GAP),
        }
    }
}

/// The lines that say most about an outcome.
pub(super) fn gist(outcome: &Outcome) -> &Excerpt {
    if outcome.status == Status::Failed { &outcome.reason } else { &outcome.summary }
}

/// How a call ended, in a few words such as `exit 1` or `12 hits`.
pub(super) fn ending(action: &Action, outcome: &Outcome) -> String {
    let size = count(outcome.lines, "line");
    match (outcome.status, outcome.exit_code) {
        (Status::Running, _) => match &outcome.process {
            Some(process) if !process.is_empty() => format!("still running as {}", one_line(process, 20)),
            _ => "still running".to_owned(),
        },
        (Status::Failed, Some(code)) if code != 0 => format!("exit {code}"),
        (Status::Failed, _) if outcome.was_stopped => "it did not run to its end".to_owned(),
        (Status::Failed, _) if action.check.is_some() && !outcome.reason.is_empty() => {
            "by its output".to_owned()
        }
        (Status::Failed, _) => "an error".to_owned(),
        _ if action.kind == ActionKind::Search && action.reads.is_empty() => match outcome.lines {
            0 => "nothing found".to_owned(),
            _ => size,
        },
        _ if action.check.is_some() && outcome.is_proven => "passed".to_owned(),
        _ if action.check.is_some() => "no failure shown".to_owned(),
        (_, Some(code)) if code != 0 => format!("exit {code}, {size}"),
        _ if outcome.lines == 0 => "done, no output".to_owned(),
        _ => format!("done, {size}"),
    }
}

/// As in `Quote:11 billable_weight:30`.
pub(super) fn list_of(definitions: &[Definition]) -> String {
    let mut list = String::new();
    for (listed, Definition { name, line }) in definitions.iter().enumerate() {
        if list.len() > DEFINITIONS_BYTES {
            list += &format!(" and {} more", definitions.len() - listed);
            break;
        }
        list.extend([" ", name]);
        list.extend(line.map(|line| format!(":{line}")));
    }
    list.trim_start().to_owned()
}

/// As in `1 line` and `2 lines`.
pub(super) fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}
