//! The requests that a session paid for, and what they would have been with no governor.

use std::ops::Add;

use governor_core::decision::Reason;
use governor_core::fact::Message;
use governor_core::input::{Role, Usage};
use governor_core::{Fact, Tokens};

use super::cost::Tariff;
use super::twin::{Edited, Twin};
use super::view::View;
use super::{Audit, Step};

/// One request.
pub(super) struct Paid {
    pub model: String,
    pub tariff: Tariff,
    /// As it was made.
    pub actual: Usage,
    /// As it would have been made with no governor; not at all, if it only asked for hidden text.
    pub untouched: Option<Usage>,
}

impl Audit<'_> {
    /// Fills in what each step paid. A reply's usage stands for its request. Where a session has no usage at
    /// all, sizes are taken from the text, and the cache is taken to work perfectly.
    pub(super) fn find_requests(&mut self) {
        let has_replies = self.steps.iter().any(|step| reply(&step.fact).is_some());
        let (mut view, mut twin) = (View::new(self), Twin::default());
        let (mut model, mut cached) = ("", Tokens(0));
        let mut found = Vec::with_capacity(self.steps.len());
        for (index, step) in self.steps.iter().enumerate() {
            let (removed, added) = if view.is_live() { view.removed_and_added() } else { Default::default() };
            let stated = match &*step.fact {
                Fact::Request(request) => {
                    model = &request.model;
                    request.context_tokens
                }
                Fact::Meter(reading) => reading.context_tokens,
                _ => None,
            };
            let mut guess = |output: Tokens| {
                let size = stated.unwrap_or_else(|| view.actual().total());
                let read = std::mem::replace(&mut cached, size).min(size);
                Some(Usage::new((size - read).0, output.0, read.0, 0))
            };
            let actual = match (reply(&step.fact), &*step.fact) {
                (Some(reply), _) if self.estimated => guess(self.rates.tokens(bytes_of(reply))),
                (Some(reply), _) => (reply.usage.filter(|usage| usage.prompt() > Tokens(0))).map(|_| {
                    self.reply_parts(index).filter_map(|part| part.usage).fold(Usage::default(), Add::add)
                }),
                (None, Fact::Request(_)) if !has_replies => guess(Tokens(0)),
                _ => None,
            };
            let paid = actual.map(|actual| {
                let reply = reply(&step.fact);
                let model = reply.and_then(|reply| reply.model.as_deref()).unwrap_or(model).to_owned();
                let untouched = if self.only_recalls(index) {
                    twin.skip(&actual);
                    None
                } else {
                    Some(twin.follow(&actual, added, removed))
                };
                Paid { tariff: Tariff::new(view.state(), &model, &actual), model, actual, untouched }
            });
            found.push((paid, stated.map(|size| size + removed - added)));

            let evicted = step.eviction().filter(|_| view.is_live()).map(|eviction| eviction.reason);
            let edited = match (evicted, &*step.fact) {
                (Some(Reason::CacheCold), _) | (_, Fact::Compacted(_)) => Some(Edited::Both),
                (Some(_), _) => Some(Edited::Known),
                _ => None,
            };
            if let Some(edited) = edited {
                twin.note(edited);
                cached = Tokens(0);
            }
            view.advance(step);
        }
        for (step, found) in self.steps.iter_mut().zip(found) {
            (step.paid, step.untouched_size) = found;
        }
    }

    /// The reply at step `index`, and the further messages of a reply that its own results interrupted.
    pub(super) fn reply_parts(&self, index: usize) -> impl Iterator<Item = &Message> {
        let goes_on = |step: &&Step<'_>| match reply(&step.fact) {
            Some(part) => !self.estimated && part.usage.is_none_or(|usage| usage.prompt() == Tokens(0)),
            None => !matches!(*step.fact, Fact::Request(_)),
        };
        let first = reply(&self.steps[index].fact);
        let rest = first.into_iter().flat_map(move |_| self.steps[index + 1..].iter().take_while(goes_on));
        first.into_iter().chain(rest.filter_map(|step| reply(&step.fact)))
    }

    fn only_recalls(&self, index: usize) -> bool {
        let mut calls = self.reply_parts(index).flat_map(|part| &part.calls).peekable();
        calls.peek().is_some() && calls.all(|call| self.recalls.contains(&call.call))
    }
}

/// The reply that the model wrote in this session, if the fact is one.
pub(super) fn reply(fact: &Fact) -> Option<&Message> {
    match fact {
        Fact::Message(message) if message.role == Role::Assistant && !message.inherited => Some(message),
        _ => None,
    }
}

fn bytes_of(reply: &Message) -> u64 {
    reply.text.iter().chain(reply.calls.iter().map(|call| &call.input)).map(|text| text.bytes).sum()
}
