//! What hosts put around a command's output: its exit status, its timings, and that it is still running.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

/// How the lines begin that give an exit status, in lower case. The number follows.
const EXIT_LINES: &[&str] = &[
    "<exit_code>",
    "exit code",
    "exit status",
    "exit_code",
    "process exited with code",
    "command exited with code",
    "<returncode>",
];
/// Likewise for a command that is still running. The name by which to wait for it follows.
const RUNNING_LINES: [&str; 3] = [
    "process running with session id",
    "script running with cell id",
    "command running in background with id",
];
const FAILURE_LINES: [&str; 3] = ["script failed", "command aborted", "command timed out"];
/// How a result begins whose tool has failed, or has not run at all.
const ERROR_OPENINGS: &[&str] = &[
    "apply_patch verification failed",
    "exec_command failed",
    "write_stdin failed",
    "Could not find oldString",
    "Found multiple matches for oldString",
    "[Operation Cancelled]",
];
/// How a result begins whose command was stopped.
const STOP_OPENINGS: [&str; 3] =
    ["aborted by user", "Command was automatically cancelled", "Command was cancelled"];
/// What the first line of a result says if its command goes on in the background.
const BACKGROUND_PHRASES: [&str; 3] =
    ["moved to the background", "Command moved to background", "Command is running in background"];
/// Further lines of a header, and of a trailer.
const OTHER_HEADER_LINES: [&str; 4] = ["command:", "chunk id:", "wall time", "script completed"];
const OTHER_TRAILER_LINES: [&str; 6] =
    ["process group pgid:", "background pids:", "signal:", "error: (none)", "(no output)", "</output>"];
/// How agents print a status themselves.
const ECHOED_STATUS: [&str; 3] = ["exit:", "exit=", "rc="];

const STATUS_TAG_LINES: usize = 10;
const HEADER_END: &str = "\nOutput:";

/// The tags around a note that a host adds for the model.
pub const REMINDER_TAGS: [&str; 2] = ["<system-reminder>", "</system-reminder>"];

/// A result, taken apart into the tool's output and what the host says about it.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Unwrapped<'a> {
    pub output: Cow<'a, str>,
    pub exit_code: Option<i32>,
    /// The host says that it failed, without giving a status.
    pub was_stopped: bool,
    /// The host says that it has failed before it did anything.
    pub is_refused: bool,
    /// The host says that it has ended, though perhaps not how.
    pub has_ended: bool,
    /// The notes that the host has appended.
    pub reminders: &'a str,
    /// The name of the command, if that is still running.
    pub process: Option<String>,
}

impl<'a> Unwrapped<'a> {
    pub(super) fn of(result: &'a str) -> Self {
        let (result, reminders) = result.split_at(start_of_reminders(result));
        let result = without_tags(result);
        let range = output(result);
        let mut unwrapped = Self { output: result[range.clone()].into(), reminders, ..Self::default() };
        for line in result[..range.start].lines().chain(result[range.end..].lines()) {
            unwrapped.read_line_of_host(line);
        }
        // Claude Code tells of a command in the background in tags, and OpenCode of one that it has stopped.
        if result.starts_with('<') {
            for line in result.lines().take(STATUS_TAG_LINES) {
                unwrapped.read_line_of_host(line);
            }
        }
        let metadata = result.rsplit_once("<shell_metadata>").map_or("", |(_, metadata)| metadata);
        unwrapped.was_stopped |= metadata.contains("terminated") || metadata.contains("aborted");
        unwrapped.was_stopped |= STOP_OPENINGS.iter().any(|opening| result.starts_with(opening));
        unwrapped.is_refused = ERROR_OPENINGS.iter().any(|opening| result.starts_with(opening));
        let first_line = result.lines().next().unwrap_or_default();
        if range.start == 0 && BACKGROUND_PHRASES.iter().any(|phrase| first_line.contains(phrase)) {
            let name = first_line.split_once("ID: ").and_then(|(_, rest)| rest.split([' ', '.', ')']).next());
            unwrapped.process = Some(name.unwrap_or_default().to_owned());
        }
        // The host's own word counts for more than what a command prints.
        if unwrapped.exit_code.is_none() {
            unwrapped.unwrap_json();
        }
        unwrapped
    }

