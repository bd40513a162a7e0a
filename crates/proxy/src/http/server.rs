//! Accepting requests on loopback, and refusing those that a web page could have made.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::{Bytes, BytesMut};
use governor_apis::{Api, Endpoint, api_for_path, error_body, event_stream};
use governor_http::{Listener, is_for_this_machine};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue, ORIGIN, UPGRADE};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use tokio::runtime::Runtime;

/// A larger request is streamed through ungoverned, and a larger reply is not recorded.
pub const MAX_BODY_BYTES: usize = 64 << 20;

pub(crate) type Response = hyper::Response<reqwest::Body>;

/// Answers the requests that the server has let in.
pub(crate) trait Handler: Send + Sync + 'static {
    fn handle(&self, head: Parts, body: Incoming) -> impl Future<Output = Response> + Send;
}

/// Serves until the runtime is dropped.
pub(crate) fn serve(listener: Listener, handler: Arc<impl Handler>) -> io::Result<Runtime> {
    listener.serve(move |request| admit(handler.clone(), request))
}

async fn admit(handler: Arc<impl Handler>, request: hyper::Request<Incoming>) -> Response {
    let (head, body) = request.into_parts();
    if !is_for_this_machine(&head) || head.headers.contains_key(ORIGIN) {
        error(
            &head,
            StatusCode::FORBIDDEN,
            "only programs on this machine may use this proxy, and no web page",
        )
    } else if head
        .headers
        .get(UPGRADE)
        .is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
    {
        // This status makes a client that prefers WebSockets use plain HTTP at once.
        error(&head, StatusCode::UPGRADE_REQUIRED, "this proxy does not carry WebSockets")
    } else if head.uri.path().ends_with("bidirectional-stream") {
        refusal(&head, StatusCode::BAD_REQUEST, "this proxy does not carry streams in both directions")
    } else {
        handler.handle(head, body).await
    }
}

/// The API that a request is a call of, if it is one.
pub(crate) fn api_of(head: &Parts) -> Option<(&'static dyn Api, Endpoint)> {
    if head.method == Method::POST { api_for_path(head.uri.path()) } else { None }
}

/// An error of the proxy's own, in the shape of the API that was called.
pub(crate) fn error(head: &Parts, status: StatusCode, message: &str) -> Response {
    error_in_own_words(head, status, &format!("governor: {message}"))
}

fn error_in_own_words(head: &Parts, status: StatusCode, message: &str) -> Response {
    let mut response = whole(status, error_body(head.uri.path(), status.as_u16(), message).to_string());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// An error that the client is not to answer by trying again.
pub(crate) fn refusal(head: &Parts, status: StatusCode, message: &str) -> Response {
    refusal_in_own_words(head, status, &format!("governor: {message}"))
}

/// Likewise, with a message that names the governor itself.
pub(crate) fn refusal_in_own_words(head: &Parts, status: StatusCode, message: &str) -> Response {
    let mut response = error_in_own_words(head, status, message);
    response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
    response
}

/// Whether a reply with these headers is in Bedrock's binary form.
pub(crate) fn is_event_stream(headers: &hyper::HeaderMap) -> bool {
    headers
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(event_stream::CONTENT_TYPE.as_bytes()))
}

pub(crate) fn whole(status: StatusCode, body: String) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response
}

/// A request's body.
pub(crate) enum Received {
    Whole(Bytes),
    /// It is too large to hold, or has not been read.
    Stream(reqwest::Body),
}

impl Received {
    pub(crate) fn whole(&self) -> Option<&Bytes> {
        match self {
            Self::Whole(bytes) => Some(bytes),
            Self::Stream(_) => None,
        }
    }

    /// The body to send on; `None` if there is none.
    pub(crate) fn into_body(self) -> Option<reqwest::Body> {
        match self {
            Self::Whole(bytes) => (!bytes.is_empty()).then(|| bytes.into()),
            Self::Stream(stream) => (!stream.is_end_stream()).then_some(stream),
        }
    }
}

/// Reads a body, unless it proves to be larger than [`MAX_BODY_BYTES`].
pub(crate) async fn receive(mut rest: Incoming) -> Result<Received, hyper::Error> {
    let stated = usize::try_from(rest.size_hint().lower()).unwrap_or(usize::MAX);
    let mut start = BytesMut::with_capacity(if stated > MAX_BODY_BYTES { 0 } else { stated });
    while stated.max(start.len()) <= MAX_BODY_BYTES {
        let Some(frame) = rest.frame().await else { return Ok(Received::Whole(start.freeze())) };
        if let Some(data) = &frame?.data_ref() {
            start.extend_from_slice(data);
        }
    }
    Ok(Received::Stream(reqwest::Body::wrap(Resumed { start: Some(start.freeze()), rest })))
}

/// A body whose start has been read already.
struct Resumed {
    start: Option<Bytes>,
    rest: Incoming,
}

impl Body for Resumed {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        match self.start.take() {
            Some(start) => Poll::Ready(Some(Ok(Frame::data(start)))),
            None => Pin::new(&mut self.rest).poll_frame(context),
        }
    }
}
