//! What a host says about a planner run, and what the journal keeps of it.

use governor_core::text::TextRef;
use governor_core::{ItemId, Policy, Tokens};
use governor_planner::{Answer, Failure, Lines, Planner, Registry};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Begins a planner run over the context as it stands. A run that is still waiting is given up.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The session's model, at the session's level.
    pub planner: Planner,
    /// The host's models. Only borrowing needs them.
    #[serde(default)]
    pub registry: Registry,
    /// The models to borrow, in place of those of the policy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback_models: Option<Vec<String>>,
    /// The provider for an entry that names none. By default the session's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preferred_provider: Option<String>,
    /// It is recorded, and changes no choice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selected_model_id: Option<String>,
    /// The items that stay outside the summary. By default the system messages that open the context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standing: Option<Vec<ItemId>>,
    /// The size of the tail that stays as it is. By default a quarter of the context, up to 20,000.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keep_recent_tokens: Option<Tokens>,
    /// The size that the summary aims at. By default a quarter of what it replaces, up to 20,000.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_tokens: Option<Tokens>,
    /// The host's window. A summary may take a third of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<Tokens>,
}

impl Plan {
    pub(super) fn entries<'a>(&'a self, policy: &'a Policy) -> &'a [String] {
        self.fallback_models.as_ref().unwrap_or(&policy.fallback_models)
    }
}

/// The host's answer to `check_credentials` or `call_model`. In the journal, `text` is a [`TextRef`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlanAnswer<Text = String> {
    /// What came of it.
    pub outcome: Outcome,
    /// The model's reply, for `reply` and `cut_off`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<Text>,
    /// The host's models, if they may have changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registry: Option<Registry>,
}

/// What came of a step that the host was asked to take.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It has credentials for the candidate.
    Credentials,
    /// It has none, or failed to get them.
    NoCredentials,
    /// The model replied.
    Reply,
    /// The reply ended early.
    CutOff,
    /// The provider asked to slow down.
    RateLimited,
    /// The account has nothing left.
    OutOfQuota,
    /// The prompt does not fit the model.
    TooLong,
    /// Any other error.
    ProviderError,
    /// The user gave up.
    Cancelled,
}

impl Outcome {
    pub(super) fn with(self, text: &str) -> Answer<'_> {
        match self {
            Self::Credentials => Answer::Credentials(true),
            Self::NoCredentials => Answer::Credentials(false),
            Self::Reply => Answer::Reply(text),
            Self::CutOff => Answer::CutOff(text),
            Self::RateLimited => Answer::Failed(Failure::RateLimited),
            Self::OutOfQuota => Answer::Failed(Failure::OutOfQuota),
            Self::TooLong => Answer::Failed(Failure::TooLong),
            Self::ProviderError => Answer::Failed(Failure::ProviderError),
            Self::Cancelled => Answer::Cancelled,
        }
    }
}

/// The compaction that a run arrived at. The context changes only when the host reports it as `compacted`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Compaction {
    /// The size of what the summary replaces.
    pub bytes_before: u64,
    /// The summary.
    pub summary: TextRef,
    /// Its lines that a later compaction must keep too.
    pub protected: Vec<Lines>,
    /// What each of its markers recalls.
    pub gaps: Vec<TextRef>,
    /// The items that stay.
    pub kept: Vec<ItemId>,
    /// The first named item of the recent tail.
    pub first_kept: Option<ItemId>,
    /// The summary is within its share of the window.
    pub fits: bool,
}
