//! The fixed facts about Claude Code: its names and its wording.

use governor_apis::Conventions;
use governor_core::Tokens;
use governor_core::policy::{ToolKind, Vocabulary};

use super::window::{self, Compaction};
use crate::{Limit, Profile, Wrapping};

pub(super) const PROFILE: Profile = Profile {
    name: "claude-code",
    program: "claude",
    instruction_file: "CLAUDE.md",
    // It keeps only a preview of output above 30,000 characters.
    shell_limit: Some(("CLAUDECODE", 20_000)),
    session_variable: Some("CLAUDE_CODE_SESSION_ID"),
    usual_window: window::usual_window,
    compacts_at: |model, size| Compaction::default().point(model, Tokens(size), Tokens(0)).0,
    notices: &[
        "Base directory for this skill:",
        "Caveat: The messages below",
        "[Request interrupted",
        "This session is being continued",
        "<bash-",
        "<command-",
        "<ide_",
        "<local-command-",
        "<task-notification>",
        "<teammate-message",
        "<user-prompt-submit-hook>",
    ],
    command_tags: Some(["<command-name>", "<command-args>"]),
    end_of_command_output: Some("</local-command-stdout>"),
    reply_headers: &[
        "anthropic-ratelimit-unified-5h-utilization",
        "anthropic-ratelimit-unified-5h-reset",
        "anthropic-ratelimit-unified-7d-utilization",
        "anthropic-ratelimit-unified-7d-reset",
    ],
    limits: |headers| {
        let limit = |(period, minutes)| {
            let header = |field| headers.get(&format!("anthropic-ratelimit-unified-{period}-{field}"));
            let resets_at = header("reset").and_then(|seconds| seconds.parse().ok());
            Some(Limit { minutes, used: header("utilization")?.parse().ok()?, resets_at })
        };
        [("5h", 5 * 60), ("7d", 7 * 24 * 60)].into_iter().filter_map(limit).collect()
    },
    varying_text: &[
        r"Today's date is .*",
        r"current (?:month|year) is [\w ]+",
        r" - (?:Platform|Shell|OS Version): .*",
        r"(?s)gitStatus\b.*?Recent commits:.*?(?:\n\n|\z)",
        r"# userEmail\n.*",
        r"memory(?: system| directory)? at `([^`]+?)/?`",
        r"(/[^`\n]*/claude-\d+/[^`\n]*/scratchpad)",
        r"\.claude/plans/([\w-]+)\.md",
        r"Full output saved to: (.+)",
        r"in background with ID: (\w+)",
        r"(?:being written to|output_file): (.+?\.output)",
        r"agentId: (\w+).*",
        r"duration_ms\W+\d+",
    ],
    wrapping: Wrapping {
        plain_commands: &[
            "accept-program",
            "agents",
            "attach",
            "auth",
            "auto-mode",
            "config",
            "doctor",
            "gateway",
            "import",
            "install",
            "kill",
            "login",
            "logout",
            "logs",
            "mcp",
            "plugin",
            "plugins",
            "purge",
            "remote-control",
            "respawn",
            "rm",
            "setup-token",
            "stop",
            "ultrareview",
            "update",
            "upgrade",
        ],
        plain_options: &[
            "-v",
            "--background",
            "--bg",
            "--cloud",
            "--desktop",
            "--remote-control",
            "--teleport",
            "--tmux",
        ],
        editors: &[
            ("VS Code", "claudeCode.claudeProcessWrapper"),
            ("Zed", "agent_servers.claude-acp.env.CLAUDE_CODE_EXECUTABLE"),
            ("the Claude Agent SDK", "pathToClaudeCodeExecutable"),
        ],
        resume: "--resume {id}",
        shell_sign: "CLAUDE_CODE_SESSION_ID",
    },
    vocabulary: Vocabulary {
        tools: &[
            (&["bashoutput", "taskoutput"], ToolKind::Shell, &[]),
            (&["notebookedit"], ToolKind::Edit, &[]),
            (&["askuserquestion", "exitplanmode", "proposegoal"], ToolKind::Question, &[]),
            (&["enterplanmode"], ToolKind::Skill, &[]),
            (&["tasklist"], ToolKind::Todo, &[]),
            (&["taskcreate"], ToolKind::Todo, &["subject", "title"]),
            (&["taskupdate"], ToolKind::Todo, &["taskId", "id"]),
        ],
        instruction_files: &["CLAUDE.md", "CLAUDE.local.md", ".claude/rules/**"],
        plan_files: &[".claude/plans/*"],
        phrases: &[
            "the user said:",
            "The user sent a new message while you were working",
            "The user modified your proposed changes",
            "User has approved your plan",
            "User feedback on this plan",
            "<system-reminder>\nContents of ",
        ],
    },
    conventions: Conventions {
        added_text: &["<system-reminder>"],
        summary: &["This session is being continued from a previous conversation"],
        // Its first system block is for Anthropic's billing, and may differ in every request.
        unseen_text: &["x-anthropic-billing-header:"],
        folder: &["Primary working directory: "],
        appends_reminders: true,
        transient_text: &[
            "PreToolUse:",
            "PostToolUse:",
            "PostToolUseFailure:",
            "PostToolBatch ",
            "<new-diagnostics>",
            "<total_tokens>",
            "The TodoWrite tool hasn't been used recently",
            "The task tools haven't been used recently",
        ],
    },
    transcripts: Some(&super::ClaudeCode),
    quoted_instructions,
    ..Profile::PLAIN
};

/// Each file follows a line such as `Contents of /work/CLAUDE.md (project instructions):`.
fn quoted_instructions(message: &str) -> Vec<(String, usize)> {
    let file = |part: &str| {
        let (heading, text) = part.split_once('\n')?;
        let (path, _) = heading.strip_suffix("):")?.rsplit_once(" (")?;
        Some((path.to_owned(), text.split("</system-reminder>").next()?.trim().len()))
    };
    message.split("\nContents of ").skip(1).filter_map(file).collect()
}
