//! Reading a request, before anything is known of its session.

use std::sync::Arc;

use bytes::Bytes;
use governor_apis::{Api, Endpoint, Reader, Request};
use governor_core::input::Seller;
use governor_engine::Retried;
use governor_engine::sync::Overlay;
use governor_hosts::{Caller, IncomingRequest, LARGE_WINDOW, LARGE_WINDOW_BETA, Login, identify};
use hyper::HeaderMap;
use hyper::http::request::Parts;

use crate::http::coding::unpack;
use crate::http::credentials::recordable_path;
use crate::http::upstreams::split_path;

/// A call of an API.
#[derive(Clone)]
pub(crate) struct HostRequest {
    pub api: &'static dyn Api,
    pub endpoint: Endpoint,
    /// The name of its upstream.
    pub upstream: String,
    /// Whose prices that upstream has, if they are not those of the models' makers.
    pub seller: Option<Seller>,
    /// That upstream is a cloud, which bills each token.
    pub is_for_cloud: bool,
    /// It is Azure, where the user chooses the name of each deployment of a model.
    pub is_for_azure: bool,
    /// Without any credential.
    pub path: String,
    pub headers: HeaderMap,
    /// As it came; `None` if it is too large to hold.
    pub body: Option<Bytes>,
    /// If it is the first request after a replay, where it goes on from.
    pub origin: Option<Arc<Origin>>,
}

/// The place in a recording from which a live session goes on.
pub(crate) struct Origin {
    pub retried: Retried,
    /// The history up to there is the recorded one, so the reasoning in it is still valid.
    pub is_faithful: bool,
    /// The user's hint for the model.
    pub note: Option<String>,
    /// What the model must be told if the session is resumed, when its paths are no longer translated.
    pub note_on_resume: Option<String>,
}

/// A call of an API that has been read.
#[derive(Clone)]
pub(crate) struct ReadRequest {
    pub incoming: HostRequest,
    /// Unpacked; empty if that cannot be done.
    pub body: Bytes,
    /// Its body, or why that is not understood.
    pub request: Result<Arc<Request>, String>,
    pub caller: Caller,
}

impl HostRequest {
    pub(crate) fn new(head: &Parts, api: &'static dyn Api, endpoint: Endpoint, body: Option<Bytes>) -> Self {
        let (upstream, path) = split_path(head.uri.path());
        Self {
            api,
            endpoint,
            upstream: upstream.to_owned(),
            seller: None,
            is_for_cloud: false,
            is_for_azure: false,
            path: recordable_path(path, &head.uri),
            headers: head.headers.clone(),
            body,
            origin: None,
        }
    }

    /// Whether it costs money, unlike a count of tokens.
    pub(crate) fn is_billed(&self) -> bool {
        self.endpoint == Endpoint::Generate || self.path.ends_with("/compact")
    }

    pub(crate) fn read(self, reader: &mut Reader) -> ReadRequest {
        let body = match self.body.clone().map(|body| unpack(&self.headers, body)) {
            Some((body, true)) => Ok(body),
            Some(_) => Err("it cannot be unpacked, or is too large"),
            None => Err("it is too large"),
        };
        let request = body.as_ref().map_err(ToString::to_string).and_then(|body| {
            let body = simdutf8::basic::from_utf8(body).map_err(|_| "it is not UTF-8")?;
            reader.read(self.api, &self.path, body).map(Arc::new).map_err(|cause| cause.to_string())
        });
        let mut caller =
            caller_of(&self.headers, request.as_ref().is_ok_and(|request| request.tools().next().is_some()));
        if self.is_for_cloud {
            caller.login = Login::ApiKey;
        }
        // Bedrock takes in the body what the others take in a header.
        if request.as_ref().is_ok_and(|request| request.has_beta(LARGE_WINDOW_BETA)) {
            caller.window = Some(LARGE_WINDOW);
        }
        ReadRequest { incoming: self, body: body.unwrap_or_default(), request, caller }
    }
}

/// Who has sent a request with these headers.
pub(crate) fn caller_of(headers: &HeaderMap, has_tools: bool) -> Caller {
    let header =
        |name: &str| str::from_utf8(headers.get(name)?.as_bytes()).ok().filter(|value| !value.is_empty());
    identify(&IncomingRequest { header: &header, has_tools })
}

impl ReadRequest {
    /// Whether the outline of these edits, if they have one, is true of this request. It is not on another branch.
    pub(crate) fn has_history_of(&self, edits: &Overlay) -> bool {
        let last_hidden = edits.outline.as_ref().and_then(|outline| outline.hidden.last());
        last_hidden
            .is_none_or(|id| self.request.as_ref().is_ok_and(|it| it.items.iter().any(|item| item.id == *id)))
    }
}

/// A request's body with these edits, if it was understood and any of them applies to it.
pub(crate) fn edited(request: Option<&Request>, body: &Bytes, edits: &Overlay) -> Option<Bytes> {
    request?.rewrite(text(body), edits).map(Bytes::from)
}

/// A body as text; empty if it is none.
pub(crate) fn text(body: &Bytes) -> &str {
    simdutf8::basic::from_utf8(body).unwrap_or_default()
}
