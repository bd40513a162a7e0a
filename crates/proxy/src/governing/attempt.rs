//! One sending of a request, and its record.

use std::sync::Arc;

use bytes::Bytes;
use governor_apis::{Api, Reader, Request, Section};
use governor_core::Timestamp;
use governor_core::input::Seller;
use governor_engine::exchange::{ExchangeDetails, NewExchange, PrefixChange, Purpose};
use governor_engine::sync::Overlay;
use governor_engine::{Error, Transaction};
use governor_hosts::Caller;

use super::turn::Journaled;
use crate::exchange::Sending;
use crate::http::capture::{Capture, Captured};
use crate::http::credentials::recordable_headers;
use crate::intake::{ReadRequest, edited, text};

/// Smaller requests without edits are not retried, because condensing cannot help them.
const SMALL_REQUEST_BYTES: usize = 16_000;
/// A request is sent again at most this often: once smaller, and once with fewer edits.
const MAX_RETRIES: usize = 2;

/// A request that has gone to its upstream.
#[derive(Clone)]
pub(super) struct Attempt {
    pub caller: Caller,
    pub api: &'static dyn Api,
    pub seller: Option<Seller>,
    pub path: String,
    pub purpose: Purpose,
    /// It costs money, unlike a count of tokens.
    pub is_billed: bool,
    /// The name of its model may be one that a company has made up.
    pub has_alias: bool,
    /// The host's body, unpacked; empty if it is no text.
    pub original: Bytes,
    /// That body, if it was understood.
    pub request: Option<Arc<Request>>,
    /// The session's turn before it.
    pub previous: Option<Arc<Request>>,
    /// `None` if the journal does not have the request.
    pub journaled: Option<Journaled>,
    pub overlay: Arc<Overlay>,
    pub edited: Option<Bytes>,
    /// The edited bodies of the same request that the provider has rejected.
    pub rejected_forms: Vec<Option<Bytes>>,
    pub rejection_is_journaled: bool,
    /// It is the host's compaction request, for which another model can be borrowed.
    pub borrowing: Option<Borrowing>,
    /// Its reply, as far as that has come.
    pub capture: Capture,
}

/// How a compaction request has fared so far.
#[derive(Clone)]
pub(super) struct Borrowing {
    pub upstream: String,
    pub failures: Vec<governor_planner::Failure>,
}

impl Attempt {
    pub(super) fn new(read: ReadRequest, purpose: Purpose, capture: Capture) -> Self {
        Self {
            is_billed: read.incoming.is_billed(),
            caller: read.caller,
            seller: read.incoming.seller,
            api: read.incoming.api,
            path: read.incoming.path,
            purpose,
            original: read.body,
            request: read.request.ok(),
            previous: None,
            journaled: None,
            overlay: Arc::default(),
            edited: None,
            rejected_forms: Vec::new(),
            rejection_is_journaled: false,
            has_alias: false,
            borrowing: None,
            capture,
        }
    }

    pub(super) fn with_overlay(self, overlay: Arc<Overlay>) -> Self {
        Self { edited: edited(self.request.as_deref(), &self.original, &overlay), overlay, ..self }
    }

    /// The size of the body that is sent.
    pub(super) fn bytes(&self) -> usize {
        self.edited.as_ref().unwrap_or(&self.original).len()
    }

    pub(super) fn sending(&self) -> Sending {
        let is_retry = !self.rejected_forms.is_empty();
        let has_other_form = is_retry || self.edited.is_some() || self.original.len() > SMALL_REQUEST_BYTES;
        let may_edit_again =
            self.purpose == Purpose::Turn && has_other_form && self.rejected_forms.len() < MAX_RETRIES;
        Sending {
            refusal: None,
            edited: self.edited.clone(),
            path: Some(self.path.clone()),
            may_retry: may_edit_again || self.borrowing.is_some(),
            is_fallback: self.borrowing.as_ref().is_some_and(|borrowing| !borrowing.failures.is_empty()),
            lacks_reasoning: self.overlay.leaves_out_reasoning(),
            reported_size: if !self.caller.is_side_request { self.overlay.reported_size } else { None },
        }
    }
}

/// An attempt that has ended, ready to be journaled.
pub(super) struct FinishedAttempt {
    pub attempt: Attempt,
    /// The lengths of the pieces of the edited body.
    edited_pieces: Vec<usize>,
    details: ExchangeDetails,
    reply: String,
    pub at: Timestamp,
}

impl FinishedAttempt {
    pub(super) fn new(
        attempt: Attempt,
        reply: Captured,
        is_complete: bool,
        dropped_reasoning: u64,
        at: Timestamp,
        reader: &mut Reader,
    ) -> Self {
        let pair = attempt
            .request
            .as_ref()
            .filter(|request| request.stored_history.is_none())
            .zip(attempt.previous.as_ref());
        let difference = pair.and_then(|(now, before)| now.break_in_prefix(before));
        let details = ExchangeDetails {
            api: attempt.api.facts().name.to_owned(),
            purpose: attempt.purpose,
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
        let edited =
            attempt.edited.iter().flat_map(|body| reader.pieces(attempt.api, &attempt.path, text(body)));
        let edited_pieces = edited.map(str::len).collect();
        Self { attempt, edited_pieces, details, reply: reply.body, at }
    }

    pub(super) fn write(&self, transaction: &mut Transaction<'_>) -> Result<(), Error> {
        let Attempt { path, original, request, edited, .. } = &self.attempt;
        let exchange = NewExchange {
            details: self.details.clone(),
            path,
            original: request
                .as_ref()
                .map_or_else(|| vec![text(original)], |request| request.pieces(text(original))),
            sent: edited.as_ref().map(|body| cut(text(body), &self.edited_pieces)),
            reply: &self.reply,
        };
        transaction.record_exchange(exchange)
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
