//! Why an entry of the fallback list cannot be used.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why a position gave no planner.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// The registry has no such model.
    NotInRegistry,
    /// The entry names a provider that has no credentials configured.
    ProviderNotConfigured,
    /// Several providers serve the model, and none of them is the preferred one.
    Ambiguous,
    /// No allowed entry matches it.
    NotAllowed,
    /// The run has already called this model at this level.
    AlreadyAttempted,
    /// An earlier position gave the same key.
    Repeated,
    /// The host had no credentials for it, or failed to get them.
    NoCredentials,
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NotInRegistry => "not in the registry",
            Self::ProviderNotConfigured => "its provider has no credentials configured",
            Self::Ambiguous => "several providers have it, and none is preferred",
            Self::NotAllowed => "not allowed",
            Self::AlreadyAttempted => "already attempted",
            Self::Repeated => "repeats an earlier entry",
            Self::NoCredentials => "no credentials",
        })
    }
}
