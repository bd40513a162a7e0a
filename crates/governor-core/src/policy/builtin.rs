//! The built-in policies.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use super::{Condensing, Evicting, MustStay, Policy, Threshold, Tool, ToolKind};
use crate::units::Decimal;

/// Tool names, their kind, and the arguments that say what a call is about.
const TOOLS: &[(&[&str], ToolKind, &[&str])] = &[
    (&["read", "read_file"], ToolKind::Read, &["path", "file_path", "filePath", "absolute_path"]),
    (&["read_many_files"], ToolKind::Read, &[]),
    (&["bash", "powershell", "shell", "shell_command", "run_shell_command"], ToolKind::Shell, &["command"]),
    (&["exec_command"], ToolKind::Shell, &["cmd"]),
    (&["exec"], ToolKind::Shell, &["input"]),
    (&["bash_command"], ToolKind::Shell, &["keystrokes"]),
    (&["write_stdin", "wait", "bashoutput", "taskoutput"], ToolKind::Shell, &[]),
    (&["grep", "grep_search", "search_file_content", "find", "glob"], ToolKind::Search, &["pattern", "path"]),
    (&["ls", "list", "list_directory"], ToolKind::Search, &["pattern", "path", "dir_path"]),
    (
        &["edit", "multiedit", "replace", "write", "write_file"],
        ToolKind::Edit,
        &["path", "file_path", "filePath"],
    ),
    (&["apply_patch", "patch", "notebookedit"], ToolKind::Edit, &[]),
    (&["forge_store"], ToolKind::Store, &[]),
    (&["forge_artifact"], ToolKind::Artifact, &[]),
    (&["recall"], ToolKind::Recall, &["ref", "query"]),
    (&["askuserquestion", "question", "ask_user", "request_user_input"], ToolKind::Question, &[]),
    (&["exitplanmode", "exit_plan_mode", "plan_exit", "proposegoal"], ToolKind::Question, &[]),
    (&["enterplanmode", "enter_plan_mode", "plan_enter"], ToolKind::Skill, &[]),
    (&["skill", "activate_skill", "skills.read"], ToolKind::Skill, &[]),
    (&["todowrite", "write_todos", "update_plan", "create_goal", "tasklist"], ToolKind::Todo, &[]),
    (&["taskcreate", "tracker_create_task"], ToolKind::Todo, &["subject", "title"]),
    (&["taskupdate", "tracker_update_task"], ToolKind::Todo, &["taskId", "id"]),
    (&["agent", "task", "subagent", "invoke_agent", "delegate_to_agent", "wait_agent"], ToolKind::Agent, &[]),
];

const INSTRUCTION_FILES: &[&str] = &[
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    ".claude/rules/**",
    "GEMINI.md",
    "SKILL.md",
    "skills/*/**/*.md",
];
const PLAN_FILES: &[&str] = &[".claude/plans/*", ".gemini/**/plans/*", "{.,}opencode/plans/*"];
const PHRASES: &[&str] = &[
    "the user said:",
    "The user sent a new message while you were working",
    "The user modified your proposed changes",
    "User has approved your plan",
    "User feedback on this plan",
    "with the following feedback:",
    "<system-reminder>\nInstructions from: ",
    "<system-reminder>\nContents of ",
    "[Operation Cancelled]",
    "User modified the `",
    "User hints:\n",
    "--- Newly Discovered Project Context ---",
    "<send_user_message_question_reply>",
    "tools.request_user_input(",
];

const PLAN: &[&str] = &["status", "title", "dependencies", "description"];
const IMPLEMENT: &[&str] = &["status", "title", "description", "summaries"];
const REVIEW: &[&str] = &["status", "summaries", "acceptanceCriteria"];

