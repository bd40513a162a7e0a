//! The local HTTP proxy: it accepts an agent's requests, has the engine govern them, forwards them, and records each
//! exchange. It can also answer from such a record.
//!
//! It knows no API's fields and no rule. This crate serves the `governor` command, and is not a public API.

#![deny(clippy::print_stdout, clippy::print_stderr)]

mod forward;
mod governing;
mod http;
mod own_requests;
mod recording;
mod replay;
mod scheduling;

pub use forward::Proxy;
pub use governing::{Billed, Settings, Totals, UrlTest, Warn};
pub use http::server::{Listener, MAX_BODY_BYTES};
pub use http::upstreams::{BadUpstream, Upstreams};
pub use recording::{Recording, RequestChange};
pub use replay::{Replay, ReplayOptions, ReplayServer, Verdict};

/// Locks a value. None of this crate's values is left unsound by a panic, so a poisoned lock is taken too.
fn locked<T>(value: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    value.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
