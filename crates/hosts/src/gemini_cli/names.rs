//! What Gemini CLI calls its tools and files, and the wording that it puts into requests.

use governor_apis::Conventions;
use governor_core::policy::{ToolKind, Vocabulary};

use crate::Wrapping;

pub(super) const VOCABULARY: Vocabulary = Vocabulary {
    tools: &[
        (&["read_many_files"], ToolKind::Read, &[]),
        (&["run_shell_command"], ToolKind::Shell, &["command"]),
        (&["grep_search", "search_file_content"], ToolKind::Search, &["pattern", "path"]),
        (&["replace"], ToolKind::Edit, &["path", "file_path", "filePath"]),
        (&["exit_plan_mode"], ToolKind::Question, &[]),
        (&["enter_plan_mode", "activate_skill"], ToolKind::Skill, &[]),
        (&["write_todos"], ToolKind::Todo, &[]),
        (&["tracker_create_task"], ToolKind::Todo, &["subject", "title"]),
        (&["tracker_update_task"], ToolKind::Todo, &["taskId", "id"]),
        (&["invoke_agent", "delegate_to_agent"], ToolKind::Agent, &[]),
    ],
    instruction_files: &["GEMINI.md"],
    plan_files: &[".gemini/**/plans/*"],
    phrases: &[
        "[Operation Cancelled]",
        "User modified the `",
        "User hints:\n",
        "--- Newly Discovered Project Context ---",
    ],
};

pub(super) const CONVENTIONS: Conventions = Conventions {
    added_text: &["<session_context>"],
    summary: &["<state_snapshot>"],
    folder: &["**Workspace Directories:**\n  - "],
    ..Conventions::NONE
};

pub(super) const WRAPPING: Wrapping = Wrapping {
    plain_commands: &[
        "extension",
        "extensions",
        "gemma",
        "hook",
        "hooks",
        "mcp",
        "models",
        "skill",
        "skills",
    ],
    plain_options: &["-v", "--list-sessions", "--delete-session"],
    editors: &[],
    resume: "--resume latest",
};
