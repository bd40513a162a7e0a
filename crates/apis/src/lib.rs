//! Reads a provider's request and reply bodies as a history, and edits a request in place.
//!
//! Each API is a module in `formats` that implements [`Api`]. Nothing here knows sockets, the journal or the rules.
//! This crate serves `governor-proxy`, and is not a public API.

#![doc(hidden)]
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod api;
mod block;
mod compare;
mod conventions;
mod formats;
mod items;
mod json;
mod repeated;
mod reply;
mod request;
mod rewrite;

pub use api::{Api, Endpoint, Section};
pub use compare::Difference;
pub use formats::{api_for_path, api_named};
pub use items::{Item, ItemKind};
pub use json::Unreadable;
pub use reply::Reply;
pub use request::{Reader, Request};
pub use rewrite::Rewrite;
