//! Why an entry of the fallback list cannot be used.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why a position gave no planner.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// The registry has no such model.
    #[display("not in the registry")]
    NotInRegistry,
    /// The entry names a provider that has no credentials configured.
    #[display("its provider has no credentials configured")]
    ProviderNotConfigured,
    /// Several providers serve the model, and none of them is the preferred one.
    #[display("several providers have it, and none is preferred")]
    Ambiguous,
    /// No allowed entry matches it.
    #[display("not allowed")]
    NotAllowed,
    /// The run has already called this model at this level.
    #[display("already attempted")]
    AlreadyAttempted,
    /// An earlier position gave the same key.
    #[display("repeats an earlier entry")]
    Repeated,
    /// The host had no credentials for it, or failed to get them.
    #[display("no credentials")]
    NoCredentials,
}
