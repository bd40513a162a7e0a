//! Sends each turn of each session to a collector as a trace.
//!
//! The journal records what the collector has accepted, after it has. A run that is killed between the two sends
//! that one batch again, with the same ids.

mod collector;
mod session;
mod settings;
mod spans;
mod timeline;

use std::collections::{BTreeMap, HashMap};
use std::mem;

use governor_core::text::Digest;
use governor_core::{SessionId, Timestamp};
use governor_engine::Records;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message;

use crate::snapshot::Snapshot;
use crate::{Error, Options};
use collector::Collector;
use session::{Pass, Progress};
pub use settings::Settings;
use spans::Attributes;

const MAX_BATCH_SPANS: usize = 512;
/// Many gateways refuse a body above one megabyte, and JSON is larger than this measure.
const MAX_BATCH_BYTES: usize = 400 << 10;

/// What one pass sent.
#[derive(Debug, Default, serde::Serialize)]
pub struct Sent {
    /// The spans that the collector accepted.
    pub spans: u64,
    /// Those that it rejected, and that were skipped at the user's wish.
    pub rejected: u64,
}

/// Sends what is new in a journal, as often as it is asked to.
pub struct Exporter<'a> {
    engine: &'a Records,
    options: &'a Options,
    collector: Collector,
    /// The key of this collector's progress in the journal.
    destination: Digest,
    /// It will be asked again, so a turn that is under way can wait for its end.
    pub follows: bool,
    /// Go on when the collector takes a batch but rejects some of its spans.
    pub skips_rejected: bool,
}

#[derive(Default)]
struct Batch {
    spans: Vec<Span>,
    bytes: usize,
    progress: BTreeMap<SessionId, Progress>,
}

impl<'a> Exporter<'a> {
    /// `engine` must have the journal open for writing.
    pub fn new(engine: &'a Records, mut settings: Settings, options: &'a Options) -> Result<Self, Error> {
        options.check_labels(Vec::new())?;
        settings
            .resource
            .extend(options.labels.iter().map(|label| (label.name.clone(), label.value.clone())));
        let destination = Digest::of(settings.destination());
        let collector = Collector::new(settings)?;
        Ok(Self { engine, options, collector, destination, follows: false, skips_rejected: false })
    }

    /// Sends the spans that this collector does not have yet.
    pub fn send_new(&self, now: Timestamp) -> Result<Sent, Error> {
        let stored = self.engine.journal().export_progress(&self.destination.0)?.into_iter();
        let progress: HashMap<_, Progress> =
            stored.filter_map(|(session, json)| Some((session, serde_json::from_str(&json).ok()?))).collect();
        let progress_of = |session: &SessionId| progress.get(session.as_str()).copied().unwrap_or_default();
        let mut batch = Batch::default();
        let mut sent = Sent::default();
        if self.engine.sessions()?.iter().all(|info| progress_of(&info.id).is_complete(info)) {
            return Ok(sent);
        }
        let snapshot = Snapshot::take(self.engine)?;
        let pass = Pass { now, follows: self.follows };
        for session in snapshot.sessions().filter(|it| !progress_of(&it.info.id).is_complete(it.info)) {
            let id = &session.info.id;
            let add = |span: Span, progress| {
                batch.bytes += span.encoded_len();
                batch.spans.push(span);
                batch.progress.insert(id.clone(), progress);
                if batch.spans.len() < MAX_BATCH_SPANS && batch.bytes < MAX_BATCH_BYTES {
                    Ok(())
                } else {
                    self.send(mem::take(&mut batch), &mut sent)
                }
            };
            let after = session::new_spans(self.engine, session, (self.options, pass), progress_of(id), add)?;
            if after != progress_of(id) {
                batch.progress.insert(id.clone(), after);
            }
        }
        self.send(batch, &mut sent)?;
        Ok(sent)
    }

    fn send(&self, Batch { spans, progress, .. }: Batch, sent: &mut Sent) -> Result<(), Error> {
        let count = spans.len() as u64;
        if count > 0 {
            let answer = self.collector.send(&self.request(spans))?;
            let rejected = u64::try_from(answer.rejected_spans).unwrap_or(0).min(count);
            if rejected > 0 && !self.skips_rejected {
                return Err(Error::Refused(format!(
                    "the collector at {} rejected {rejected} of {count} spans ({}); --skip-rejected goes on without them",
                    self.collector.settings.destination(),
                    answer.error_message,
                )));
            }
            sent.spans = sent.spans + count - rejected;
            sent.rejected += rejected;
        }
        let as_json = |progress| serde_json::to_string(progress).expect("progress has only string keys");
        let rows: Vec<_> =
            progress.iter().map(|(session, progress)| (session.to_string(), as_json(progress))).collect();
        if !rows.is_empty() {
            self.engine.journal().save_export_progress(&self.destination.0, &rows)?;
        }
        Ok(())
    }

    fn request(&self, spans: Vec<Span>) -> ExportTraceServiceRequest {
        let mut attributes = Attributes::default();
        for (key, value) in self.collector.settings.resource.iter() {
            attributes.text(key, Some(value));
        }
        let resource = Some(Resource { attributes: attributes.0, ..Resource::default() });
        let name = "governor".to_owned();
        let version = env!("CARGO_PKG_VERSION").to_owned();
        let scope = Some(InstrumentationScope { name, version, ..InstrumentationScope::default() });
        let scope_spans = vec![ScopeSpans { scope, spans, ..ScopeSpans::default() }];
        let of_resource = ResourceSpans { resource, scope_spans, ..ResourceSpans::default() };
        ExportTraceServiceRequest { resource_spans: vec![of_resource] }
    }
}
