//! The fixed facts about Codex: its names and its wording.

use governor_apis::Conventions;
use governor_core::input::Ability;
use governor_core::policy::{ToolKind, Vocabulary};

use crate::{Limit, Profile, Wrapping};

pub(super) const PROFILE: Profile = Profile {
    name: "codex",
    program: "codex",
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
        "x-codex-primary-reset-at",
        "x-codex-secondary-reset-at",
        "x-codex-secondary-used-percent",
        "x-codex-secondary-window-minutes",
    ],
    limits: |headers| {
        let limit = |(name, usual_minutes)| {
            let number = |field| headers.get(&format!("x-codex-{name}-{field}"))?.parse::<f64>().ok();
            let minutes = number("window-minutes").unwrap_or(usual_minutes) as u64;
            if minutes == 0 {
                return None;
            }
            let resets_at = number("reset-at").map(|seconds| seconds as i64);
            Some(Limit { minutes, used: number("used-percent")? / 100.0, resets_at })
        };
        [("primary", 300.0), ("secondary", 10_080.0)].into_iter().filter_map(limit).collect()
    },
    compacts_at: |model, window| {
        let has_large_window = ["gpt-6.1", "gpt-6.2-sol"].iter().any(|name| model.contains(name));
        window.min(if has_large_window { 500_000 } else { 272_000 }) / 10 * 9
    },
    varying_text: &[
        r"<(?:current_date|timezone|shell)>[^<]*",
        r"(?:Wall time|Original token count):? [\d.]+",
        r"<command_sessions>\D*(\d+)[^<]*",
        r"Chunk ID: \w+",
        r"session ID (\d+)",
        r#""(?:chunk_id|wall_time_seconds|original_token_count|nickname)": ?[^,}]+"#,
        r#""session_id": ?(\d+)"#,
        r#""(?:agent_id|thread_id)": ?"([\w-]+)""#,
    ],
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
    notices: &[
        "<codex_",
        "<goal_",
        "<hook_prompt",
        "<recommended_plugins>",
        "<skill>",
        "<subagent_notification>",
        "<turn_aborted>",
        "<user_action>",
        "<user_shell_command>",
    ],
    conventions: Conventions {
        added_text: &["<environment_context>", "<user_instructions>", "# AGENTS.md instructions"],
        summary: &["Another language model started to solve this problem"],
        folder: &["<cwd>"],
        ..Conventions::NONE
    },
    transcripts: Some(&super::Codex),
    quoted_instructions: |message| {
        let quoted =
            message.strip_prefix("# AGENTS.md instructions for ").and_then(|rest| rest.split_once('\n'));
        let file = |(folder, text): (&str, &str)| {
            (format!("{folder}/AGENTS.md"), text.find("</INSTRUCTIONS>").unwrap_or(text.len()))
        };
        quoted.map(file).into_iter().collect()
    },
    ..Profile::PLAIN
};
