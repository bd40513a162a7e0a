//! What Codex calls its tools and files, and the wording that it puts into requests.

use governor_apis::Conventions;
use governor_core::policy::{ToolKind, Vocabulary};

use crate::Wrapping;

pub(super) const VOCABULARY: Vocabulary = Vocabulary {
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
};

pub(super) const CONVENTIONS: Conventions = Conventions {
    added_text: &["<environment_context>", "<user_instructions>", "# AGENTS.md instructions"],
    summary: &["Another language model started to solve this problem"],
    folder: &["<cwd>"],
    ..Conventions::NONE
};

pub(super) const WRAPPING: Wrapping = Wrapping {
    plain_commands: &[
        "agents",
        "apply",
        "archive",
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
    plain_options: &["-V", "daemon"],
    editors: &[("VS Code", "chatgpt.cliExecutable")],
    resume: "resume {id}",
};
