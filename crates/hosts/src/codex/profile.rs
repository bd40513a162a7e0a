//! The fixed facts about Codex: its names and wording, and the settings that reports advise.

use governor_apis::Conventions;
use governor_core::input::Ability;
use governor_core::policy::{ToolKind, Vocabulary};

use crate::advice::Advice;
use crate::{Limit, Profile, Wrapping};

pub(super) const PROFILE: Profile = Profile {
    name: "codex",
    program: "codex",
    way_to_govern: "`governor run -- codex`",
    encrypts_summaries: true,
    key_variable: Some("CODEX_API_KEY"),
    session_variable: Some("CODEX_THREAD_ID"),
    reasoning_header: Some("x-reasoning-included"),
    hand_back: &[Ability::ReportSize],
    refusal_status: 400,
    reply_headers: &[
        "x-codex-turn-state",
        "x-codex-primary-used-percent",
        "x-codex-primary-window-minutes",
        "x-codex-secondary-used-percent",
        "x-codex-secondary-window-minutes",
    ],
    limits: |headers| {
        let limit = |(name, usual_minutes)| {
            let number = |field| headers.get(&format!("x-codex-{name}-{field}"))?.parse::<f64>().ok();
            let minutes = number("window-minutes").unwrap_or(usual_minutes) as u64;
            Some(Limit { minutes, used: number("used-percent")? / 100.0 }).filter(|_| minutes > 0)
        };
        [("primary", 300.0), ("secondary", 10_080.0)].into_iter().filter_map(limit).collect()
    },
    compacts_at: |model, window| {
        let has_large_window = ["gpt-6.1", "gpt-6.2-sol"].iter().any(|name| model.contains(name));
        window.min(if has_large_window { 500_000 } else { 272_000 }) / 10 * 9
    },
    wrapping: Wrapping {
        plain_commands: &[
            "agents",
            "apply",
            "archive",
            "cloud",
            "completion",
            "debug",
            "delete",
            "doctor",
            "exec-server",
            "features",
            "help",
            "login",
            "logout",
            "mcp",
            "plugin",
            "queue",
            "remote-control",
            "sandbox",
            "unarchive",
            "update",
        ],
        plain_options: &["-V", "--cloud", "--remote", "daemon"],
        editors: &[("VS Code", "chatgpt.cliExecutable")],
        resume: "resume {id}",
        shell_sign: "CODEX_THREAD_ID",
    },
    vocabulary: Vocabulary {
        tools: &[
            (&["shell_command"], ToolKind::Shell, &["command"]),
            (&["exec_command"], ToolKind::Shell, &["cmd"]),
            (&["exec"], ToolKind::Shell, &["input"]),
            (&["write_stdin", "wait"], ToolKind::Shell, &[]),
            (&["request_user_input"], ToolKind::Question, &[]),
            (&["skills.read"], ToolKind::Skill, &[]),
            (&["update_plan", "create_goal"], ToolKind::Todo, &[]),
            (&["wait_agent"], ToolKind::Agent, &[]),
        ],
        instruction_files: &["AGENTS.override.md"],
        plan_files: &[],
        phrases: &["<send_user_message_question_reply>", "tools.request_user_input("],
    },
    conventions: Conventions {
        added_text: &["<environment_context>", "<user_instructions>", "# AGENTS.md instructions"],
        summary: &["Another language model started to solve this problem"],
        folder: &["<cwd>"],
        ..Conventions::NONE
    },
    transcripts: Some(&super::Codex),
    advice: Advice {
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
    },
    ..Profile::PLAIN
};
