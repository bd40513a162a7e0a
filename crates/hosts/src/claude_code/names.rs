//! What Claude Code calls its tools and files, and the wording that it puts into requests.

use governor_apis::Conventions;
use governor_core::policy::{ToolKind, Vocabulary};

use crate::Wrapping;

pub(super) const VOCABULARY: Vocabulary = Vocabulary {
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
};

pub(super) const CONVENTIONS: Conventions = Conventions {
    added_text: &["<system-reminder>"],
    summary: &["This session is being continued from a previous conversation"],
    // Its first system block is for Anthropic's billing, and may differ in every request.
    unseen_text: &["x-anthropic-billing-header:"],
    folder: &["Primary working directory: "],
    reminder: &[["<system-reminder>", "</system-reminder>"]],
};

pub(super) const WRAPPING: Wrapping = Wrapping {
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
    plain_options: &["-v", "--background", "--bg", "--cloud", "--remote-control", "--tmux"],
    editors: &[
        ("VS Code", "claudeCode.claudeProcessWrapper"),
        ("Zed", "agent_servers.claude-acp.env.CLAUDE_CODE_EXECUTABLE"),
        ("the Claude Agent SDK", "pathToClaudeCodeExecutable"),
    ],
    resume: "--resume {id}",
};
