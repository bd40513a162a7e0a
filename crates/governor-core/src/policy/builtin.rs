//! The built-in policies.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use super::vocabulary::owned;
use super::{Condensing, Evicting, Policy, Threshold, ToolKind, Vocabulary};
use crate::units::Decimal;

/// The names that many agents use. What is particular to one host comes from that host.
const COMMON: Vocabulary = Vocabulary {
    tools: &[
        (&["read", "read_file"], ToolKind::Read, &["path", "file_path", "filePath", "absolute_path"]),
        (&["bash", "powershell", "shell"], ToolKind::Shell, &["command"]),
        (&["grep", "find", "glob"], ToolKind::Search, &["pattern", "path"]),
        (&["ls", "list", "list_directory"], ToolKind::Search, &["pattern", "path", "dir_path"]),
        (&["edit", "multiedit", "write", "write_file"], ToolKind::Edit, &["path", "file_path", "filePath"]),
        (&["apply_patch", "patch"], ToolKind::Edit, &[]),
        (&["forge_store"], ToolKind::Store, &[]),
        (&["forge_artifact"], ToolKind::Artifact, &[]),
        (&["recall"], ToolKind::Recall, &["ref", "query"]),
        (&["question", "ask_user"], ToolKind::Question, &[]),
        (&["skill"], ToolKind::Skill, &[]),
        (&["todowrite"], ToolKind::Todo, &[]),
        (&["agent", "task", "subagent"], ToolKind::Agent, &[]),
    ],
    instruction_files: &["AGENTS.md", "SKILL.md", "skills/*/**/*.md"],
    ..Vocabulary::NONE
};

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

pub(super) fn default() -> Policy {
    let policy = Policy {
        enabled: true,
        dedup: true,
        overlap: true,
        evict: true,
        condense: true,
        cache: true,
        hand_back: true,
        ..Policy::default()
    };
    COMMON.added_to(policy)
}

impl Policy {
    /// This policy, removing so little that the model seldom has to ask for something again.
    #[must_use]
    pub fn made_careful(&self) -> Self {
        let own = self.condensing;
        let evicting = Evicting { recalled_age: self.evicting.recalled_age.max(48), ..self.evicting };
        let condensing = Condensing {
            keep_tokens: own.keep_tokens.max(24_000),
            keep_file_tokens: own.keep_file_tokens.max(60_000),
            working_age: own.working_age.max(100),
            turn_keep_steps: own.turn_keep_steps.max(20),
            turn_keep_tokens: own.turn_keep_tokens.max(40_000),
            turn_keep_file_tokens: own.turn_keep_file_tokens.max(60_000),
            excerpt_tokens: own.excerpt_tokens.max(40_000),
            outline_share: own.outline_share.max(Decimal::percent(40)),
            max_loss: own.max_loss.min(Decimal::percent(4)),
            ..own
        };
        Self { evict: false, evicting, condensing, ..self.clone() }
    }
}

/// Saves the most, at the price of more recalls.
fn lean(default: &Policy) -> Policy {
    let condensing = Condensing {
        keep_tokens: 0,
        keep_file_tokens: 0,
        turn_keep_tokens: 6_000,
        turn_keep_file_tokens: 4_000,
        excerpt_tokens: 6_000,
        outline_share: Decimal::percent(6),
        min_tokens: 10_000,
        horizon: 3,
        max_loss: Decimal::percent(10),
        ..default.condensing
    };
    Policy { condensing, ..default.clone() }
}

/// Every phase but `default`. Those that are variations of it are built on the one given.
pub(super) fn phases(built_in: &Policy, given_default: &Policy) -> BTreeMap<String, Policy> {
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
            budget: given_default.budget,
            ..built_in.clone()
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
        ("careful", given_default.made_careful()),
        ("lean", lean(given_default)),
    ];
    pipeline.chain(variations).map(|(key, policy)| (key.to_owned(), policy)).collect()
}
