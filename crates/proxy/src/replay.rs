//! Answering an agent from a recording, with no upstream.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use governor_apis::{Api, Reader, Request, Section};
use governor_engine::Error;
use governor_engine::exchange::{Purpose, RecordedExchange, Version};
use governor_http::Listener;
use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::header::HeaderName;
use hyper::http::request::Parts;
use parking_lot::Mutex;
use regex::Regex;
use tokio::runtime::Runtime;

use crate::http::coding::unpack;
use crate::http::server::{Handler, Received, Response, api_of, error, receive, refusal, serve, whole};
use crate::recording::Recording;
use crate::settings::Warn;

/// How closely an agent must repeat the recording.
#[derive(Clone)]
pub struct ReplayOptions {
    /// Text that may differ, such as dates.
    pub ignore: Vec<Regex>,
    /// A request that differs is reported, and gets the recorded reply all the same.
    pub is_loose: bool,
    /// Is told of each difference.
    pub report: Warn,
}

/// How a replay went.
#[derive(Debug, Clone, Default)]
pub struct Verdict {
    /// The requests that were as recorded.
    pub matched: usize,
    /// Those that were not.
    pub differed: usize,
    /// The recorded requests that never came.
    pub missing: Vec<String>,
}

/// A recorded request that has not come yet.
struct Expected {
    recording: usize,
    recorded: RecordedExchange,
    /// How reports name it.
    label: String,
    /// Its body, once that has been read. The inner `None` is a body that was not understood.
    request: Option<Option<Request>>,
}

/// The recordings of a session and its sub-agents, and how far an agent has got through them.
pub struct Replay {
    recordings: Vec<Recording>,
    expected: Vec<Expected>,
    options: ReplayOptions,
    reader: Reader,
    verdict: Verdict,
}

/// How far a request is from a recorded one.
struct Mismatch {
    /// How much text is equal before the first difference.
    equal_bytes: u64,
    description: String,
}

impl Replay {
    /// A replay of these recordings. It fails if they hold no request, or if their text was forgotten.
    pub fn new(mut recordings: Vec<Recording>, options: ReplayOptions) -> Result<Self, Error> {
        let mut expected = Vec::new();
        for (index, recording) in recordings.iter_mut().enumerate() {
            let mut number = 0;
            for recorded in recording.exchanges.all().to_vec() {
                let label = match recorded.exchange.details.purpose {
                    Purpose::Rejected => continue,
                    Purpose::Side => format!(
                        "the side request at event {} of session {}",
                        recorded.seq,
                        recording.exchanges.session()
                    ),
                    _ => {
                        number += 1;
                        format!("request {number} of session {}", recording.exchanges.session())
                    }
                };
                recording.exchanges.reply(&recorded)?;
                // The client gave up on such a request before any reply came.
                if recorded.exchange.details.status != 0 {
                    expected.push(Expected { recording: index, recorded, label, request: None });
                }
            }
        }
        if expected.is_empty() {
            return Err(Error::BadInput(
                "there is no request to replay: only `governor run` and `governor proxy` record them".into(),
            ));
        }
        expected.sort_by_key(|expected| {
            (expected.recorded.exchange.details.purpose == Purpose::Side, expected.recording)
        });
        Ok(Self {
            recordings,
            expected,
            options,
            reader: governor_hosts::request_reader(),
            verdict: Verdict::default(),
        })
    }

    /// Starts to serve.
    pub fn serve(self, listener: Listener) -> io::Result<ReplayServer> {
        let replay = Arc::new(Mutex::new(self));
        Ok(ReplayServer { runtime: serve(listener, replay.clone())?, replay })
    }

    /// The recorded reply for a request, or why it gets none.
    fn answer(&mut self, api: &'static dyn Api, path: &str, body: &str) -> Result<Response, String> {
        if self.verdict.differed > 0 && !self.options.is_loose {
            return Err("the replay has ended, because an earlier request differed from the recording".into());
        }
        let request = self.reader.read(api, path, body).ok();
        let mut closest: Option<(usize, Mismatch)> = None;
        for index in self.candidates() {
            let Some(mismatch) =
                self.compare(index, request.as_ref(), body).map_err(|error| error.to_string())?
            else {
                self.verdict.matched += 1;
                return self.reply(index);
            };
            if closest.as_ref().is_none_or(|(_, best)| mismatch.equal_bytes > best.equal_bytes) {
                closest = Some((index, mismatch));
            }
        }
        self.verdict.differed += 1;
        let problem = match &closest {
            Some((index, mismatch)) => format!(
                "{} differs from the recording: {}",
                self.expected[*index].label, mismatch.description
            ),
            None => "the agent made a request after the last recorded one".to_owned(),
        };
        (self.options.report)(problem.clone());
        // The closest request has come, though changed, so it is no longer expected.
        let reply = closest.map(|(index, _)| self.reply(index));
        reply.filter(|_| self.options.is_loose).unwrap_or(Err(problem))
    }

