//! Reading a request, before anything is known of its session.

use std::sync::Arc;

use bytes::Bytes;
use governor_apis::{Api, Endpoint, Reader, Request};
use governor_engine::sync::Edits;
use governor_hosts::Caller;

use super::session::edited_body;

/// A call of an API.
#[derive(Clone)]
pub(crate) struct HostRequest {
    pub api: &'static dyn Api,
    pub endpoint: Endpoint,
    /// The name of its upstream.
    pub upstream: String,
    /// Without any credential.
    pub path: String,
    /// Unpacked, or why it is not at hand.
    pub body: Result<Bytes, &'static str>,
}

/// A call of an API that has been read.
#[derive(Clone)]
pub(crate) struct ReadRequest {
    pub incoming: HostRequest,
    /// Its body, or why that is not understood.
    pub request: Result<Arc<Request>, String>,
    pub caller: Caller,
}

impl HostRequest {
    /// `identify` is told whether the request has tools, and says who sent it.
    pub(crate) fn read(self, reader: &mut Reader, identify: impl FnOnce(bool) -> Caller) -> ReadRequest {
        let request = self.body.as_ref().map_err(ToString::to_string).and_then(|body| {
            let body = simdutf8::basic::from_utf8(body).map_err(|_| "it is not UTF-8")?;
            reader.read(self.api, &self.path, body).map(Arc::new).map_err(|cause| cause.to_string())
        });
        let caller = identify(request.as_ref().is_ok_and(|request| request.tools().next().is_some()));
        ReadRequest { incoming: self, request, caller }
    }
}

impl ReadRequest {
    /// The host's body with these edits, if any of them applies to it.
    pub(crate) fn body_with(&self, edits: &Edits) -> Option<Bytes> {
        edited_body(self.request.as_ref().ok()?, self.incoming.body.as_ref().ok()?, edits)
    }
}

/// Whether the host made a request for itself. One that asks for a single token only warms the cache.
pub(super) fn is_side(endpoint: Endpoint, request: Option<&Request>, caller: &Caller) -> bool {
    let only_warms = |request: &Request| request.max_output.is_some_and(|tokens| tokens <= 1);
    endpoint == Endpoint::Auxiliary
        || request.is_some_and(|request| caller.is_side_request || only_warms(request))
}
