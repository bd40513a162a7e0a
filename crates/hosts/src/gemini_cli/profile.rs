//! The fixed facts about Gemini CLI: its names and its wording.

use governor_core::input::Ability;

use governor_apis::Conventions;
use governor_core::policy::{ToolKind, Vocabulary};

use crate::{Profile, Wrapping};

pub(super) const PROFILE: Profile = Profile {
    name: "gemini-cli",
    program: "gemini",
    shell_variable: Some("GEMINI_CLI"),
    // It cuts its history only at a prompt.
    hand_back: &[Ability::HandBack],
    instruction_file: "GEMINI.md",
    compacts_at: |_, window| window / 2,
    varying_text: &[
        r"Today's date is .*",
        r"My operating system is: \w+",
        r"temporary directory is: (.+)",
        r"`([^`]+)/memory/MEMORY\.md`",
        r"(?s)Showing up to \d+ items.*?\n\n.*?(?:\n\n|\z)",
        // It lists its skills in the order in which their files happened to load.
        r"(?s)<available_skills>\s*<skill>.*?</available_skills>",
        r#"Activates a specialized agent skill by name.*?"enum":\s*\[[^\]]*"#,
        r"For full output see: (.+)",
        r"(?m)^Output: ",
        r"Process Group PGID: \d+",
        r"\(PID: (\d+)\)",
    ],
    wrapping: Wrapping {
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
        shell_sign: "GEMINI_CLI",
    },
    vocabulary: Vocabulary {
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
    },
    conventions: Conventions {
        added_text: &["<session_context>"],
        summary: &["<state_snapshot>"],
        folder: &["**Workspace Directories:**\n  - "],
        ..Conventions::NONE
    },
    transcripts: Some(&super::GeminiCli),
    ..Profile::PLAIN
};
