//! The proxy proper: each request goes to its upstream, and the reply streams back as it comes.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use governor_apis::{Api, has_uncounted_cost};
use governor_core::input::Seller;
use governor_engine::Engine;
use governor_hosts::profile_of;
use governor_http::Listener;

use hyper::body::{Body, Incoming};
use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use parking_lot::Mutex;
use reqwest::Url;
use tokio::runtime::Runtime;

use crate::exchange::Sending;
use crate::http::capture::{Capture, Copied};
use crate::http::coding::unpack;
use crate::http::gate::{Gate, Pass, leave_if_slow};
use crate::http::holding;
use crate::http::outgoing::Outgoing;
use crate::http::reporting::SizeReport;
use crate::http::server::{
    Handler, Received, Response, api_of, error, receive, refusal, refusal_in_own_words, serve,
};
use crate::http::upstreams::Upstreams;
use crate::intake::{HostRequest, caller_of};
use crate::logins::Logins;
use crate::own_requests::OwnRequests;
use crate::replay::{Replay, Served};
use crate::scheduling::{Delivery, Scheduler, Upstream};
use crate::settings::{Settings, Totals, UrlTest};

const SESSION_HEADER: &str = "x-governor-session";
const UNCOUNTED: &str =
    "The governor refused this request, because a budget is set, and it cannot count what this API costs.";

/// A running proxy.
pub struct Proxy {
    runtime: Runtime,
    scheduler: Scheduler,
    signing_problem: Arc<Mutex<Option<String>>>,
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
        keep_freed_bodies_for_reuse();
        settings.follows_replay = replay.is_some();
        let own_requests = OwnRequests::of(settings.only_host);
        let leads_to_governor = settings.leads_to_governor.clone();
        let cache_salt = settings.cache_salt.clone();
        let logins = Logins::new(&settings);
        let scheduler = Scheduler::new(engine, settings);
        let signing_problem = Arc::<Mutex<_>>::default();
        let forwarder = Forwarder {
            signing_problem: signing_problem.clone(),
            upstreams,
            gate: Gate::new(),
            logins,
            scheduler: scheduler.clone(),
            own_requests,
            cache_salt,
            leads_to_governor,
            replay,
        };
        Ok(Self { runtime: serve(listener, Arc::new(forwarder))?, scheduler, signing_problem })
    }

    /// Closes every connection, journals what is left, and says what came through.
    pub fn stop(self) -> Totals {
        self.runtime.shutdown_timeout(std::time::Duration::from_secs(1));
        let totals = self.scheduler.stop();
        Totals { last_refusal: totals.last_refusal.clone().or(self.signing_problem.lock().take()), ..totals }
    }
}

struct Forwarder {
    upstreams: Upstreams,
    gate: Gate,
    logins: Logins,
    scheduler: Scheduler,
    own_requests: OwnRequests,
    cache_salt: Option<String>,
    leads_to_governor: UrlTest,
    replay: Option<Replay>,
    /// Why a request could not be signed, if one could not.
    signing_problem: Arc<Mutex<Option<String>>>,
}

impl Handler for Forwarder {
    async fn handle(&self, head: Parts, body: Incoming) -> Response {
        let mut pass = self.gate.enter(head.version, body.size_hint().lower()).await;
        let needs_body = api_of(&head).is_some()
            || has_uncounted_cost(head.uri.path())
            || self.upstreams.needs_body(head.uri.path());
        let body = if needs_body {
            leave_if_slow(&mut pass, receive(body)).await
        } else {
            Ok(Received::Stream(reqwest::Body::wrap(body)))
        };
        let body = match body {
            Ok(body) => body,
            Err(cause) => {
                return error(&head, StatusCode::BAD_REQUEST, &format!("the request broke off: {cause}"));
            }
        };
        let whole = body.whole().cloned();
        let mut outgoing =
            match self.upstreams.resolve(&head.uri, &head.headers, whole.as_deref().unwrap_or_default()) {
                Ok(route) => Outgoing::new(head, route),
                Err(problem) => return error(&head, StatusCode::NOT_FOUND, &problem),
            };
        // A second proxy would shorten the first one's markers, and count every request again.
        let leads_to_governor = (self.leads_to_governor)(outgoing.route.url.as_str());
        let is_ours = self.own_requests.include(&outgoing.head.headers) && !leads_to_governor;
        if let Some(refused) = self.refuse(&outgoing.head, is_ours).await {
            return refused;
        }
        if let Err(problem) = outgoing.ask_to_sign(whole.clone()).await {
            *self.signing_problem.lock() =
                Some(format!("governor: a request could not be signed: {problem}."));
            let message = format!("this request cannot be signed: {problem}");
            return refusal(&outgoing.head, StatusCode::BAD_REQUEST, &message);
        }
        let governed_api = if is_ours { api_of(&outgoing.head) } else { None };
        let Some((api, endpoint)) = governed_api else {
            drop(pass);
            let mut headers = outgoing.head.headers.clone();
            if !leads_to_governor {
                headers.remove(SESSION_HEADER);
            }
            return outgoing.send(&outgoing.route.url, headers, body.into_body()).await;
        };

        let stream = if whole.is_none() { body.into_body() } else { None };
        let request = HostRequest {
            seller: outgoing.route.url.host_str().and_then(Seller::at),
            is_for_azure: outgoing.route.url.host_str().is_some_and(|host| host.ends_with(".azure.com")),
            is_for_cloud: outgoing.route.is_cloud,
            ..HostRequest::new(&outgoing.head, api, endpoint, whole.clone())
        };
        let call = Call {
            forwarder: self,
            outgoing,
            api,
            path: request.path.clone(),
            whole,
            stream: Mutex::new(stream),
            pass: Mutex::new(pass),
        };
        match &self.replay {
            Some(replay) => call.replay_or_govern(replay, request).await,
            None => call.govern(request).await,
        }
    }
}

