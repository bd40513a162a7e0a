//! Holding the start of a reply back until it is plain whether the request has failed, so that it can be sent again.

use std::time::Duration;

use governor_apis::{Api, Reply};
use hyper::header::CONTENT_TYPE;

use super::capture::Copied;
use super::server::is_event_stream;

/// A stream's opening events wait at most this long for the next one. They hold nothing that a user sees.
const OPENING_WAIT: Duration = Duration::from_millis(750);

/// Reads `reply` as far as is needed, and returns whether it is a failure. Nothing of it is lost.
pub(crate) async fn hold_back_failure(api: &dyn Api, reply: &mut hyper::Response<Copied>) -> bool {
    if !reply.status().is_success() {
        while reply.body_mut().read_ahead().await {}
        return true;
    }
    // ChatGPT's backend gives its streams no content type.
    let kind = reply.headers().get(CONTENT_TYPE).map_or(&[][..], |kind| kind.as_bytes());
    if !kind.is_empty() && !kind.starts_with(b"text/event-stream") && !is_event_stream(reply.headers()) {
        return false;
    }
    let read_opening = async {
        loop {
            let has_more = reply.body_mut().read_ahead().await;
            let captured = reply.body().capture.read();
            let so_far = Reply::read(api, &captured.body);
            if so_far.has_begun || !has_more {
                return so_far.failure(captured.status, &captured.body).is_some();
            }
        }
    };
    tokio::time::timeout(OPENING_WAIT, read_opening).await.unwrap_or(false)
}
