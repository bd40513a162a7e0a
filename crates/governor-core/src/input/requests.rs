//! The requests that a host makes to a model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lenient;
use super::usage::{self, Usage};
use crate::ModelProfile;
use crate::json::is_default;
use crate::units::Tokens;

/// A model request that is about to be sent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    /// The model that it goes to. Empty or null if the host does not know.
    #[serde(deserialize_with = "lenient::empty_if_null")]
    #[schemars(with = "lenient::OrNull<String>")]
    pub model: String,
    /// The size of the prompt, if known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub context_tokens: Option<Tokens>,
    /// The size at which the host would compact by itself, if known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub context_window: Option<Tokens>,
    /// For how many seconds the host would have the prompt cached. It is left out if the host asks for no caching.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_seconds: Option<u32>,
    /// The model goes on with a reply that has not ended, as when a call of the provider's own is waiting. No text can
    /// be added to such a request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub continues_reply: bool,
    /// What is known of the model. If the host leaves it out, it is looked up in the catalogue of models.
    #[serde(default, skip_serializing_if = "is_default")]
    pub profile: Option<ModelProfile>,
}

impl Request {
    /// A request of unknown size.
    pub fn new(model: impl Into<String>) -> Self {
        Self { model: model.into(), ..Self::default() }
    }
}

/// The provider refused the latest request as invalid.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Rejected {
    /// The provider said that the request is too large.
    #[serde(skip_serializing_if = "is_default")]
    pub too_long: bool,
    /// It failed with a server's error that gives no cause. Some gateways report an invalid request in this way.
    #[serde(skip_serializing_if = "is_default")]
    pub server_error: bool,
    /// The provider said that its reasoning is bound to another history.
    #[serde(skip_serializing_if = "is_default")]
    pub stale_reasoning: bool,
}

/// A billed request that adds nothing to the context.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SideRequest {
    /// The model that answered it.
    pub model: String,
    /// What the provider billed.
    #[serde(deserialize_with = "usage::checked")]
    pub usage: Usage,
    /// The provider's id for the reply. Reports count a request once, however many sessions hold its id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub response_id: Option<String>,
    /// It is the reply to an earlier `request`, which came too late to join the context. The two count as one request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub late: bool,
}

impl SideRequest {
    /// A request whose reply has no id.
    pub fn new(model: impl Into<String>, usage: Usage) -> Self {
        Self { model: model.into(), usage, response_id: None, late: false }
    }
}
