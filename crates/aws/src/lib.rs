//! Signs an agent's requests to AWS anew. A signature covers the server's name and the body, so none survives a proxy.
//!
//! This crate serves the `governor` command, and is not a public API.

mod credentials;
mod http_client;
mod identity;
mod lookup;
mod profiles;
mod sender;
mod signature;
mod signer;

pub use identity::{LOOKUP_COMMAND, Surroundings};
pub use lookup::look_up;
pub use profiles::Profiles;
pub use signature::Signature;
pub use signer::{Agent, Incoming, Permit, Signer};

/// Why a request cannot be signed. It quotes no credential.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);
