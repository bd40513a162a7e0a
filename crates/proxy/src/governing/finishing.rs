//! The end of an attempt: journaling its reply.

use governor_apis::{Reply, Request};
use governor_core::Tokens;
use governor_core::decision::Reason;
use governor_core::input::{SideRequest, Usage};
use governor_engine::exchange::Purpose;
use governor_engine::{BilledRequest, PendingBill};
use governor_hosts::LimitReading;

use super::attempt::{Attempt, FinishedAttempt};
use super::retry::as_rejection;
use super::{AttemptId, Governor};
use crate::http::credentials::recordable_headers;
use crate::settings::Settings;

impl Governor {
    /// A client acts on a reply's last event, and may be back before that reply's connection has ended.
    pub(super) fn finish_those_before(&mut self, next: &Request) {
        let continued =
            self.under_way.iter().filter(|(_, attempt)| is_followed_by(attempt, next) && has_ended(attempt));
        for id in continued.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.finish(id);
        }
    }

    /// Journals an attempt, unless that has been done.
    pub(super) fn finish(&mut self, id: AttemptId) {
        let Some(attempt) = self.under_way.remove(&id) else { return };
        let captured = attempt.capture.read();
        let at = (self.shared.settings.now)();
        let mut reply = Reply::read(attempt.api, &captured.body);
        if let Some(seller) = attempt.seller {
            reply = reply.sold_by(seller);
        }
        // In Azure's replies on the Responses API, the body names only the deployment.
        if let Some(Ok(model)) = captured.headers.get("x-ms-served-model").map(|model| model.to_str()) {
            reply = reply.served_by(model);
        }
        if governor_apis::is_regional(&attempt.path) {
            reply = reply.in_one_region();
        }
        let failure = reply.failure(captured.status, &captured.body);
        if let Some(request) = attempt.request.as_ref()
            && attempt.has_alias
            && reply.is_complete
            && attempt.borrowing.is_none()
        {
            self.journal.engine.catalogue().learn_alias(&request.model, reply.model(&request.model));
        }
        let is_turn = attempt.purpose == Purpose::Turn;
        let is_complete = reply.is_complete || (captured.has_ended && (failure.is_some() || !is_turn));
        let is_answer = is_turn && failure.is_none() && is_complete;
        let message = match &attempt.request {
            Some(request) if is_answer => reply.message(request),
            _ => None,
        };
        let rejected = if attempt.rejection_is_journaled { None } else { as_rejection(&attempt, failure) };
        let journaled = attempt.journaled;

        // A reply that failed, was cut, or that a later request has overtaken, is billed but is no part of the context.
        let whole = reply.as_side_request(attempt.request.as_ref().map_or("", |request| &request.model));
        let whole = whole.map(|bill| SideRequest { late: is_turn && journaled.is_some(), ..bill });
        let bills: Vec<_> = reply.extra_requests.iter().cloned().chain(whole).collect();
        for billed in &bills {
            self.shared.count_bill(BilledRequest::new(&billed.model, at, billed.usage));
        }
        let unreported =
            if failure.is_none() { self.unreported_usage(&attempt, &reply, &bills) } else { None };
        if let Some(bill) = bills.last()
            && is_turn
        {
            self.cached_tokens = bill.usage.cache_read + bill.usage.cache_write;
        }
        self.limits =
            LimitReading::of_headers(at, &recordable_headers(&captured.headers)).or(self.limits.take());
        if is_turn {
            self.shared.sessions.note_end(&self.id, message.as_ref());
        }

        let finished = FinishedAttempt::new(
            attempt,
            captured,
            is_complete,
            reply.dropped_reasoning,
            at,
            &mut self.reader,
        );
        let joined_at = self.journal.transact(&self.id, |transaction| {
            let is_awaited = journaled
                .is_some_and(|journaled| transaction.state().governor().is_unchanged_since(journaled.at));
            let message = if is_awaited { message.as_ref() } else { None };
            for bill in if message.is_some() { &reply.extra_requests } else { &bills } {
                transaction.handle(bill.clone())?;
            }
            if let Some(message) = message {
                transaction.handle(message.clone())?;
            }
            if let Some(rejected) = rejected
                && is_awaited
            {
                transaction.handle(rejected)?;
            }
            if let Some(estimate) = &unreported {
                transaction.charge(at, &estimate.model, &estimate.usage)?;
            }
            finished.write(transaction)?;
            Ok(message.map(|_| transaction.state().governor().latest_fact()))
        });
        let Some(joined_at) = joined_at else { return self.postpone(finished, bills, unreported) };
        if let Some((last, joined_at)) = self.last_turn.as_mut().zip(joined_at) {
            last.reply = message;
            last.journaled_at = joined_at;
        }
        if is_turn {
            self.record_workspace();
        }
        self.tell_of_trouble(reply.dropped_reasoning);
    }

    /// An estimate of what the provider bills beyond the `bills` in a reply. It also bills one that breaks off, that the
    /// client does not wait for, or that does not say what it cost.
    fn unreported_usage(
        &self,
        attempt: &Attempt,
        reply: &Reply,
        bills: &[SideRequest],
    ) -> Option<SideRequest> {
        if !attempt.is_billed {
            return None;
        }
        let request = attempt.request.as_ref()?;
        let tokens = |bytes: usize| Tokens(bytes as u64 / Tokens::USUAL_BYTES);
        let usage = match bills.last() {
            Some(_) if reply.is_complete => return None,
            Some(bill) => Usage::new(0, (tokens(reply.bytes()) - bill.usage.output).0, 0, 0),
            None => {
                let prompt = tokens(attempt.bytes());
                let cached =
                    if attempt.previous.is_some() { prompt.min(self.cached_tokens) } else { Tokens(0) };
                Usage::new((prompt - cached).0, tokens(reply.bytes()).0, cached.0, 0)
            }
        };
        Some(SideRequest::new(&request.model, Usage { seller: attempt.seller, ..usage }))
    }

    fn record_workspace(&mut self) {
        let Settings { folder: Some(folder), home: Some(home), .. } = &self.shared.settings else { return };
        if !std::mem::replace(&mut self.has_workspace, true) {
            let git = self.shared.git.status();
            self.journal
                .transact(&self.id, |transaction| transaction.record_workspace(folder, home, git.clone()));
        }
    }

    fn postpone(
        &mut self,
        finished: FinishedAttempt,
        bills: Vec<SideRequest>,
        unreported: Option<SideRequest>,
    ) {
        let FinishedAttempt { attempt, at, .. } = &finished;
        for (index, request) in bills.iter().chain(&unreported).enumerate() {
            let bill = PendingBill {
                session: self.id.clone(),
                host: attempt.caller.host.to_owned(),
                at: *at,
                request: bills.get(index).cloned(),
                charge: self.charge_of(attempt, *at, &request.model, &request.usage),
            };
            self.journal.bill_later(bill);
        }
        self.journal.record_later(&self.id, finished);
    }

    fn tell_of_trouble(&mut self, dropped_reasoning: u64) {
        let id = &self.id;
        if dropped_reasoning > 0 {
            self.shared.warn_once(format!(
                "the provider dropped the model's reasoning in session {id}, because the history before it had changed \
                 (prefix_mismatch). No more results are evicted there"
            ));
        }
        let Ok(state) = self.journal.engine.current(id).map(|state| state.governor()) else { return };
        match state.caching_stopped() {
            Some(Reason::NotRead) => self.shared.explain_lack_of_marks("what they cached was never read"),
            Some(_) => self.shared.explain_lack_of_marks("the provider rejected them"),
            None => {}
        }
        if state.edit_was_rejected() {
            self.shared.warn_once(format!(
                "the provider rejected an edit in session {id}, so no more are made there"
            ));
        }
        if state.is_too_long_to_restore() {
            self.shared.warn_once(format!(
                "session {id} is off, but its own history does not fit the window. It stays condensed until the host \
                 compacts it"
            ));
        }
    }
}

fn is_followed_by(attempt: &Attempt, next: &Request) -> bool {
    let last = attempt
        .request
        .as_ref()
        .and_then(|request| request.items.iter().rfind(|item| item.is_conversation()));
    next.stored_history.is_some()
        || last.is_some_and(|last| next.items.iter().rev().any(|item| item.id == last.id))
}

fn has_ended(attempt: &Attempt) -> bool {
    let captured = attempt.capture.read();
    let reply = Reply::read(attempt.api, &captured.body);
    reply.is_complete || (captured.status > 0 && reply.failure(captured.status, &captured.body).is_some())
}
