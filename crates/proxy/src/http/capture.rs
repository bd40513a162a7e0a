//! Keeping a copy of a reply while it streams to the client.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use hyper::HeaderMap;
use hyper::body::{Body, Frame, SizeHint};

use super::coding::unpack;
use super::credentials::Credentials;
use super::server::MAX_BODY_BYTES;

/// A reply so far. The connection fills it in, and the thread that journals reads it.
#[derive(Clone)]
pub(crate) struct Capture(Arc<Mutex<Progress>>);

struct Progress {
    began: Instant,
    credentials: Credentials,
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
    first_byte: Duration,
    has_ended: bool,
}

/// A reply as it is recorded.
#[derive(Debug, Default)]
pub(crate) struct Captured {
    /// 0 if no reply came.
    pub status: u16,
    pub headers: HeaderMap,
    /// Unpacked, and without any credential of its request.
    pub body: String,
    pub first_byte: Duration,
    pub total: Duration,
    /// The upstream sent all of it.
    pub has_ended: bool,
}

impl Capture {
    pub(crate) fn new(credentials: Credentials) -> Self {
        let (status, headers, body, first_byte, has_ended) = Default::default();
        Self(Arc::new(Mutex::new(Progress {
            began: Instant::now(),
            credentials,
            status,
            headers,
            body,
            first_byte,
            has_ended,
        })))
    }

    fn lock(&self) -> MutexGuard<'_, Progress> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn begin(&self, status: u16, headers: &HeaderMap) {
        let mut progress = self.lock();
        (progress.status, progress.headers, progress.first_byte) =
            (status, headers.clone(), progress.began.elapsed());
    }

    pub(crate) fn extend(&self, data: &[u8], has_ended: bool) {
        let mut progress = self.lock();
        if progress.body.len() <= MAX_BODY_BYTES {
            progress.body.extend_from_slice(data);
        }
        progress.has_ended = has_ended;
    }

    pub(crate) fn read(&self) -> Captured {
        let progress = self.lock();
        let Progress { status, first_byte, has_ended, .. } = *progress;
        let (headers, total, credentials) =
            (progress.headers.clone(), progress.began.elapsed(), progress.credentials.clone());
        let packed = Bytes::copy_from_slice(&progress.body);
        drop(progress);
        let body = credentials.remove_from(String::from_utf8_lossy(&unpack(&headers, packed).0).into_owned());
        let body = if body.len() < MAX_BODY_BYTES { body } else { String::new() };
        Captured { status, headers, body, first_byte, total, has_ended }
    }
}

/// A reply's body that is copied as it passes. `guard` is dropped when it has ended, or when the client has gone.
pub(crate) struct Copied<Guard> {
    pub body: reqwest::Body,
    pub capture: Capture,
    pub _guard: Guard,
}

impl<Guard: Unpin> Body for Copied<Guard> {
    type Data = Bytes;
    type Error = reqwest::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, reqwest::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        match &frame {
            Some(Ok(frame)) => {
                self.capture.extend(frame.data_ref().map_or(&[], |data| data), self.body.is_end_stream())
            }
            Some(Err(_)) => {}
            None => self.capture.extend(&[], true),
        }
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
