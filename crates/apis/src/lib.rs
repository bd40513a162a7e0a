//! Reads a provider's request and reply bodies as a history, and edits a request in place.
//!
//! Each API is a module in `formats` that implements [`Api`]. Nothing here knows sockets, the journal or the rules.
//! This crate serves the proxy and the readers of transcripts, and is not a public API.

mod api;
mod arguments;
mod block;
mod cache_marks;
mod cloud_path;
mod compare;
mod conventions;
pub mod event_stream;
mod failure;
mod formats;
mod hosted;
mod images;
mod inputs;
mod items;
mod json;
mod other_model;
mod parts;
mod repair;
mod repeated;
mod reply;
mod request;
mod rewrite;
mod salt;
mod substitute;
pub mod usage;

pub use api::{Api, ApiFacts, Endpoint, Section};
pub use arguments::ArgumentRewriter;
pub use block::ToolDefinition;
pub use cloud_path::{hides_model, is_regional};
pub use compare::{Difference, excerpts};
pub use conventions::Conventions;
pub use failure::Failure;
pub use formats::{api_for_path, api_named, error_body, has_uncounted_cost};
pub use items::{Item, ItemKind};
pub use json::{Rewrite, Unreadable};
pub use other_model::for_any_model;
pub use parts::{Part, PartKind};
pub use repair::repair;
pub use reply::Reply;
pub use request::{Reader, Request};
pub use salt::salted;
pub use substitute::SharedStart;
