//! The fixed facts about OpenCode: its names and its wording.

use governor_apis::Conventions;
use governor_core::policy::{ToolKind, Vocabulary};

use crate::{Profile, Wrapping};

/// OpenCode keeps up to this much of a window free for the reply.
pub(super) const REPLY_ROOM: u64 = 32_000;

pub(super) const PROFILE: Profile = Profile {
    name: "opencode",
    program: "opencode",
    shell_variable: Some("OPENCODE"),
    compacts_at: |_, window| window.saturating_sub(REPLY_ROOM).max(window / 2),
    varying_text: &[
        r"Today's date: .*",
        r"current year is \d+",
        r"OS: \w+, Shell: \w+",
        r"  Platform: \w+",
        r"Use `([^`]+)` for temporary work",
        r"Full output saved to: (.+)",
        r#"<task id="(\w+)""#,
    ],
    wrapping: Wrapping {
        plain_commands: &[
            "attach",
            "auth",
            "completion",
            "db",
            "debug",
            "export",
            "import",
            "mcp",
            "models",
            "plug",
            "plugin",
            "providers",
            "session",
            "stats",
            "uninstall",
            "upgrade",
        ],
        plain_options: &["-v", "--attach"],
        editors: &[],
        resume: "--session {id}",
        shell_sign: "OPENCODE_PID",
    },
    vocabulary: Vocabulary {
        tools: &[(&["plan_exit"], ToolKind::Question, &[]), (&["plan_enter"], ToolKind::Skill, &[])],
        instruction_files: &[],
        plan_files: &["{.,}opencode/plans/*"],
        phrases: &["with the following feedback:", "<system-reminder>\nInstructions from: "],
    },
    conventions: Conventions {
        added_text: &["<system-reminder>"],
        folder: &["Working directory: "],
        appends_reminders: true,
        ..Conventions::NONE
    },
    transcripts: Some(&super::OpenCode),
    ..Profile::PLAIN
};
