//! The end of an exchange: journaling its reply.

use governor_apis::{Reply, Request};
use governor_core::input::{Message, Start};
use governor_core::{Input, SessionId};
use governor_engine::exchange::Purpose;
use governor_engine::{BilledRequest, PendingBill};

use super::Governor;
use super::exchange::{Record, ReplySource, Sent};
use super::retry::as_rejection;

impl Governor {
    /// A client acts on a reply's last event, and may be back before that reply's connection has ended.
    pub(crate) fn finish_those_continued_by(&mut self, next: &Request) {
        let is_continued = |(sent, reply): &(Sent, ReplySource)| {
            let last = sent
                .request
                .as_ref()
                .and_then(|request| request.items.iter().rfind(|item| item.is_conversation()));
            let follows = last.is_some_and(|last| next.items.iter().rev().any(|item| item.id == last.id));
            (follows || next.stored_history.is_some()) && {
                let captured = reply();
                let reply = Reply::read(sent.api, &captured.body);
                reply.is_complete
                    || (captured.status > 0 && reply.failure(captured.status, &captured.body).is_some())
            }
        };
        let numbers: Vec<_> = self
            .under_way
            .iter()
            .filter(|(_, exchange)| is_continued(exchange))
            .map(|(number, _)| *number)
            .collect();
        numbers.into_iter().for_each(|number| self.finish(number));
    }

    /// Journals an exchange, unless that has been done.
    pub(crate) fn finish(&mut self, number: u64) {
        let Some((sent, source)) = self.under_way.remove(&number) else { return };
        let (captured, at) = (source(), (self.shared.settings.now)());
        let reply = Reply::read(sent.api, &captured.body);
        let failure = reply.failure(captured.status, &captured.body);
        let is_complete =
            reply.is_complete || (captured.has_ended && (failure.is_some() || sent.purpose != Purpose::Turn));

        let is_awaited = self.session.awaited == Some(number);
        // A reply that failed, was cut, or that a later request has overtaken, is billed but is no part of the context.
        let message: Option<Message> = sent
            .request
            .as_ref()
            .filter(|_| is_awaited && failure.is_none() && is_complete)
            .and_then(|request| reply.message(request));
        let whole = reply.as_side_request(sent.request.as_ref().map_or("", |request| &request.model));
        let bills: Vec<_> = reply.extra_requests.iter().cloned().chain(whole).collect();
        for billed in &bills {
            self.shared.count_bill(BilledRequest::new(&billed.model, at, billed.usage));
        }
        if sent.purpose == Purpose::Turn {
            self.shared.unnamed.lock().note_end(&sent.session, message.as_ref());
        }
        let apart = if message.is_some() { &reply.extra_requests } else { &bills };
        let rejected = as_rejection(failure).filter(|_| is_awaited && !sent.rejection_is_journaled);
        let inputs = apart.iter().cloned().map(Input::from);
        let inputs: Vec<_> =
            inputs.chain(message.clone().map(Input::from)).chain(rejected.map(Input::from)).collect();

        let (id, host, dropped_reasoning) = (sent.session.clone(), sent.host, reply.dropped_reasoning);
        let record = Record::new(sent, captured, is_complete, dropped_reasoning, at, &mut self.reader);
        if !self.journal.write(|engine| record.write(engine, inputs.clone())) {
            for request in bills {
                self.journal.bill_later(PendingBill {
                    session: id.clone(),
                    host: host.to_owned(),
                    at,
                    request,
                });
            }
            return self.journal.record_later(Box::new(move |engine| {
                engine.start_if_new(&id, at, Start::new(host, []))?;
                record.write(engine, Vec::new())
            }));
        }
        if is_awaited {
            self.session.reply = message;
        }
        self.tell_of_trouble(&id, dropped_reasoning);
    }

    fn tell_of_trouble(&mut self, id: &SessionId, dropped_reasoning: u64) {
        if dropped_reasoning > 0 {
            self.shared.warn_once(format!(
                "the provider dropped the model's reasoning in session {id}, because the history before it had changed \
                 (prefix_mismatch). No more results are evicted there"
            ));
        }
        if self.journal.engine.current(id).is_ok_and(|state| state.governor().edit_was_rejected()) {
            self.shared.warn_once(format!(
                "the provider rejected an edit in session {id}, so no more are made there"
            ));
        }
    }
}
