//! Keeping a copy of a reply while it streams to the client.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use governor_apis::{Api, Failure, Reply, event_stream};
use hyper::HeaderMap;
use hyper::body::{Body, Frame, SizeHint};
use parking_lot::Mutex;

use super::coding::unpack;
use super::credentials::Credentials;
use super::reporting::SizeReport;
use super::server::{MAX_BODY_BYTES, is_event_stream};

/// A reply so far. The connection fills it in, and the thread that journals reads it.
#[derive(Clone)]
pub(crate) struct Capture {
    began: Instant,
    credentials: Credentials,
    /// The reply without its body, and that body as it came.
    progress: Arc<Mutex<(Captured, Vec<u8>)>>,
}

/// A reply as it is recorded.
#[derive(Debug, Clone, Default)]
pub(crate) struct Captured {
    /// 0 if no reply came.
    pub status: u16,
    pub headers: HeaderMap,
    /// Unpacked, as text, and without any credential of its request.
    pub body: String,
    pub first_byte: Duration,
    pub total: Duration,
    /// The upstream sent all of it.
    pub has_ended: bool,
}

impl Captured {
    pub(crate) fn failure(&self, api: &dyn Api) -> Option<Failure> {
        Reply::read(api, &self.body).failure(self.status, &self.body)
    }
}

impl Capture {
    pub(crate) fn new(credentials: Credentials) -> Self {
        Self { began: Instant::now(), credentials, progress: Arc::default() }
    }

    /// The capture of a reply that has come earlier.
    pub(crate) fn of_recorded(status: u16, body: &str, has_ended: bool) -> Self {
        let capture = Self::new(Credentials::default());
        capture.begin(status, &HeaderMap::new());
        capture.extend(body.as_bytes(), has_ended);
        capture
    }

    pub(crate) fn begin(&self, status: u16, headers: &HeaderMap) {
        let (reply, _) = &mut *self.progress.lock();
        reply.status = status;
        reply.headers = headers.clone();
        reply.first_byte = self.began.elapsed();
    }

    pub(crate) fn extend(&self, data: &[u8], has_ended: bool) {
        let (reply, body) = &mut *self.progress.lock();
        if body.len() <= MAX_BODY_BYTES {
            body.extend_from_slice(data);
        }
        reply.has_ended = has_ended;
    }

    pub(crate) fn read(&self) -> Captured {
        let (reply, body) = self.progress.lock().clone();
        let total = self.began.elapsed();
        let (body, _) = unpack(&reply.headers, body.into());
        let text = if is_event_stream(&reply.headers) {
            event_stream::Decoder::default().push(&body)
        } else {
            String::from_utf8_lossy(&body).into_owned()
        };
        let body = self.credentials.remove_from(text);
        let body = if body.len() < MAX_BODY_BYTES { body } else { String::new() };
        Captured { body, total, ..reply }
    }
}

type Chunk = Result<Frame<Bytes>, reqwest::Error>;

/// A reply's body that is copied as it passes.
pub(crate) struct Copied {
    body: reqwest::Body,
    pub capture: Capture,
    /// What has been read and copied already, but not yet passed on.
    held: VecDeque<Chunk>,
    has_ended: bool,
    /// It changes what the client gets, and not the copy.
    pub size_report: Option<SizeReport>,
    /// It is dropped when the body has ended, or when the client has gone.
    pub guard: Option<Box<dyn Send + Sync>>,
}

impl Copied {
    pub(crate) fn new(body: reqwest::Body, capture: Capture) -> Self {
        Self { body, capture, held: VecDeque::new(), has_ended: false, size_report: None, guard: None }
    }

    /// Reads on, without passing anything on yet. Returns whether more may follow.
    pub(crate) async fn read_ahead(&mut self) -> bool {
        let frame = std::future::poll_fn(|context| self.poll_upstream(context)).await;
        self.held.extend(frame);
        !self.has_ended
    }

    fn poll_upstream(&mut self, context: &mut Context<'_>) -> Poll<Option<Chunk>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        match &frame {
            Some(Ok(frame)) => {
                self.capture.extend(frame.data_ref().map_or(&[], |data| data), self.body.is_end_stream())
            }
            Some(Err(_)) => {}
            None => self.capture.extend(&[], true),
        }
        self.has_ended = !matches!(frame, Some(Ok(_)));
        Poll::Ready(frame)
    }
}

impl Body for Copied {
    type Data = Bytes;
    type Error = reqwest::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Chunk>> {
        let frame = match self.held.pop_front() {
            Some(frame) => Some(frame),
            None => ready!(self.poll_upstream(context)),
        };
        Poll::Ready(match (frame, &mut self.size_report) {
            (Some(Ok(frame)), Some(report)) => Some(Ok(frame.map_data(|data| report.pass_on(&data)))),
            (None, report) => report.take().map(|report| Ok(Frame::data(report.finish()))),
            (frame, _) => frame,
        })
    }

    fn size_hint(&self) -> SizeHint {
        if self.size_report.is_some() {
            return SizeHint::new();
        }
        let held = self.held.iter().flatten().filter_map(Frame::data_ref).map(|data| data.len() as u64);
        self.body
            .size_hint()
            .exact()
            .map_or_else(SizeHint::new, |rest| SizeHint::with_exact(rest + held.sum::<u64>()))
    }
}
