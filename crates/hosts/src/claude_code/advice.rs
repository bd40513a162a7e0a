//! The settings that reports advise.

use crate::advice::Advice;

pub(super) const ADVICE: Advice = Advice {
    caching: Some("Remove `DISABLE_PROMPT_CACHING` from your environment and from ~/.claude/settings.json"),
    long_cache: Some(r#"Add `"promptCacheTtl": "1h"` to ~/.claude/settings.json"#),
    compact_command: Some("/compact"),
    // It compacts 33,000 tokens below the window that is set.
    compact_at: |size, _| {
        Some(format!(r#"Add `"autoCompactWindow": {}` to ~/.claude/settings.json"#, size + 33_000))
    },
    output_limit: Some(r#"Add `"env": {"BASH_MAX_OUTPUT_LENGTH": "16000"}` to ~/.claude/settings.json"#),
    disable_server: |server| {
        Some(format!("Type `/mcp disable {server}`, or run `claude mcp remove {server}`"))
    },
    split_instructions: Some(
        r#"Move the parts about certain files to .claude/rules/NAME.md, with `paths:` in its header"#,
    ),
    instruction_files,
};

/// Each file follows a line such as `Contents of /work/CLAUDE.md (project instructions):`.
fn instruction_files(message: &str) -> Vec<(String, usize)> {
    let file = |part: &str| {
        let (heading, text) = part.split_once('\n')?;
        let (path, _) = heading.strip_suffix("):")?.rsplit_once(" (")?;
        Some((path.to_owned(), text.split("</system-reminder>").next()?.trim().len()))
    };
    message.split("\nContents of ").skip(1).filter_map(file).collect()
}
