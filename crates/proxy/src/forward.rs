//! The proxy proper: each request goes to its upstream, and the reply streams back as it comes.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use governor_apis::{Api, has_uncounted_cost};
use governor_core::input::Seller;
use governor_engine::Engine;
use governor_hosts::profile_of;
use governor_http::{Listener, Server, describe};

use hyper::body::{Body as _, Incoming};
use hyper::header::{ACCEPT_ENCODING, CONNECTION, CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, StatusCode};
use parking_lot::Mutex;
use reqwest::Url;
use tokio::runtime::Runtime;

use crate::exchange::Sending;
use crate::http::capture::{Capture, Copied};
use crate::http::coding::unpack;
use crate::http::credentials::Credentials;
use crate::http::holding;
use crate::http::reporting::SizeReport;
use crate::http::server::{Handler, Received, Response, api_of, error, receive, refusal_in_own_words, serve};
use crate::http::upstreams::Upstreams;
use crate::intake::{HostRequest, caller_of};
use crate::logins::Logins;
use crate::own_requests::OwnRequests;
use crate::replay::{Replay, Served};
use crate::scheduling::{Delivery, Scheduler, Upstream};
use crate::settings::{Settings, Totals, UrlTest};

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
const SESSION_HEADER: &str = "x-governor-session";
const UNCOUNTED: &str =
    "The governor refused this request, because a budget is set, and it cannot count what this API costs.";

/// A running proxy.
pub struct Proxy {
    runtime: Runtime,
    scheduler: Scheduler,
}

impl Proxy {
    /// Starts to serve. With a `replay`, only the requests that follow it are governed and forwarded.
    pub fn start(
        listener: Listener,
        upstreams: Upstreams,
        engine: Engine,
        mut settings: Settings,
        replay: Option<Replay>,
    ) -> io::Result<Self> {
        settings.follows_replay = replay.is_some();
        let own_requests = OwnRequests::of(settings.only_host);
        let leads_to_governor = settings.leads_to_governor.clone();
        let cache_salt = settings.cache_salt.clone();
        let logins = Logins::new(&settings);
        let scheduler = Scheduler::new(engine, settings);
        let forwarder = Forwarder {
            upstreams,
            logins,
            scheduler: scheduler.clone(),
            own_requests,
            cache_salt,
            leads_to_governor,
            replay,
        };
        Ok(Self { runtime: serve(listener, Arc::new(forwarder))?, scheduler })
    }

    /// Closes every connection, journals what is left, and says what came through.
    pub fn stop(self) -> Totals {
        self.runtime.shutdown_timeout(std::time::Duration::from_secs(1));
        self.scheduler.stop()
    }
}

struct Forwarder {
    upstreams: Upstreams,
    logins: Logins,
    scheduler: Scheduler,
    own_requests: OwnRequests,
    cache_salt: Option<String>,
    leads_to_governor: UrlTest,
    replay: Option<Replay>,
}

impl Handler for Forwarder {
    async fn handle(&self, head: Parts, body: Incoming) -> Response {
        let (server, url) = match self.upstreams.resolve(&head.uri, &head.headers) {
            Ok(found) => found,
            Err(problem) => return error(&head, StatusCode::NOT_FOUND, &problem),
        };
        if let Some(refused) = self.logins.refuse(&head).await {
            // A client that is still sending would not see the answer.
            _ = receive(body).await;
            return refused;
        }
        // A second proxy would shorten the first one's markers, and count every request again.
        let is_ours = self.own_requests.include(&head.headers) && !(self.leads_to_governor)(url.as_str());
        let Some((api, endpoint)) = api_of(&head).filter(|_| is_ours) else {
            let is_uncounted = head.method == Method::POST && has_uncounted_cost(head.uri.path());
            if is_ours && is_uncounted && self.scheduler.may_have_budget(None) {
                _ = receive(body).await;
                return budget_refusal(&head, UNCOUNTED);
            }
            let body = (!body.is_end_stream()).then(|| reqwest::Body::wrap(body));
            return self.send(&head, server, &url, head.headers.clone(), body).await;
        };
        let (whole, stream) = match receive(body).await {
            Ok(Received::Whole(bytes)) => (Some(bytes), None),
            Ok(Received::TooLarge(stream)) => (None, Some(reqwest::Body::wrap(stream))),
            Err(cause) => {
                return error(&head, StatusCode::BAD_REQUEST, &format!("the request broke off: {cause}"));
            }
        };

        let request = HostRequest {
            seller: url.host_str().and_then(Seller::at),
            ..HostRequest::new(&head, api, endpoint, whole)
        };
        let call = Call {
            forwarder: self,
            api,
            server,
            url,
            path: request.path.clone(),
            whole: request.body.clone(),
            stream: Mutex::new(stream),
            head,
        };
        match &self.replay {
            Some(replay) => call.replay_or_govern(replay, request).await,
            None => call.govern(request).await,
        }
    }
}

