//! The end of an exchange: journaling its reply, or taking back an edit that the provider rejected.

use governor_apis::{Reply, Request};
use governor_core::Input;
use governor_core::input::{Message, Start};
use governor_engine::exchange::Purpose;

use super::exchange::{Record, ReplySource, Sent};
use super::settings::Billed;
use super::{Governor, Prepared};

/// How providers say that a prompt does not fit. Without its newest edit, it would fit even less.
const TOO_LONG: [&str; 5] = [
    "prompt is too long",
    "context_length_exceeded",
    "maximum context length",
    "context window",
    "input token count",
];

impl Governor {
    /// A client acts on a reply's last event, and may be back before that reply's connection has ended.
    pub(super) fn finish_those_continued_by(&mut self, next: &Request) {
        let is_continued = |(sent, reply): &(Sent, ReplySource)| {
            let last = sent
                .request
                .as_ref()
                .and_then(|request| request.items.iter().rfind(|item| item.is_conversation()));
            let follows =
                last.is_some_and(|last| next.items.iter().rev().skip(1).any(|item| item.id == last.id));
            (follows || next.stored_history.is_some()) && Reply::read(sent.api, &reply().body).is_complete()
        };
        let numbers: Vec<_> = self
            .under_way
            .iter()
            .filter(|(_, exchange)| is_continued(exchange))
            .map(|(number, _)| *number)
            .collect();
        numbers.into_iter().for_each(|number| self.finish(number));
    }

    /// After the provider has rejected a request, takes back its new edits and allows no more in that session.
    pub(crate) fn withdraw_edit(&mut self, number: u64, reply: ReplySource) -> Option<Prepared> {
        let (sent, rejection) = self.under_way.get_mut(&number)?;
        let complaint = rejection().body;
        let session = self.sessions.iter_mut().find(|session| session.id == sent.session)?;
        let failed =
            session.new_edits().filter(|_| !TOO_LONG.iter().any(|words| complaint.contains(words)))?;
        session.edits = session.accepted.clone();
        let again = Sent { edits: session.edits.clone(), ..sent.clone() };
        sent.purpose = Purpose::Rejected;
        self.exchanges += 1;
        session.awaited = session.awaited.and(Some(self.exchanges));
        self.finish_with(number, vec![failed.into()]);
        self.journal.warn_once(format!(
            "the provider rejected an edit in session {}, so no more are made there",
            again.session
        ));
        Some(self.send(again, false, reply))
    }

    /// Journals an exchange, unless that has been done.
    pub(crate) fn finish(&mut self, number: u64) {
        self.finish_with(number, Vec::new());
    }

    fn finish_with(&mut self, number: u64, mut inputs: Vec<Input>) {
        let Some((sent, source)) = self.under_way.remove(&number) else { return };
        let (captured, at) = (source(), (self.settings.now)());
        let (reply, is_success) =
            (Reply::read(sent.api, &captured.body), (200..300).contains(&captured.status));
        let is_complete =
            reply.is_complete() || (captured.has_ended && (!is_success || sent.purpose != Purpose::Turn));

        let mut session = self
            .sessions
            .iter_mut()
            .find(|session| session.id == sent.session && session.awaited == Some(number));
        if let Some(session) = session.as_mut().filter(|_| is_success) {
            session.accepted = sent.edits.clone();
        }
        // A reply that was cut, or that a later request has overtaken, is billed but is no part of the context.
        let message: Option<Message> = sent
            .request
            .as_ref()
            .filter(|_| session.is_some() && is_success && is_complete)
            .and_then(|request| reply.message(request));
        let whole = reply.as_side_request(sent.request.as_ref().map_or("", |request| &request.model));
        for billed in whole.iter().chain(reply.extra_requests()).filter(|_| self.settings.folder.is_some()) {
            self.totals.billed.push(Billed { model: billed.model.clone(), at, usage: billed.usage });
        }
        inputs.extend(reply.extra_requests().iter().cloned().map(Input::from));
        let without_message: Vec<_> = inputs.iter().cloned().chain(whole.map(Input::from)).collect();
        let inputs = message.clone().map_or_else(
            || without_message.clone(),
            |message| inputs.into_iter().chain([message.into()]).collect(),
        );

        let (id, host) = (sent.session.clone(), sent.host);
        let record = Record::new(sent, captured, is_complete, at, &mut self.reader);
        if !self.journal.write(|engine| record.write(engine, inputs)) {
            self.journal.write_later(Box::new(move |engine| {
                if engine.session(&id)?.is_none() {
                    engine.handle(&id, at, Start::new(host, []))?;
                }
                record.write(engine, without_message.clone())
            }));
        } else if let Some(session) = session {
            self.unnamed.note_reply(&session.id, message.as_ref().and_then(|message| message.item.as_ref()));
            session.reply = message;
        }
    }
}
