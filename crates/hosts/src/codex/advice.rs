//! The settings that reports advise.

use crate::advice::Advice;

pub(super) const ADVICE: Advice = Advice {
    compact_command: Some("/compact"),
    compact_at: |size, _| {
        Some(format!("Put `model_auto_compact_token_limit = {size}` at the top of ~/.codex/config.toml"))
    },
    output_limit: Some("Put `tool_output_token_limit = 4000` at the top of ~/.codex/config.toml"),
    disable_server: |server| {
        Some(format!("Add `enabled = false` under `[mcp_servers.{server}]` in ~/.codex/config.toml"))
    },
    split_instructions: Some(
        "Move the parts for certain tasks to .agents/skills/NAME/SKILL.md, which loads on demand",
    ),
    instruction_files: |message| {
        let quoted =
            message.strip_prefix("# AGENTS.md instructions for ").and_then(|rest| rest.split_once('\n'));
        let file = |(folder, text): (&str, &str)| {
            (format!("{folder}/AGENTS.md"), text.find("</INSTRUCTIONS>").unwrap_or(text.len()))
        };
        quoted.map(file).into_iter().collect()
    },
    ..Advice::NONE
};