    /// Each session's next request, and any side request. Sub-agents and side requests run beside the others, so they
    /// may come in any order.
    fn candidates(&self) -> Vec<usize> {
        let is_candidate = |&index: &usize| {
            let this = &self.expected[index];
            this.recorded.exchange.details.purpose == Purpose::Side
                || index == 0
                || self.expected[index - 1].recording != this.recording
        };
        (0..self.expected.len()).filter(is_candidate).collect()
    }

    fn compare(
        &mut self,
        index: usize,
        request: Option<&Request>,
        body: &str,
    ) -> Result<Option<Mismatch>, Error> {
        let expected = &mut self.expected[index];
        let recording = &mut self.recordings[expected.recording];
        if expected.request.is_none() {
            expected.request = Some(recording.request(&expected.recorded, Version::Original)?);
        }
        let ignore = &self.options.ignore;
        Ok(match (expected.request.iter().flatten().next(), request) {
            (Some(recorded), Some(request)) => {
                request.difference(recorded, &|text| masked(text, ignore)).map(|difference| Mismatch {
                    equal_bytes: if difference.section == Section::Settings {
                        u64::MAX
                    } else {
                        difference.bytes_before
                    },
                    description: difference.to_string(),
                })
            }
            _ => (masked(&recording.exchanges.body(expected.recorded.seq, Version::Original)?, ignore)
                != masked(body, ignore))
            .then(|| Mismatch {
                equal_bytes: 0,
                description: "its body is another, and one of the two is not understood".into(),
            }),
        })
    }

    fn reply(&mut self, index: usize) -> Result<Response, String> {
        let Expected { recording, recorded, .. } = self.expected.remove(index);
        let body =
            self.recordings[recording].exchanges.reply(&recorded).map_err(|error| error.to_string())?;
        let details = recorded.exchange.details;
        let mut response =
            whole(StatusCode::from_u16(details.status).map_err(|error| error.to_string())?, body.to_string());
        let headers = details
            .headers
            .iter()
            .filter_map(|(name, value)| Some((HeaderName::try_from(name).ok()?, value.parse().ok()?)));
        response.headers_mut().extend(headers);
        Ok(response)
    }
}

fn masked<'a>(text: &'a str, ignore: &[Regex]) -> Cow<'a, str> {
    ignore.iter().fold(text.into(), |text: Cow<'a, str>, pattern| {
        match pattern.replace_all(&text, "<ignored>") {
            Cow::Owned(changed) => changed.into(),
            Cow::Borrowed(_) => text,
        }
    })
}

impl Handler for Mutex<Replay> {
    async fn handle(&self, head: Parts, body: Incoming) -> Response {
        let Some((api, _)) = api_of(&head) else {
            return error(&head, StatusCode::NOT_FOUND, "a replay answers only calls of a model");
        };
        let body = match receive(body).await {
            Ok(Received::Whole(body)) => unpack(&head.headers, body).0,
            _ => Default::default(),
        };
        let answer = self.lock().answer(api, head.uri.path(), str::from_utf8(&body).unwrap_or_default());
        answer.unwrap_or_else(|problem| refusal(&head, StatusCode::BAD_REQUEST, &problem))
    }
}

/// A running replay.
pub struct ReplayServer {
    runtime: Runtime,
    replay: Arc<Mutex<Replay>>,
}

impl ReplayServer {
    /// Closes every connection, and says how the replay went.
    pub fn stop(self) -> Verdict {
        drop(self.runtime);
        let replay = self.replay.lock();
        Verdict {
            missing: replay.expected.iter().map(|expected| expected.label.clone()).collect(),
            ..replay.verdict.clone()
        }
    }
}