/// Key, resident fields, budgets of `forge_store`, `bash` and `read` (0 for none), steer percent, summary key
/// and the stem of the summary file.
type Phase = (&'static str, &'static [&'static str], [u32; 3], u32, &'static str, &'static str);

const PHASES: &[Phase] = &[
    ("engineer/plan", PLAN, [2000, 1000, 3000], 80, "plan", "PLAN"),
    ("supervisor/review-plan", REVIEW, [1500, 800, 3000], 75, "review_plan", "REVIEW-PLAN"),
    ("engineer/implement", IMPLEMENT, [2000, 1500, 4000], 80, "implementation", "IMPLEMENTATION"),
    ("supervisor/review-code", REVIEW, [1500, 800, 3000], 75, "code_review", "REVIEW-CODE"),
    ("qa-engineer/validate", REVIEW, [1500, 2000, 3000], 75, "validation", "VALIDATION"),
    ("architect/approve", REVIEW, [1500, 1000, 3000], 75, "approve", "APPROVE"),
    ("architect/plan", PLAN, [2000, 1000, 0], 80, "plan", "PLAN"),
    ("engineer/review", REVIEW, [1500, 800, 0], 75, "review_plan", "REVIEW"),
];

fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

pub(super) fn default() -> Policy {
    let tools = TOOLS.iter().flat_map(|&(names, kind, subject)| {
        owned(names).into_iter().map(move |name| (name, Tool { kind, subject: owned(subject) }))
    });
    Policy {
        enabled: true,
        dedup: true,
        overlap: true,
        evict: true,
        condense: true,
        project_instructions: true,
        tools: tools.collect(),
        must_stay: MustStay {
            instructions: owned(INSTRUCTION_FILES),
            plans: owned(PLAN_FILES),
            phrases: owned(PHRASES),
        },
        ..Policy::default()
    }
}

/// Removes less, so that the model seldom has to ask for something again.
fn careful(default: &Policy) -> Policy {
    let evicting = Evicting { recalled_age: 48, ..default.evicting };
    let condensing = Condensing {
        keep_tokens: 24_000,
        keep_file_tokens: 60_000,
        working_age: 100,
        excerpt_tokens: 40_000,
        bytes_per_name: 240,
        max_loss: Decimal::percent(4),
        ..default.condensing
    };
    Policy { evict: false, evicting, condensing, ..default.clone() }
}

/// Saves the most, at the price of more recalls.
fn lean(default: &Policy) -> Policy {
    let evicting = Evicting { bytes_per_name: 60, ..default.evicting };
    let condensing = Condensing {
        keep_tokens: 0,
        keep_file_tokens: 0,
        bytes_per_name: 40,
        horizon: 10,
        max_loss: Decimal::percent(10),
        ..default.condensing
    };
    Policy { evicting, condensing, ..default.clone() }
}

/// Every phase but `default`. Those that are variations of it are built on the one given.
pub(super) fn phases(given_default: &Policy) -> BTreeMap<String, Policy> {
    let pipeline = PHASES.iter().map(|&(key, fields, budgets, steer, summary_key, stem)| {
        let budgets = owned(&["forge_store", "bash", "read"]).into_iter().zip(budgets);
        let policy = Policy {
            resident_fields: owned(fields),
            tool_budgets: budgets
                .filter_map(|(tool, budget)| Some((tool, NonZeroU32::new(budget)?)))
                .collect(),
            steer_threshold: Threshold(Decimal::percent(steer)),
            summary_key: Some(summary_key.to_owned()),
            summary_file: Some(format!("{stem}-SUMMARY.json")),
            ..default()
        };
        (key, policy)
    });
    // The git and store output of these phases must arrive whole.
    let whole = Policy { overlap: false, evict: false, condense: false, ..given_default.clone() };
    let off = Policy { enabled: false, ..given_default.clone() };
    let variations = [
        ("collator/writeback", whole.clone()),
        ("engineer/commit", whole),
        ("off", off),
        ("careful", careful(given_default)),
        ("lean", lean(given_default)),
    ];
    pipeline.chain(variations).map(|(key, policy)| (key.to_owned(), policy)).collect()
}
