//! A replay behind a socket.

use std::io;
use std::sync::Arc;

use governor_apis::event_stream;
use governor_engine::exchange::ExchangeDetails;
use governor_http::Listener;
use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::header::HeaderName;
use hyper::http::request::Parts;
use tokio::runtime::Runtime;

use super::Replay;
use super::continuation::LiveRequest;
use super::player::Answer;
use crate::http::server::{
    Handler, Received, Response, api_of, error, is_event_stream, receive, refusal, serve, whole,
};
use crate::intake::HostRequest;

/// A replay that is served with no upstream. Dropping it closes every connection.
pub struct ReplayServer {
    _runtime: Runtime,
}

/// What a replay does with a request.
pub(crate) enum Served {
    Answered(Response),
    Live(LiveRequest),
}

impl Replay {
    /// Starts to serve, with no upstream.
    pub fn serve(&self, listener: Listener) -> io::Result<ReplayServer> {
        Ok(ReplayServer { _runtime: serve(listener, Arc::new(self.clone()))? })
    }

    pub(crate) fn answer(&self, head: &Parts, request: HostRequest) -> Served {
        match self.0.lock().answer(request) {
            Answer::Recorded(details, body) => Served::Answered(recorded_response(&details, body)),
            Answer::Refused(problem) => Served::Answered(refusal(head, StatusCode::BAD_REQUEST, &problem)),
            Answer::Live(live) => Served::Live(live),
        }
    }
}

impl Handler for Replay {
    async fn handle(&self, head: Parts, body: Incoming) -> Response {
        let Some((api, endpoint)) = api_of(&head) else {
            return error(&head, StatusCode::NOT_FOUND, "a replay answers only calls of a model");
        };
        let body = match receive(body).await {
            Ok(Received::Whole(body)) => Some(body),
            _ => None,
        };
        match self.answer(&head, HostRequest::new(&head, api, endpoint, body)) {
            Served::Answered(response) => response,
            Served::Live(_) => refusal(&head, StatusCode::BAD_REQUEST, "this replay has no upstream"),
        }
    }
}

fn recorded_response(details: &ExchangeDetails, body: String) -> Response {
    let mut response =
        whole(StatusCode::from_u16(details.status).unwrap_or(StatusCode::BAD_GATEWAY), String::new());
    let headers = details
        .headers
        .iter()
        .filter_map(|(name, value)| Some((HeaderName::try_from(name).ok()?, value.parse().ok()?)));
    response.headers_mut().extend(headers);
    *response.body_mut() =
        if is_event_stream(response.headers()) { event_stream::encode(&body).into() } else { body.into() };
    response
}
