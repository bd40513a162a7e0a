//! Reads a provider's request and reply bodies as a history, and edits a request in place.
//!
//! Each API is a module in `formats` that implements [`Api`]. Nothing here knows sockets, the journal or the rules.
//! This crate serves the proxy and the readers of transcripts, and is not a public API.

mod api;
mod block;
mod cache_marks;
mod compare;
mod conventions;
mod failure;
mod formats;
mod hosted;
mod images;
mod inputs;
mod items;
mod json;
mod other_model;
mod repair;
mod repeated;
mod reply;
mod request;
mod rewrite;
mod salt;
pub mod usage;

pub use api::{Api, ApiFacts, Endpoint, Section};
pub use block::ToolDefinition;
pub use compare::Difference;
pub use conventions::Conventions;
pub use failure::Failure;
pub use formats::{api_for_path, api_named};
pub use items::{Item, ItemKind};
pub use json::Unreadable;
pub use other_model::for_any_model;
pub use repair::repair;
pub use reply::Reply;
pub use request::{Reader, Request};
pub use salt::salted;
