//! Sends batches of spans over HTTP, and retries as the OTLP specification says.

use std::hash::{BuildHasher, RandomState};
use std::io::{Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use chrono::{DateTime, Utc};
use flate2::write::GzEncoder;
use governor_http::{Network, describe};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use prost::Message;
use reqwest::blocking::{Client, ClientBuilder, Response};
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Certificate, Identity, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::settings::Settings;
use crate::Error;
use crate::error::InFile;

const ATTEMPTS: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A batch is given up when the collector asks for a wait that would end later than this.
const PATIENCE: Duration = Duration::from_secs(120);
const MAX_RESPONSE_BYTES: u64 = 64 << 10;
const MESSAGE_CHARS: usize = 300;

pub(super) struct Collector {
    client: Client,
    pub settings: Settings,
}

/// Why one attempt failed.
enum Failure {
    /// It may pass. The collector can say how long to wait.
    Temporary(String, Option<Duration>),
    Final(String),
}

impl Collector {
    pub(super) fn new(settings: Settings) -> Result<Self, Error> {
        let builder = governor_http::builder(&settings.url, &Network::from_environment())
            .map_err(|error| Error::Setting(error.to_string()))?;
        let mut builder = ClientBuilder::from(builder).timeout(settings.timeout);
        builder = builder.user_agent(concat!("governor/", env!("CARGO_PKG_VERSION")));
        let read = |path: &Path| fs::read(path).in_file(path);
        if let Some(path) = &settings.certificate {
            builder = builder.tls_certs_merge(Certificate::from_pem_bundle(&read(path)?).in_file(path)?);
        }
        if let Some([certificate, key]) = &settings.identity {
            let both = [read(certificate)?, read(key)?].join(&b'\n');
            builder = builder.identity(Identity::from_pem(&both).map_err(describe).in_file(key)?);
        }
        Ok(Self { client: builder.build().map_err(|error| Error::Setting(describe(error)))?, settings })
    }

    /// Sends one batch. A collector that takes it may still have rejected some of its spans.
    pub(super) fn send(
        &self,
        request: &ExportTraceServiceRequest,
    ) -> Result<ExportTracePartialSuccess, Error> {
        let body = self.encode(request);
        let began = Instant::now();
        let collector = format!("the collector at {}", self.settings.destination());
        let mut attempts = 0;
        loop {
            attempts += 1;
            match self.attempt(body.clone()) {
                Ok(response) => return Ok(response.partial_success.unwrap_or_default()),
                Err(Failure::Final(problem)) => return Err(Error::Refused(format!("{collector} {problem}"))),
                Err(Failure::Temporary(problem, asked)) => {
                    let wait = asked.unwrap_or_else(|| backoff(attempts));
                    if attempts == ATTEMPTS || began.elapsed().saturating_add(wait) > PATIENCE {
                        return Err(Error::Unavailable(format!("{collector} {problem}")));
                    }
                    thread::sleep(wait);
                }
            }
        }
    }

    fn encode(&self, request: &ExportTraceServiceRequest) -> Vec<u8> {
        let body = if self.settings.is_json {
            serde_json::to_vec(request).expect("the messages have only string keys")
        } else {
            request.encode_to_vec()
        };
        if !self.settings.is_gzip {
            return body;
        }
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&body).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
    }

    fn attempt(&self, body: Vec<u8>) -> Result<ExportTraceServiceResponse, Failure> {
        let Settings { url, headers, is_json, is_gzip, .. } = &self.settings;
        let content_type = if *is_json { "application/json" } else { "application/x-protobuf" };
        let mut request =
            self.client.post(url.clone()).headers(headers.clone()).header(CONTENT_TYPE, content_type);
        if *is_gzip {
            request = request.header(CONTENT_ENCODING, "gzip");
        }
        let response = request.body(body).send().map_err(|error| {
            let hint = if url.port() == Some(4317) {
                "; that is the port for gRPC, and HTTP is on 4318"
            } else {
                ""
            };
            Failure::Temporary(format!("cannot be reached ({}){hint}", describe(error)), None)
        })?;
        let status = response.status();
        let wait = retry_after(&response);
        let answer = Answer::of(response)?;
        if status.is_success() {
            // Some web applications answer every path with their start page.
            return answer
                .decode()
                .ok_or_else(|| Failure::Final("gave an answer that is not OTLP".to_owned()));
        }
        let message = answer.decode().map(|ErrorResponse { message }| message).filter(|it| !it.is_empty());
        let message = message.unwrap_or_else(|| String::from_utf8_lossy(&answer.body).into_owned());
        let message = governor_audit::labels::excerpt(&message, MESSAGE_CHARS);
        let problem = format!("answered {status}{}{message}", if message.is_empty() { "" } else { ": " });
        Err(match status {
            StatusCode::TOO_MANY_REQUESTS
            | StatusCode::BAD_GATEWAY
            | StatusCode::SERVICE_UNAVAILABLE
            | StatusCode::GATEWAY_TIMEOUT => Failure::Temporary(problem, wait),
            _ => Failure::Final(problem),
        })
    }
}

/// The body of an error: `google.rpc.Status`.
#[derive(Clone, PartialEq, Message, serde::Deserialize)]
#[serde(default)]
struct ErrorResponse {
    #[prost(string, tag = "2")]
    message: String,
}

struct Answer {
    content_type: String,
    body: Vec<u8>,
}

impl Answer {
    fn of(response: Response) -> Result<Self, Failure> {
        let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let mut answer = Self { content_type: content_type.unwrap_or_default().to_owned(), body: Vec::new() };
        match response.take(MAX_RESPONSE_BYTES).read_to_end(&mut answer.body) {
            Ok(_) => Ok(answer),
            Err(error) => Err(Failure::Temporary(format!("broke off its answer ({error})"), None)),
        }
    }

    fn decode<T: Message + DeserializeOwned + Default>(&self) -> Option<T> {
        match &self.content_type {
            _ if self.body.is_empty() => Some(T::default()),
            content_type if content_type.contains("protobuf") => T::decode(&self.body[..]).ok(),
            _ => {
                let mut json: Value = serde_json::from_slice(&self.body).ok()?;
                // In OTLP's JSON a 64-bit integer is a string, which the generated types do not read here.
                if let Some(count) = json.pointer_mut("/partialSuccess/rejectedSpans") {
                    *count = count.to_string().trim_matches('"').parse().ok()?;
                }
                serde_json::from_value(json).ok()
            }
        }
    }
}

/// The header holds a number of seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until = || (DateTime::parse_from_rfc2822(value).ok()?.to_utc() - Utc::now()).to_std().ok();
    value.parse().ok().map(Duration::from_secs).or_else(until)
}

/// The wait doubles with each attempt. It varies by chance, so that many machines do not retry at the same moment.
fn backoff(attempts: u32) -> Duration {
    let percent = 75 + RandomState::new().hash_one(attempts) % 50;
    FIRST_WAIT * 2_u32.pow(attempts - 1) * percent as u32 / 100
}
