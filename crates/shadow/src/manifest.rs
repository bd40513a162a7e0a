//! The two documents: `context-shadow-manifest/1` and `context-c5/1`.

use governor_core::text::Digest;
use schemars::JsonSchema;
use serde::de::{Error as _, Unexpected};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Evidence, Kind};

/// The `schemaVersion` of a [`Manifest`].
pub const MANIFEST_VERSION: &str = "context-shadow-manifest/1";
/// The `schemaVersion` of a [`Receipt`].
pub const RECEIPT_VERSION: &str = "context-c5/1";
pub(crate) const MODE: &str = "shadow";
const RESOURCE: &str = "context";
const EVENT: &str = "shadow_compiled";

/// What the budget would have kept of one prompt, segment by segment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub(crate) schema_version: &'static str,
    /// `runId:compilerInputHash:capturedAt`.
    pub manifest_id: String,
    /// Covers every field but itself and the id.
    pub manifest_hash: Digest,
    /// Equal for equal input, whatever the run.
    pub compiler_input_hash: Digest,
    /// The run or session.
    pub run_id: String,
    /// The task within the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    /// The agent program.
    pub adapter: String,
    /// The model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The time in UTC, as `2023-11-14T22:13:20.000Z`.
    pub captured_at: String,
    pub(crate) mode: &'static str,
    /// The model's context window, if known.
    pub model_window_tokens: Option<u64>,
    /// How the window is known.
    pub model_window_evidence: Evidence,
    /// The budget that was tried.
    pub shadow_budget_tokens: u64,
    /// Identifies the prompt by its segments' ids and hashes.
    pub actual_prompt_hash: Digest,
    /// The size of all segments.
    pub actual_estimated_tokens: u64,
    /// The size of the included segments.
    pub proposed_estimated_tokens: u64,
    /// The required segments alone exceed the budget.
    pub required_over_budget: bool,
    /// One for each segment, in the prompt's order.
    pub decisions: Vec<Decision>,
}

/// What the budget would have done with one segment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    // The order of these fields is canonical: see `hash_of`.
    pub(crate) actually_included: bool,
    /// The SHA-256 of the segment's text.
    pub content_hash: Digest,
    /// The text's UTF-8 length divided by 4, rounded up.
    pub estimated_tokens: u64,
    /// What the segment is for.
    pub kind: Kind,
    /// Whether it would have been sent.
    pub proposed_decision: Proposal,
    /// Why.
    pub reason: Reason,
    /// The segment's name.
    pub segment_id: String,
}

/// Whether a segment would have been sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Proposal {
    /// It would.
    Included,
    /// It would not.
    Excluded,
}

/// Why a segment is included or excluded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// It is required, and all required segments fit.
    Required,
    /// It is optional, and fits what was left.
    WithinShadowBudget,
    /// It is optional, and does not fit what was left.
    ShadowBudgetExhausted,
    /// It is required, and the required segments do not fit.
    RequiredOverBudget,
}

/// A manifest's totals, for a ledger.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    #[serde(deserialize_with = "receipt_version")]
    schema_version: Constant,
    #[serde(deserialize_with = "resource")]
    resource: Constant,
    #[serde(deserialize_with = "event")]
    event: Constant,
    /// The run or session.
    pub run_id: String,
    /// The task within the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    /// The id of the manifest.
    pub manifest_id: String,
    /// The hash of the manifest.
    pub manifest_hash: Digest,
    /// The agent program.
    pub adapter: String,
    /// The model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(deserialize_with = "mode")]
    mode: Constant,
    /// The size of all segments.
    pub actual_estimated_tokens: u64,
    /// The size of the included segments.
    pub proposed_estimated_tokens: u64,
    /// How many segments the prompt has.
    pub candidate_count: usize,
    /// How many of them would have been sent.
    pub included_count: usize,
    /// How many would not.
    pub excluded_count: usize,
    /// The required segments alone exceed the budget.
    pub required_over_budget: bool,
    /// The model's context window, if known.
    pub model_window_tokens: Option<u64>,
    /// How the window is known.
    pub model_window_evidence: Evidence,
    /// The manifest's `capturedAt`.
    pub created_at: String,
}

/// A field with one allowed value. Without the alias, serde would try to borrow it from the input.
type Constant = &'static str;

macro_rules! constant_readers {
    ($($name:ident = $value:expr),*) => {$(
        fn $name<'de, D: Deserializer<'de>>(field: D) -> Result<Constant, D::Error> {
            match String::deserialize(field)? {
                found if found == $value => Ok($value),
                found => Err(D::Error::invalid_value(Unexpected::Str(&found), &$value)),
            }
        }
    )*};
}

constant_readers!(receipt_version = RECEIPT_VERSION, resource = RESOURCE, event = EVENT, mode = MODE);

/// A manifest with its receipt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Compiled {
    /// The manifest.
    pub manifest: Manifest,
    /// Its receipt.
    pub receipt: Receipt,
}

impl Manifest {
    /// How many segments would have been sent.
    pub fn included_count(&self) -> usize {
        self.decisions.iter().filter(|decision| decision.proposed_decision == Proposal::Included).count()
    }
}

impl From<Manifest> for Compiled {
    fn from(manifest: Manifest) -> Self {
        let included_count = manifest.included_count();
        let receipt = Receipt {
            schema_version: RECEIPT_VERSION,
            resource: RESOURCE,
            event: EVENT,
            run_id: manifest.run_id.clone(),
            task_id: manifest.task_id.clone(),
            manifest_id: manifest.manifest_id.clone(),
            manifest_hash: manifest.manifest_hash,
            adapter: manifest.adapter.clone(),
            model: manifest.model.clone(),
            mode: MODE,
            actual_estimated_tokens: manifest.actual_estimated_tokens,
            proposed_estimated_tokens: manifest.proposed_estimated_tokens,
            candidate_count: manifest.decisions.len(),
            included_count,
            excluded_count: manifest.decisions.len() - included_count,
            required_over_budget: manifest.required_over_budget,
            model_window_tokens: manifest.model_window_tokens,
            model_window_evidence: manifest.model_window_evidence,
            created_at: manifest.captured_at.clone(),
        };
        Self { manifest, receipt }
    }
}
