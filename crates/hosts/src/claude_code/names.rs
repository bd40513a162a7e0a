//! What Claude Code calls its tools and files, and the wording that it puts into requests.

use governor_apis::Conventions;
use governor_core::policy::{ToolKind, Vocabulary};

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
