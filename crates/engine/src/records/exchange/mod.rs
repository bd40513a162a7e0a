//! The proxy's record of each HTTP exchange with a provider.
//!
//! Every request repeats the whole history. So a body is stored in pieces, as its difference from the body before,
//! and the journal grows with the conversation and not with its square.

mod reading;
mod writing;

use std::collections::BTreeMap;

use governor_core::is_default;
use governor_core::text::TextRef;
use serde::{Deserialize, Serialize};

pub use reading::{Circumstances, Exchanges, RecordedExchange, Version};
pub(crate) use writing::LastBodies;
pub use writing::NewExchange;

/// One request to a provider, and its reply.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exchange {
    /// All but the bodies.
    #[serde(flatten)]
    pub details: ExchangeDetails,
    /// The request's path, without any part of the query that could be a credential.
    pub path: TextRef,
    /// The event of the exchange whose bodies these two are built on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    base: Option<u64>,
    /// The body as the host sent it.
    original: Vec<Piece>,
    /// The body as the provider got it, if that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sent: Option<Vec<Piece>>,
    /// The body of the reply, unpacked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<TextRef>,
    /// The bodies were not recorded, because they may repeat text that the session has given up.
    #[serde(default, skip_serializing_if = "is_default")]
    withheld: bool,
    /// For a side request, the bytes of the host's body and of the one that was sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sizes: Option<BodySizes>,
}

/// The sizes of an exchange's request, in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct BodySizes {
    /// As the host sent it.
    pub original: u64,
    /// As the provider got it.
    pub sent: u64,
}

impl Exchange {
    /// Whether the provider got another body than the host's.
    pub fn is_edited(&self) -> bool {
        self.sent.is_some()
    }
}

/// What is known of an exchange beside its bodies. It holds no source text and no credential.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExchangeDetails {
    /// The API, such as `anthropic-messages`.
    pub api: String,
    /// What the request was for.
    pub purpose: Purpose,
    /// The reply's HTTP status; 0 if none came.
    pub status: u16,
    /// The headers of the reply that a client acts on.
    pub headers: BTreeMap<String, String>,
    /// The reply ended early, because the client hung up or the provider stopped.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
    /// How many pieces of reasoning the provider said it dropped, because the history before them had changed.
    #[serde(skip_serializing_if = "is_default")]
    pub dropped_reasoning: u64,
    /// The time until the reply began.
    pub first_byte_ms: u64,
    /// The time until it ended.
    pub total_ms: u64,
    /// Why the request did not begin with what the one before it held, if the host was the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<PrefixChange>,
}

/// What a request was for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// It goes on with the conversation.
    #[default]
    Turn,
    /// The host made it for itself: a title, a token count, a warm-up or a summary.
    Side,
    /// Its body could not be understood, or was too large, so it was forwarded untouched.
    Ungoverned,
    /// The provider rejected it. The next exchange is the same request, which the proxy sent again with other edits.
    Rejected,
}

impl Purpose {
    /// Whether it is one of the session's numbered requests, as `governor request` counts them.
    pub fn is_numbered(self) -> bool {
        matches!(self, Self::Turn | Self::Ungoverned)
    }
}

/// The first difference between a request and the one before it, in the order in which a prompt is cached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PrefixChange {
    /// It goes to another model.
    Model,
    /// A tool was added, removed, changed or moved.
    Tools,
    /// The system prompt changed.
    System,
    /// An earlier message changed or went.
    Messages,
}

/// A part of a body.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
enum Piece {
    /// A run of the base's pieces: the index of the first, and their number.
    Copied(usize, usize),
    Text(TextRef),
}
