//! Signs an agent's requests to AWS anew. A signature covers the server's name and the body, so none survives a proxy.
//!
//! This crate serves the `governor` command, and is not a public API.

mod credentials;
mod http_client;
mod identity;
mod lookup;
mod sender;
mod signature;
mod signer;

pub use identity::{LOOKUP_COMMAND, Surroundings};
pub use lookup::{look_up, region_of_profile};
pub use signature::Signature;
pub use signer::{Incoming, Permit, Signer};

/// Why a request cannot be signed. It quotes no credential.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);