    fn read_line_of_host(&mut self, line: &str) {
        self.exit_code = self.exit_code.or(exit_code(line));
        self.was_stopped |= after_any(line, &FAILURE_LINES).is_some() || line == "<status>killed</status>";
        self.has_ended |= line == "Script completed";
        if let Some(rest) = after_any(line, &RUNNING_LINES) {
            self.process = rest.split([' ', '.']).next().map(str::to_owned);
        } else if line == "<status>running</status>" {
            self.process = Some(String::new());
        }
    }

    /// A script often prints each command's result as JSON, and an older Codex wraps every result so.
    fn unwrap_json(&mut self) {
        if !self.output.trim_start().starts_with(['{', '[']) || !self.output.contains("\"output\"") {
            return;
        }
        let mut wrappers = Vec::new();
        for document in serde_json::Deserializer::from_str(&self.output).into_iter() {
            match document {
                Ok(Value::Array(list)) => wrappers.extend(list),
                Ok(document) => wrappers.push(document),
                Err(_) => return,
            }
        }
        let status =
            |wrapper: &Value| wrapper["exit_code"].as_i64().or(wrapper["metadata"]["exit_code"].as_i64());
        let is_wrapper =
            |it: &Value| it["output"].is_string() && (status(it).is_some() || it["session_id"].is_number());
        // A patch that has worked gives an empty object.
        wrappers.retain(|it| it.as_object().is_none_or(|members| !members.is_empty()));
        if wrappers.is_empty() || !wrappers.iter().all(is_wrapper) {
            return;
        }
        let outputs: Vec<_> = wrappers.iter().filter_map(|wrapper| wrapper["output"].as_str()).collect();
        self.output = outputs.join("\n").into();
        self.exit_code = wrappers
            .iter()
            .filter_map(status)
            .max_by_key(|code| code.abs())
            .and_then(|code| code.try_into().ok());
        self.process = wrappers
            .iter()
            .find(|wrapper| status(wrapper).is_none())
            .map(|running| running["session_id"].to_string());
    }
}

/// Whether a result says that its tool failed. Some APIs have no field for that.
pub fn reports_failure(result: &str) -> bool {
    let begins_as_error = ["Error:", "error:", "Traceback (most recent call last)"]
        .iter()
        .any(|opening| result.starts_with(opening));
    let unwrapped = Unwrapped::of(result);
    begins_as_error
        || unwrapped.is_refused
        || unwrapped.was_stopped
        || unwrapped.exit_code.is_some_and(|code| code != 0)
}

/// Whether a line may say how a command ended.
pub(crate) fn is_status(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '[', '(', '"']);
    [EXIT_LINES, &RUNNING_LINES, &ECHOED_STATUS, &["script completed", "script failed"]]
        .iter()
        .any(|openings| after_any(line, openings).is_some())
}

/// Whether a result says how a command ended.
pub(crate) fn is_reported_in(text: &str) -> bool {
    let unwrapped = Unwrapped::of(text);
    unwrapped.exit_code.is_some() || unwrapped.was_stopped || unwrapped.has_ended
}

/// The bytes of a command's result that lie between the host's header and its trailer, if it has those.
pub(crate) fn output(text: &str) -> Range<usize> {
    let start = header_len(text);
    if text[..start].lines().any(|line| exit_code(line).is_some()) {
        return start..text.len();
    }
    let mut end = text.len();
    let mut trailer = text.len();
    for line in text[start..].split_inclusive('\n').rev() {
        end -= line.len();
        if is_about_the_end(line) || after_any(line, &OTHER_TRAILER_LINES).is_some() {
            trailer = end;
        } else if !line.trim().is_empty() {
            break;
        }
    }
    start..trailer
}

