//! HTTP, with nothing of governing in it.

pub(crate) mod capture;
pub(crate) mod coding;
pub(crate) mod credentials;
pub(crate) mod gate;
pub(crate) mod holding;
pub(crate) mod outgoing;
pub(crate) mod reporting;
pub(crate) mod server;
pub(crate) mod upstreams;
