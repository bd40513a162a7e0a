//! Telling an agent's own requests from those of the programs that it starts, which can inherit its base URL.

use std::sync::atomic::{AtomicBool, Ordering};

use hyper::HeaderMap;

use crate::intake::caller_of;

pub(crate) struct OwnRequests {
    host: Option<&'static str>,
    has_seen_host: AtomicBool,
}

impl OwnRequests {
    /// Without a `host`, every request counts as the agent's.
    pub(crate) fn of(host: Option<&'static str>) -> Self {
        Self { host, has_seen_host: AtomicBool::new(false) }
    }

    /// An agent starts no program before its first request. So until one has named the host, all are its own, and a
    /// version with other headers is still governed.
    pub(crate) fn include(&self, headers: &HeaderMap) -> bool {
        let Some(host) = self.host else { return true };
        let is_host = caller_of(headers, true).host == host;
        !self.has_seen_host.fetch_or(is_host, Ordering::Relaxed) || is_host
    }
}