fn header_len(text: &str) -> usize {
    let end_of_line = |at: usize| text[at..].find('\n').map_or(text.len(), |len| at + len + 1);
    let first = &text[..end_of_line(0)];
    let is_status_line = is_about_the_end(first) || after_any(first, &RUNNING_LINES).is_some();
    if !is_status_line && after_any(first, &OTHER_HEADER_LINES).is_none() {
        return 0;
    }
    // A header of several lines always has the time that the command took, and ends in a line of its own.
    let is_header = |end: &usize| text[..*end].contains("Wall time") || text[..*end].lines().count() < 4;
    match text.find(HEADER_END).filter(is_header) {
        // The header of a script is followed by an empty line.
        Some(end) if first.starts_with("Script ") && text[end..].starts_with("\nOutput:\n\n") => {
            end_of_line(end + 1) + 1
        }
        Some(end) => end_of_line(end + 1),
        None if is_status_line => first.len(),
        None => 0,
    }
}

fn is_about_the_end(line: &str) -> bool {
    exit_code(line).is_some() || after_any(line, &FAILURE_LINES).is_some()
}

fn exit_code(line: &str) -> Option<i32> {
    after_any(line.trim_start_matches(['[', '(']), EXIT_LINES)?
        .trim_end_matches("</returncode>")
        .trim_end_matches("</exit_code>")
        .trim_end_matches([']', ')', '.'])
        .parse()
        .ok()
}

/// The rest of a line that begins with one of the `openings`, in any letter case.
fn after_any<'a>(line: &'a str, openings: &[&str]) -> Option<&'a str> {
    openings.iter().find_map(|opening| {
        let (start, rest) = line.split_at_checked(opening.len())?;
        start.eq_ignore_ascii_case(opening).then(|| rest.trim_start_matches([':', '=']).trim())
    })
}

/// Where the reminders begin that a host has appended to a result. They are no part of the tool's output.
pub fn start_of_reminders(result: &str) -> usize {
    let [opening, closing] = REMINDER_TAGS;
    let mut end = result.len();
    while result[..end].trim_end().ends_with(closing)
        && let Some(start) = result[..end].rfind(opening).filter(|&start| start > 0)
    {
        end = start;
    }
    // The blank line that sets a reminder apart goes with it.
    if end < result.len() { result[..end].strip_suffix("\n\n").map_or(end, str::len) } else { end }
}

/// A result without the tags that hosts put around it.
fn without_tags(result: &str) -> &str {
    let mut text = result;
    for [opening, closing] in
        [["<tool_use_error>", "</tool_use_error>"], ["<untrusted_context>\n", "</untrusted_context>"]]
    {
        text = text
            .strip_prefix(opening)
            .and_then(|inside| inside.trim_end().strip_suffix(closing))
            .unwrap_or(text);
    }
    match text.strip_prefix("Output: ") {
        Some(output) if text.contains("\nProcess Group PGID: ") => {
            output.strip_prefix("(empty)").unwrap_or(output)
        }
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_hosts_wrapper_is_taken_off() {
        let results = [
            "Exit code 3\na",
            "a\n\n\nCommand exited with code 3",
            "Exit code: 3\nWall time: 0 seconds\nOutput:\na\n",
            "Command: sh -c 'x\ny'\nChunk ID: 1\nWall time: 1 seconds\nProcess exited with code 3\nOutput:\na",
            "Output: a\nExit Code: 3\nProcess Group PGID: 77",
            "Output: a\nError: (none)\nExit Code: 3\nSignal: (none)\nProcess Group PGID: 77",
            r#"{"output": "a", "metadata": {"exit_code": 3}}"#,
            "Script completed\nWall time 1 seconds\nOutput:\n\n{\"exit_code\":3,\"output\":\"a\"}",
            "Exit code 3\na\n\n<system-reminder>\nA hook says hello.\n</system-reminder>",
        ];
        for result in results {
            let unwrapped = Unwrapped::of(result);
            assert_eq!((unwrapped.output.trim(), unwrapped.exit_code), ("a", Some(3)), "{result}");
        }
    }

    #[test]
    fn output_that_only_looks_like_a_wrapper_stays() {
        for result in ["exit(1);\nb\n", "a\nExit code 3\nb\n", "Command: ls\nb\n", r#"{"output": "dist"}"#] {
            assert_eq!(Unwrapped::of(result), Unwrapped { output: result.into(), ..Unwrapped::default() });
        }
    }
}
