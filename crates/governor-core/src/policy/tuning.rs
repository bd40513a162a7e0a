//! The numbers that tune the rules. `docs/policy.md` explains how they work together.

use serde::{Deserialize, Serialize};

use crate::units::Decimal;

/// A setting that no rule reads any more. Stored sessions have it in their policy, and must still open.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(from = "u32")]
pub struct Retired;

impl From<u32> for Retired {
    fn from(_: u32) -> Self {
        Self
    }
}

/// When a marker is worth the model's effort to follow it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Markers {
    /// The fewest lines that a marker replaces.
    pub min_lines: u32,
    /// A marker must save at least this many times its own size.
    pub min_saving: u32,
}

impl Markers {
    /// Whether it is worth putting a marker of `marker_bytes` in place of `gap_bytes`.
    pub(crate) fn repays(&self, gap_bytes: usize, marker_bytes: usize) -> bool {
        gap_bytes as u64 >= marker_bytes as u64 * (u64::from(self.min_saving) + 1)
    }
}

impl Default for Markers {
    fn default() -> Self {
        Self { min_lines: 8, min_saving: 3 }
    }
}

/// The numbers of the rule `evict`. Ages are counted in requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Evicting {
    /// The age from which a result can leave.
    pub min_age: u32,
    /// The same for a file's text.
    pub file_age: u32,
    /// The same for text that the model asked for after it had been left out.
    pub recalled_age: u32,
    /// The most of a result's size that its stub may spend on quoting it.
    pub excerpt_share: Decimal,
    #[doc(hidden)]
    #[serde(skip_serializing)]
    pub bytes_per_name: Retired,
    /// A file's text stays while a call of at most this age has used the file.
    pub working_age: u32,
    /// The fewest tokens that a batch must free.
    pub min_tokens: u32,
    /// A rewrite of the cache must pay back within this many requests.
    pub horizon: u32,
    /// The horizon grows by this share of the batch's age.
    pub horizon_per_age: Decimal,
    /// If the session ended now, rewrites may have cost this share of its bill more than the rules have saved.
    pub max_loss: Decimal,
}

impl Default for Evicting {
    fn default() -> Self {
        Self {
            min_age: 10,
            file_age: 12,
            recalled_age: 10,
            excerpt_share: Decimal::percent(30),
            bytes_per_name: Retired,
            working_age: 2,
            min_tokens: 2_000,
            horizon: 5,
            horizon_per_age: Decimal::percent(20),
            max_loss: Decimal::percent(7),
        }
    }
}

/// The numbers of the rule `condense`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Condensing {
    /// How many tokens of the latest items stay.
    pub keep_tokens: u32,
    /// How many more tokens may stay, for the newest views of the files that are being worked on.
    pub keep_file_tokens: u32,
    /// A file is being worked on if a call of at most this age has used it.
    pub working_age: u32,
    /// Inside a turn, how many of the latest replies stay with their results, unless those are very large.
    pub turn_keep_steps: u32,
    /// Inside a turn, this takes the place of `keep_tokens`.
    pub turn_keep_tokens: u32,
    /// Inside a turn, this takes the place of `keep_file_tokens`. The files that are being edited stay beyond it.
    pub turn_keep_file_tokens: u32,
    /// Inside a turn, the least `working_age`.
    pub turn_working_age: u32,
    /// Inside a turn, this takes the place of `horizon_per_age`.
    pub turn_horizon_per_age: Decimal,
    /// How many tokens the outline may spend on changed lines, long commands and small results.
    pub excerpt_tokens: u32,
    /// The share of the window that the outline may take beside its prompts.
    pub outline_share: Decimal,
    #[doc(hidden)]
    #[serde(skip_serializing)]
    pub bytes_per_name: Retired,
    /// The fewest tokens that a condensing must free.
    pub min_tokens: u32,
    /// A rewrite of the cache must pay back within this many requests.
    pub horizon: u32,
    /// The horizon grows by this share of the requests for which the old part has been carried.
    pub horizon_per_age: Decimal,
    /// As [`Evicting::max_loss`].
    pub max_loss: Decimal,
}

impl Default for Condensing {
    fn default() -> Self {
        Self {
            keep_tokens: 3_000,
            keep_file_tokens: 1_000,
            working_age: 4,
            turn_keep_steps: 8,
            turn_keep_tokens: 12_000,
            turn_keep_file_tokens: 8_000,
            turn_working_age: 10,
            turn_horizon_per_age: Decimal::percent(50),
            excerpt_tokens: 15_000,
            outline_share: Decimal::percent(9),
            bytes_per_name: Retired,
            min_tokens: 18_000,
            horizon: 0,
            horizon_per_age: Decimal::ONE,
            max_loss: Decimal::percent(7),
        }
    }
}
