//! Serves the live page on loopback, and only to whoever has its address.
//!
//! The page shows all that agents have seen, and can overrule the governor. So its address holds a secret, and a request
//! is refused if it names another host, as after DNS rebinding, or if it comes from another web page.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use governor_core::text::Digest;
use governor_core::{SessionId, Timestamp};
use governor_engine::Error;
use governor_http::Listener;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{HOST, HeaderValue, ORIGIN};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::frame::frame;
use crate::live::Live;

/// How long the background audit rests when it has nothing to do.
const PAUSE: Duration = Duration::from_millis(200);
const MAX_QUESTION_BYTES: usize = 64 << 10;
const SAFETY_HEADERS: [(&str, &str); 4] = [
    ("cache-control", "no-store"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// A running server. It stops when it is dropped.
pub struct Server {
    url: String,
    runtime: Option<Runtime>,
}

struct Site {
    live: Live,
    now: fn() -> Timestamp,
    port: u16,
    /// Hashes are compared, so that the time of a comparison says nothing about the secret.
    hash_of_path: Digest,
}

/// What the page's script asks, as the body of a POST.
#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "camelCase")]
enum Question {
    Version { session: Option<String> },
    Index,
    Session { session: String },
    Text { r#ref: String },
    Keep { session: SessionId, r#ref: String },
    UndoKeep { session: SessionId, r#ref: String },
    Off { session: SessionId },
    On { session: SessionId },
}

impl Server {
    /// Starts to serve. `now` dates what the user overrules.
    pub fn start(live: Live, listener: Listener, now: fn() -> Timestamp) -> io::Result<Self> {
        let port = listener.port();
        let path = format!("/{}/", uuid::Uuid::new_v4().simple());
        let site = Arc::new(Site { live, now, port, hash_of_path: Digest::of(&path) });

        let audited = Arc::downgrade(&site);
        let engine = site.live.engine().map_err(io::Error::other)?;
        thread::spawn(move || {
            while let Some(site) = audited.upgrade() {
                if !site.live.audit_next(&engine).unwrap_or(false) {
                    thread::sleep(PAUSE);
                }
            }
        });

        let url = listener.url() + &path;
        Ok(Self { url, runtime: Some(listener.serve(move |request| site.clone().respond(request))?) })
    }

    /// The page's address, with its secret.
    pub fn url(&self) -> &str {
        &self.url
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Site {
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let (head, body) = request.into_parts();
        let (status, kind, body) = if !self.admits(&head) {
            (
                StatusCode::FORBIDDEN,
                "text/plain",
                "Open the address that `governor ui` has printed.".to_owned(),
            )
        } else if head.method == Method::POST {
            match self.read_and_answer(body).await {
                Ok(answer) => (StatusCode::OK, "application/json", answer.to_string()),
                Err(problem) => (StatusCode::BAD_REQUEST, "text/plain; charset=utf-8", problem),
            }
        } else {
            (StatusCode::OK, "text/html; charset=utf-8", frame("'self'").concat())
        };
        let mut response = Response::new(Full::from(body));
        *response.status_mut() = status;
        for (name, value) in SAFETY_HEADERS.into_iter().chain([("content-type", kind)]) {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }

    fn admits(&self, head: &Parts) -> bool {
        let header =
            |name| head.headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
        let host = header(HOST).unwrap_or_default();
        governor_http::is_for_this_machine(head)
            && host.ends_with(&format!(":{}", self.port))
            && header(ORIGIN).is_none_or(|origin| origin == format!("http://{host}"))
            && Digest::of(head.uri.path()) == self.hash_of_path
    }

    async fn read_and_answer(self: Arc<Self>, body: Incoming) -> Result<Value, String> {
        let body =
            Limited::new(body, MAX_QUESTION_BYTES).collect().await.map_err(|error| error.to_string())?;
        let question = serde_json::from_slice(&body.to_bytes()).map_err(|error| error.to_string())?;
        let answer = tokio::task::spawn_blocking(move || self.answer(question)).await;
        answer.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
    }

    fn answer(&self, question: Question) -> Result<Value, Error> {
        match question {
            Question::Version { session } => self.live.version(session.as_deref()),
            Question::Index => self.live.index(),
            Question::Session { session } => self.live.session(&session),
            Question::Text { r#ref } => Ok(self.live.engine()?.recall(&r#ref, None)?.into()),
            Question::Keep { session, r#ref } => {
                self.live.engine()?.keep(&session, (self.now)(), &r#ref).map(|_| Value::Null)
            }
            Question::UndoKeep { session, r#ref } => {
                self.live.engine()?.undo_keep(&session, (self.now)(), &r#ref).map(|_| Value::Null)
            }
            Question::Off { session } => {
                self.live.engine()?.switch(&session, (self.now)(), false).map(Value::from)
            }
            Question::On { session } => {
                self.live.engine()?.switch(&session, (self.now)(), true).map(Value::from)
            }
        }
    }
}
