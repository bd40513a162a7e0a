//! An exchange that is under way, and its record.

use std::sync::Arc;

use bytes::Bytes;
use governor_apis::{Api, Reader, Request, Section};
use governor_core::{Input, SessionId, Timestamp};
use governor_engine::exchange::{ExchangeDetails, NewExchange, PrefixChange, Purpose};
use governor_engine::sync::Edits;
use governor_engine::{Engine, Error};

use super::borrowing::Borrowing;
use crate::http::capture::Captured;
use crate::http::credentials::recordable_headers;

/// Gives a reply as far as it has come.
pub(crate) type ReplySource = Box<dyn Fn() -> Captured + Send>;

/// A request that has gone to its upstream.
#[derive(Clone)]
pub(super) struct Sent {
    pub session: SessionId,
    pub host: &'static str,
    pub api: &'static dyn Api,
    pub path: String,
    pub purpose: Purpose,
    /// The host's body, unpacked; empty if it is no text.
    pub original: Bytes,
    /// That body, if it was understood.
    pub request: Option<Arc<Request>>,
    /// The session's turn before it.
    pub previous: Option<Arc<Request>>,
    pub edits: Arc<Edits>,
    pub edited: Option<Bytes>,
    /// The proxy sent it in place of one that the provider rejected.
    pub is_retry: bool,
    pub rejection_is_journaled: bool,
    /// It is the host's compaction request, for which another model can be borrowed.
    pub borrowing: Option<Borrowing>,
}

impl Sent {
    /// The host's body with these edits, if any of them applies to it.
    pub(super) fn body_with(&self, edits: &Edits) -> Option<Bytes> {
        self.request.as_ref()?.rewrite(text(&self.original), edits).map(Bytes::from)
    }
}

/// An exchange that has ended, ready to be journaled.
pub(super) struct Record {
    sent: Sent,
    /// The lengths of the pieces of the edited body.
    edited_pieces: Vec<usize>,
    details: ExchangeDetails,
    reply: String,
    at: Timestamp,
}

impl Record {
    pub(super) fn new(
        sent: Sent,
        reply: Captured,
        is_complete: bool,
        dropped_reasoning: u64,
        at: Timestamp,
        reader: &mut Reader,
    ) -> Self {
        let pair = sent
            .request
            .as_ref()
            .filter(|request| request.stored_history.is_none())
            .zip(sent.previous.as_ref());
        let difference = pair.and_then(|(now, before)| now.break_in_prefix(before));
        let details = ExchangeDetails {
            api: sent.api.facts().name.to_owned(),
            purpose: sent.purpose,
            status: reply.status,
            headers: recordable_headers(&reply.headers),
            cut: !is_complete,
            dropped_reasoning,
            first_byte_ms: reply.first_byte.as_millis() as u64,
            total_ms: reply.total.as_millis() as u64,
            change: difference.map(|difference| match difference.section {
                Section::Model => PrefixChange::Model,
                Section::Tools => PrefixChange::Tools,
                Section::System => PrefixChange::System,
                Section::Messages | Section::Settings => PrefixChange::Messages,
            }),
        };
        let edited = sent.edited.iter().flat_map(|body| reader.pieces(sent.api, &sent.path, text(body)));
        let edited_pieces = edited.map(str::len).collect();
        Self { sent, edited_pieces, details, reply: reply.body, at }
    }

    /// Journals it after these inputs.
    pub(super) fn write(&self, engine: &mut Engine, inputs: Vec<Input>) -> Result<(), Error> {
        let Sent { path, original, request, edited, .. } = &self.sent;
        let exchange = NewExchange {
            details: self.details.clone(),
            path,
            original: request
                .as_ref()
                .map_or_else(|| vec![text(original)], |request| request.pieces(text(original))),
            sent: edited.as_ref().map(|body| cut(text(body), &self.edited_pieces)),
            reply: &self.reply,
        };
        engine.record_exchange(&self.sent.session, self.at, exchange, inputs)
    }
}

fn cut<'a>(mut rest: &'a str, lengths: &[usize]) -> Vec<&'a str> {
    let next = |&length| {
        let piece;
        (piece, rest) = rest.split_at(length);
        piece
    };
    lengths.iter().map(next).collect()
}

/// A body as text; empty if it is none.
pub(super) fn text(body: &Bytes) -> &str {
    simdutf8::basic::from_utf8(body).unwrap_or_default()
}
