//! The local HTTP proxy: it accepts an agent's requests, has the engine govern them, forwards them, and records each
//! exchange. It can also answer from such a record.
//!
//! It knows no API's fields and no rule. This crate serves the `governor` command, and is not a public API.

mod budgeted;
mod exchange;
mod forward;
mod git_probe;
mod governing;
mod http;
mod identity;
mod intake;
mod logins;
mod own_requests;
mod recording;
mod replay;
mod scheduling;
mod settings;
mod shared;
#[cfg(test)]
mod tests;

pub use forward::Proxy;
pub use governor_http::{Listener, Route};
pub use http::server::MAX_BODY_BYTES;
pub use http::upstreams::{BadUpstream, Upstreams};
pub use recording::{Recording, RequestChange};
pub use replay::{Replay, ReplayOptions, ReplayServer, Verdict};
pub use settings::{Settings, Totals, UrlTest, Warn};
