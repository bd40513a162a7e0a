//! The one thread that governs and journals. Connections hand it their work in order, and never wait for the disk.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::{io, str};

use bytes::Bytes;
use governor_apis::{Api, Endpoint};
use governor_hosts::{IncomingRequest, identify};
use hyper::HeaderMap;
use tokio::sync::oneshot;

use crate::governing::{Governor, HostRequest, Prepared, ReplySource, Totals};
use crate::http::capture::Capture;
use crate::http::coding::unpack;

/// `None` ends the thread.
type Job = Option<Box<dyn FnOnce(&mut Governor) + Send>>;

pub(crate) struct Worker {
    queue: Queue,
    thread: JoinHandle<Totals>,
}

impl Worker {
    pub(crate) fn start(mut governor: Governor) -> io::Result<Self> {
        let (sender, jobs) = mpsc::channel::<Job>();
        let thread = thread::Builder::new().spawn(move || {
            for job in jobs.into_iter().map_while(|job| job) {
                // After a panic, the connection that waits for this job forwards its request as it is.
                _ = catch_unwind(AssertUnwindSafe(|| job(&mut governor)));
            }
            governor.stop()
        })?;
        Ok(Self { queue: Queue(sender), thread })
    }

    pub(crate) fn queue(&self) -> Queue {
        self.queue.clone()
    }

    pub(crate) fn stop(self) -> Totals {
        _ = self.queue.0.send(None);
        self.thread.join().unwrap_or_default()
    }
}

/// A call of an API, as it reached the proxy.
pub(crate) struct Arrived {
    pub api: &'static dyn Api,
    pub endpoint: Endpoint,
    pub upstream: String,
    pub path: String,
    pub headers: HeaderMap,
    /// `None` if it is too large to hold.
    pub body: Option<Bytes>,
}

/// One exchange with an upstream. Dropping it journals the exchange, however far it got.
pub(crate) struct Ticket {
    number: Option<u64>,
    queue: Queue,
    /// The body to send, if it is not the host's own.
    pub edited: Option<Bytes>,
    /// The path to send it to, if the governor has taken it in.
    pub path: Option<String>,
    /// If the provider rejects it, another form of it may succeed.
    pub may_retry: bool,
    pub capture: Capture,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(number) = self.number {
            _ = self.queue.0.send(Some(Box::new(move |governor| governor.finish(number))));
        }
    }
}

#[derive(Clone)]
pub(crate) struct Queue(Sender<Job>);

impl Queue {
    /// Has a request governed.
    pub(crate) async fn prepare(&self, arrived: Arrived, capture: Capture) -> Ticket {
        let Arrived { api, endpoint, upstream, path, headers, body } = arrived;
        let ticket = self.ticket(capture.clone(), move |governor, reply| {
            let body = match body.map(|body| unpack(&headers, body)) {
                Some((body, true)) => Ok(body),
                Some(_) => Err("it cannot be unpacked, or is too large"),
                None => Err("it is too large"),
            };
            let header = |name: &str| {
                headers
                    .get(name)
                    .and_then(|value| str::from_utf8(value.as_bytes()).ok())
                    .filter(|value| !value.is_empty())
            };
            let caller = |has_tools| identify(&IncomingRequest { header: &header, has_tools });
            Some(governor.prepare(HostRequest { api, endpoint, upstream, path, body }, &caller, reply))
        });
        ticket.await.unwrap_or_else(|| Ticket {
            number: None,
            queue: self.clone(),
            edited: None,
            path: None,
            may_retry: false,
            capture,
        })
    }

    /// The ticket for sending a rejected request again in another form, unless that cannot help.
    pub(crate) async fn retry(&self, rejected: &Ticket, capture: Capture) -> Option<Ticket> {
        let number = rejected.number?;
        self.ticket(capture, move |governor, reply| governor.retry(number, reply)).await
    }

    async fn ticket(
        &self,
        capture: Capture,
        job: impl FnOnce(&mut Governor, ReplySource) -> Option<Prepared> + Send + 'static,
    ) -> Option<Ticket> {
        let ((sender, receiver), queue) = (oneshot::channel(), self.clone());
        let job = move |governor: &mut Governor| {
            let source = capture.clone();
            if let Some(Prepared { number, edited, path, may_retry }) =
                job(governor, Box::new(move || source.read()))
            {
                // If the client has gone meanwhile, the ticket is dropped here, and so journaled as cut.
                _ = sender.send(Ticket {
                    number: Some(number),
                    queue,
                    edited,
                    path: Some(path),
                    may_retry,
                    capture,
                });
            }
        };
        self.0.send(Some(Box::new(job))).ok()?;
        receiver.await.ok()
    }
}
