//! Sending a request to its upstream.

use bytes::Bytes;
use governor_aws::{Incoming, Permit};
use governor_http::describe;
use hyper::header::CONNECTION;
use hyper::http::request::Parts;
use hyper::{HeaderMap, StatusCode};
use reqwest::{Body, Url};

use super::credentials::Credentials;
use super::server::{Response, error};
use super::upstreams::{Route, secret_in};

/// These concern one connection, and not the message.
const CONNECTION_HEADERS: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
/// These were meant for the proxy itself.
const OWN_HEADERS: [&str; 2] = ["host", "expect"];

/// A request that may go to its upstream, in one form or in several.
pub(crate) struct Outgoing {
    pub head: Parts,
    pub route: Route,
    permit: Option<Permit>,
}

impl Outgoing {
    /// A request that needs no new signature.
    pub(crate) fn new(head: Parts, route: Route) -> Self {
        Self { head, route, permit: None }
    }

    /// Gets the right to sign it, if it needs that. `body` is `None` if it is too large to hold.
    pub(crate) async fn ask_to_sign(&mut self, body: Option<Bytes>) -> Result<(), String> {
        let Some(signing) = self.route.signing.clone() else { return Ok(()) };
        let body = body.ok_or("it is too large")?;
        let head = self.head.clone();
        let ask = move || {
            let request = Incoming {
                head: &head,
                body: &body,
                secret: secret_in(head.uri.path()),
                region: &signing.region,
            };
            signing.signer.permit(&request)
        };
        let permit = tokio::task::spawn_blocking(ask).await.map_err(|_| "the governor has a bug")?;
        self.permit = Some(permit.map_err(|problem| problem.to_string())?);
        Ok(())
    }

    /// What must be kept out of the record of its reply.
    pub(crate) fn credentials(&self) -> Credentials {
        Credentials::of(&self.head.headers, &self.route.url).and(self.permit.iter().flat_map(Permit::secrets))
    }

    /// If no reply comes, an error of the proxy's stands for it.
    pub(crate) async fn send(&self, url: &Url, headers: HeaderMap, body: Option<Body>) -> Response {
        let mut reply = self.try_to_send(url, headers, body).await.unwrap_or_else(|cause| {
            let upstream = url.origin().ascii_serialization();
            error(&self.head, StatusCode::BAD_GATEWAY, &format!("{upstream} cannot be reached: {cause}"))
        });
        if let Some(signing) = &self.route.signing
            && matches!(reply.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
        {
            signing.signer.note_rejection();
        }
        remove_connection_headers(reply.headers_mut());
        *reply.version_mut() = self.head.version;
        reply
    }

    async fn try_to_send(
        &self,
        url: &Url,
        mut headers: HeaderMap,
        body: Option<Body>,
    ) -> Result<Response, String> {
        remove_connection_headers(&mut headers);
        for name in OWN_HEADERS {
            headers.remove(name);
        }
        if let Some(permit) = &self.permit {
            let bytes = body.as_ref().and_then(Body::as_bytes).unwrap_or_default();
            permit
                .sign(self.head.method.as_str(), url.as_str(), &mut headers, bytes)
                .map_err(|it| it.to_string())?;
        }
        let client = self.route.server.client().map_err(|cause| cause.to_string())?;
        let mut request = client.request(self.head.method.clone(), url.clone()).headers(headers);
        if let Some(body) = body {
            request = request.body(body);
        }
        request.send().await.map(Response::from).map_err(describe)
    }
}

fn remove_connection_headers(headers: &mut HeaderMap) {
    let listed = headers.get(CONNECTION).and_then(|names| names.to_str().ok()).unwrap_or_default().to_owned();
    for name in listed.split(',').map(str::trim).chain(CONNECTION_HEADERS) {
        headers.remove(name);
    }
}
