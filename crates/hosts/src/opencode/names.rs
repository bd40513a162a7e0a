//! What OpenCode calls its tools and files, and the wording that it puts into requests.

use governor_apis::Conventions;
use governor_core::policy::{ToolKind, Vocabulary};

use crate::Wrapping;

pub(super) const VOCABULARY: Vocabulary = Vocabulary {
    tools: &[(&["plan_exit"], ToolKind::Question, &[]), (&["plan_enter"], ToolKind::Skill, &[])],
    instruction_files: &[],
    plan_files: &["{.,}opencode/plans/*"],
    phrases: &["with the following feedback:", "<system-reminder>\nInstructions from: "],
};

pub(super) const CONVENTIONS: Conventions = Conventions {
    added_text: &["<system-reminder>"],
    folder: &["Working directory: "],
    reminder: &[["<system-reminder>", "</system-reminder>"]],
    ..Conventions::NONE
};

pub(super) const WRAPPING: Wrapping = Wrapping {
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
    plain_options: &["-v"],
    editors: &[],
    resume: "--session {id}",
};
