//! What agents write into plain text, because no API has a field for it.

/// How text begins that a host adds to a user message, and that the user did not write.
const HOST_TEXT_OPENINGS: [&str; 5] = [
    "<system-reminder>",
    "<environment_context>",
    "<session_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
];

/// How the summary begins that Claude Code, Codex or Gemini CLI leaves of a compacted history.
const SUMMARY_OPENINGS: [&str; 3] = [
    "This session is being continued from a previous conversation",
    "Another language model started to solve this problem",
    "<state_snapshot>",
];

/// What stands before the folder in which a host works.
const FOLDER_OPENINGS: [&str; 4] =
    ["Primary working directory: ", "Working directory: ", "<cwd>", "**Workspace Directories:**\n  - "];

const REMINDER: [&str; 2] = ["<system-reminder>", "</system-reminder>"];

/// Hosts put a command's status into its first or last few lines.
const STATUS_LINES: usize = 6;

pub(crate) fn is_from_host(text: &str) -> bool {
    HOST_TEXT_OPENINGS.iter().any(|opening| text.trim_start().starts_with(opening))
}

pub(crate) fn folder_in(text: &str) -> Option<&str> {
    FOLDER_OPENINGS.iter().find_map(|opening| {
        let folder = text.split_once(opening)?.1.split(['\n', '<']).next()?.trim();
        folder.starts_with('/').then_some(folder)
    })
}

pub(crate) fn is_summary(text: &str) -> bool {
    SUMMARY_OPENINGS.iter().any(|opening| text.trim_start().starts_with(opening))
}

/// Claude Code's first system block is for Anthropic's billing. The model does not get it, and it may differ in
/// every request.
pub(crate) fn is_billing_header(text: &str) -> bool {
    text.starts_with("x-anthropic-billing-header:")
}

/// Where the reminders begin that a host has appended to a result. They are no part of the tool's output.
pub(crate) fn start_of_reminders(result: &str) -> usize {
    let mut end = result.len();
    while result[..end].trim_end().ends_with(REMINDER[1])
        && let Some(start) = result[..end].rfind(REMINDER[0]).filter(|&start| start > 0)
    {
        end = start;
    }
    // The blank line that sets a reminder apart goes with it.
    result[..end].strip_suffix("\n\n").filter(|_| end < result.len()).map_or(end, str::len)
}

/// Whether a result says that its tool failed.
pub(crate) fn reports_failure(result: &str) -> bool {
    let is_bad_status = |line: &str| {
        let line = line.trim().to_ascii_lowercase();
        let code = ["process exited with code ", "command exited with code ", "exit code: ", "exit code "]
            .iter()
            .find_map(|opening| line.strip_prefix(opening)?.parse::<i32>().ok());
        line == "script failed" || code.is_some_and(|code| code != 0)
    };
    ["Error:", "error:", "Traceback (most recent call last)"]
        .iter()
        .any(|opening| result.starts_with(opening))
        || result.lines().take(STATUS_LINES).chain(result.lines().rev().take(STATUS_LINES)).any(is_bad_status)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trailing_reminders_are_set_apart() {
        let output = |result: &'static str| &result[..start_of_reminders(result)];
        assert_eq!(
            output("a\n\n<system-reminder>x</system-reminder>\n<system-reminder>y</system-reminder>\n"),
            "a"
        );
        for whole in ["<system-reminder>x</system-reminder>", "a <system-reminder>x</system-reminder> b\n\n"]
        {
            assert_eq!(output(whole), whole);
        }
    }

    #[test]
    fn a_status_other_than_zero_is_a_failure() {
        let failed = [
            "Process exited with code 1\nOutput:",
            "Script failed\n",
            "Output: x\nExit Code: 2",
            "Error: no",
        ];
        assert_eq!(failed.map(reports_failure), [true; 4]);
        assert_eq!(["Exit code: 0\nok", "fn exit_code() {}", ""].map(reports_failure), [false; 3]);
    }
}