impl Call<'_> {
    async fn replay_or_govern(mut self, replay: &Replay, request: HostRequest) -> Response {
        let live = match replay.answer(&self.head, request.clone()) {
            Served::Answered(response) => return response,
            Served::Live(live) => live,
        };
        // The names in a compressed reply could not be translated.
        self.head.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        if let Some(body) = live.body {
            self.whole = Some(body.into());
            self.head.headers.remove(CONTENT_LENGTH);
            self.head.headers.remove(CONTENT_ENCODING);
        }
        let request = HostRequest {
            headers: self.head.headers.clone(),
            body: self.whole.clone(),
            origin: live.origin,
            ..request
        };
        live.names.rename_calls(self.api, self.govern(request).await)
    }

    async fn govern(&self, request: HostRequest) -> Response {
        let Delivery { mut reply, lacks_reasoning, ticket } =
            self.forwarder.scheduler.exchange(request, self).await;
        // Otherwise the host would count reasoning that has left, and compact far too early.
        if lacks_reasoning
            && let Some(name) = profile_of(caller_of(&self.head.headers, true).host).reasoning_header
        {
            reply.headers_mut().entry(name).or_insert(HeaderValue::from_static("true"));
        }
        reply.body_mut().guard = Some(Box::new(ticket));
        reply.map(reqwest::Body::wrap)
    }
}

/// A host's call of an API, and the way to its upstream.
struct Call<'a> {
    forwarder: &'a Forwarder,
    head: Parts,
    api: &'static dyn Api,
    server: &'a Server,
    url: Url,
    path: String,
    /// The host's body, unless it is too large to hold.
    whole: Option<Bytes>,
    /// If it is, the body as it comes. That can be sent only once.
    stream: Mutex<Option<reqwest::Body>>,
}

impl Upstream for Call<'_> {
    type Reply = hyper::Response<Copied>;

    fn new_capture(&self) -> Capture {
        Capture::new(Credentials::of(&self.head.headers, &self.url))
    }

    async fn send(&self, sending: &Sending, capture: Capture) -> Self::Reply {
        let Self { forwarder, ref head, server, .. } = *self;
        if let Some(reason) = &sending.refusal {
            return budget_refusal(head, reason).map(|body| Copied::new(body, capture));
        }
        let mut headers = head.headers.clone();
        let changed =
            forwarder.salted(head, sending.edited.as_ref(), self.whole.as_ref()).or(sending.edited.clone());
        if changed.is_some() {
            headers.remove(CONTENT_LENGTH);
            headers.remove(CONTENT_ENCODING);
        }
        let body = changed.or(self.whole.clone()).map(Into::into).or_else(|| self.stream.lock().take());
        let url = match sending.path.as_ref().filter(|path| **path != self.path) {
            Some(other) => with_other_path(&self.url, &self.path, other),
            None => self.url.clone(),
        };
        let reply = forwarder.send(head, server, &url, headers, body).await;
        capture.begin(reply.status().as_u16(), reply.headers());
        let mut reply = reply.map(|body| Copied::new(body, capture));
        if let Some(size) = sending.reported_size
            && !reply.headers().contains_key(CONTENT_ENCODING)
        {
            reply.headers_mut().remove(CONTENT_LENGTH);
            reply.body_mut().size_report = Some(SizeReport::new(self.api, size));
        }
        reply
    }

    async fn has_failed(&self, reply: &mut Self::Reply) -> bool {
        holding::hold_back_failure(self.api, reply).await
    }
}

impl Forwarder {
    /// The salt is added last, so the journal holds the request as the agent would send it again.
    fn salted(&self, head: &Parts, edited: Option<&Bytes>, whole: Option<&Bytes>) -> Option<Bytes> {
        let (salt, (api, _)) = (self.cache_salt.as_ref()?, api_of(head)?);
        let body = edited.cloned().or_else(|| Some(unpack(&head.headers, whole?.clone()).0))?;
        governor_apis::salted(api, head.uri.path(), str::from_utf8(&body).ok()?, salt).map(Bytes::from)
    }

    /// If no reply comes, an error of the proxy's stands for it.
    async fn send(
        &self,
        head: &Parts,
        server: &Server,
        url: &Url,
        mut headers: HeaderMap,
        body: Option<reqwest::Body>,
    ) -> Response {
        remove_connection_headers(&mut headers);
        OWN_HEADERS.iter().for_each(|name| _ = headers.remove(*name));
        if !(self.leads_to_governor)(url.as_str()) {
            headers.remove(SESSION_HEADER);
        }
        let reply = match server.client() {
            Ok(client) => {
                let mut request = client.request(head.method.clone(), url.clone()).headers(headers);
                if let Some(body) = body {
                    request = request.body(body);
                }
                request.send().await.map_err(describe)
            }
            Err(cause) => Err(cause.to_string()),
        };
        let mut reply = reply.map(Response::from).unwrap_or_else(|cause| {
            let upstream = url.origin().ascii_serialization();
            error(head, StatusCode::BAD_GATEWAY, &format!("{upstream} cannot be reached: {cause}"))
        });
        remove_connection_headers(reply.headers_mut());
        *reply.version_mut() = head.version;
        reply
    }
}

/// The error that stops the host at once.
fn budget_refusal(head: &Parts, reason: &str) -> Response {
    let status = profile_of(caller_of(&head.headers, true).host).refusal_status;
    refusal_in_own_words(head, StatusCode::from_u16(status).unwrap_or(StatusCode::PAYMENT_REQUIRED), reason)
}

/// `url`, with the end of its path changed from that of `old` to that of `new`.
fn with_other_path(url: &Url, old: &str, new: &str) -> Url {
    let [old, new] = [old, new].map(|path| path.split('?').next().unwrap_or_default());
    let mut changed = url.clone();
    url.path().strip_suffix(old).inspect(|base| changed.set_path(&[base, new].concat()));
    changed
}

fn remove_connection_headers(headers: &mut HeaderMap) {
    let listed = headers.get(CONNECTION).and_then(|names| names.to_str().ok()).unwrap_or_default().to_owned();
    for name in listed.split(',').map(str::trim).chain(CONNECTION_HEADERS) {
        headers.remove(name);
    }
}
