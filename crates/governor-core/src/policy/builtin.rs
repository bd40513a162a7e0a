//! The built-in policies.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use super::{Policy, Prices, Threshold, Tool, ToolKind};
use crate::Decimal;

/// Tool names, their kind, and the arguments that say what a call is about.
const TOOLS: &[(&[&str], ToolKind, &[&str])] = &[
    (&["read", "read_file"], ToolKind::Read, &["path", "file_path"]),
    (&["bash", "powershell", "shell", "shell_command"], ToolKind::Shell, &["command"]),
    (&["exec_command"], ToolKind::Shell, &["cmd"]),
    (&["exec"], ToolKind::Shell, &["input"]),
    (&["bash_command"], ToolKind::Shell, &["keystrokes"]),
    (&["write_stdin", "wait", "bashoutput", "taskoutput"], ToolKind::Shell, &[]),
    (&["grep", "find", "glob", "ls"], ToolKind::Search, &["pattern", "path"]),
    (&["edit", "multiedit", "write"], ToolKind::Edit, &["path", "file_path"]),
    (&["apply_patch", "notebookedit"], ToolKind::Edit, &[]),
    (&["forge_store"], ToolKind::Store, &[]),
    (&["forge_artifact"], ToolKind::Artifact, &[]),
    (&["recall"], ToolKind::Recall, &["ref"]),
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
    let any_model = Prices {
        cache_read: Some(Decimal::percent(10)),
        output: Some(Decimal::percent(500)),
        ..Prices::default()
    };
    Policy {
        enabled: true,
        dedup: true,
        overlap: true,
        evict: true,
        project_instructions: true,
        tools: tools.collect(),
        prices: BTreeMap::from([(String::new(), any_model)]),
        ..Policy::default()
    }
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
    let whole = Policy { overlap: false, evict: false, ..given_default.clone() };
    let off = Policy { enabled: false, ..given_default.clone() };
    let variations = [("collator/writeback", whole.clone()), ("engineer/commit", whole), ("off", off)];
    pipeline.chain(variations).map(|(key, policy)| (key.to_owned(), policy)).collect()
}