impl Call<'_> {
    async fn replay_or_govern(mut self, replay: &Replay, request: HostRequest) -> Response {
        let live = match replay.answer(&self.outgoing.head, request.clone()) {
            Served::Answered(response) => return response,
            Served::Live(live) => live,
        };
        // The names in a compressed reply could not be translated.
        self.outgoing.head.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        if let Some(body) = live.body {
            self.whole = Some(body.into());
            self.outgoing.head.headers.remove(CONTENT_LENGTH);
            self.outgoing.head.headers.remove(CONTENT_ENCODING);
        }
        let request = HostRequest {
            headers: self.outgoing.head.headers.clone(),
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
            && let Some(name) = profile_of(caller_of(&self.outgoing.head.headers, true).host).reasoning_header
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
    outgoing: Outgoing,
    api: &'static dyn Api,
    path: String,
    /// The host's body, unless it is too large to hold.
    whole: Option<Bytes>,
    /// If it is, the body as it comes. That can be sent only once.
    stream: Mutex<Option<reqwest::Body>>,
    pass: Mutex<Pass>,
}

impl Upstream for Call<'_> {
    type Reply = hyper::Response<Copied>;

    fn new_capture(&self) -> Capture {
        Capture::new(self.outgoing.credentials())
    }

    async fn send(&self, sending: &Sending, capture: Capture) -> Self::Reply {
        self.pass.lock().take();
        let forwarder = self.forwarder;
        let head = &self.outgoing.head;
        if let Some(reason) = &sending.refusal {
            return budget_refusal(head, reason).map(|body| Copied::new(body, capture));
        }
        let mut headers = head.headers.clone();
        headers.remove(SESSION_HEADER);
        let changed =
            forwarder.salted(head, sending.edited.as_ref(), self.whole.as_ref()).or(sending.edited.clone());
        if changed.is_some() {
            headers.remove(CONTENT_LENGTH);
            headers.remove(CONTENT_ENCODING);
        }
        let body = changed.or(self.whole.clone()).map(Into::into).or_else(|| self.stream.lock().take());
        let url = match sending.path.as_ref().filter(|path| **path != self.path) {
            Some(other) => with_other_path(&self.outgoing.route.url, &self.path, other),
            None => self.outgoing.route.url.clone(),
        };
        let reply = self.outgoing.send(&url, headers, body).await;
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
        let salt = self.cache_salt.as_ref()?;
        let (api, _) = api_of(head)?;
        let body = edited.cloned().or_else(|| Some(unpack(&head.headers, whole?.clone()).0))?;
        governor_apis::salted(api, head.uri.path(), str::from_utf8(&body).ok()?, salt).map(Bytes::from)
    }

    /// The answer to a request that must not be sent, whatever its body.
    async fn refuse(&self, head: &Parts, is_ours: bool) -> Option<Response> {
        let is_uncounted =
            head.method == Method::POST && api_of(head).is_none() && has_uncounted_cost(head.uri.path());
        if is_ours && is_uncounted && self.scheduler.may_have_budget(None) {
            return Some(budget_refusal(head, UNCOUNTED));
        }
        self.logins.refuse(head).await
    }
}

/// glibc gives each freed block of a body's size back to the system, and then pays for every page of the next one. It
/// stops that for blocks up to the size of the largest that it has freed, as `mallopt(3)` describes.
fn keep_freed_bodies_for_reuse() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(4 << 20)));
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
    if let Some(base) = &url.path().strip_suffix(old) {
        changed.set_path(&[base, new].concat());
    }
    changed
}
