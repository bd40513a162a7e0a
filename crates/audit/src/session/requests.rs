//! The requests that a session paid for, and what they would have been with no governor.

use std::collections::BTreeMap;

use governor_core::decision::Reason;
use governor_core::fact::Message;
use governor_core::input::{Role, Usage};
use governor_core::{Decimal, Fact, State, Tokens};

use super::audit::Audit;
use super::calibration::Calibration;
use super::cost::{Cost, RequestPrices};
use super::estimate::{Edited, EstimatedContext};
use super::step::{PaidRequest, Step};
use super::tracker::ContextTracker;
use governor_engine::{BilledRequest, RequestKind};

impl Audit<'_> {
    /// Fills in what each step paid. A reply's usage stands for its request. Where a session has no usage at
    /// all, sizes are taken from the text, and the cache is taken to work perfectly.
    pub(super) fn find_requests(&mut self) {
        let charged = self
            .billing
            .requests
            .iter()
            .chain(&*self.billing.filtered_out)
            .filter(|request| is_in_conversation(request));
        let charged: BTreeMap<_, _> = charged.map(|request| (request.seq, request)).collect();
        let has_replies = self.steps.iter().any(|step| reply(&step.fact).is_some());
        let (mut context, mut estimate) = (ContextTracker::new(self), EstimatedContext::default());
        let (mut model, mut cached) = ("", Tokens(0));
        let mut calibration = Calibration::default();
        let mut found = Vec::with_capacity(self.steps.len());
        for (index, step) in self.steps.iter().enumerate() {
            let stated = match &*step.fact {
                Fact::Request(request) => {
                    model = &request.model;
                    request.context_tokens
                }
                Fact::Meter(reading) => reading.context_tokens,
                _ => None,
            };
            let mut guess = |model: &str, output: Tokens| {
                let size = stated.unwrap_or_else(|| context.actual_text());
                let read = std::mem::replace(&mut cached, size).min(size);
                BilledRequest::new(model, step.at, Usage::new((size - read).0, output.0, read.0, 0))
            };
            let request = match (reply(&step.fact), &*step.fact) {
                (Some(reply), _) if self.estimated => (!reply.inherited).then(|| {
                    guess(reply.model.as_deref().unwrap_or(model), self.rates.tokens(bytes_of(reply)))
                }),
                (Some(reply), _) => {
                    charged.get(&Some(step.seq)).zip(reply.usage).map(|(&request, mut usage)| {
                        // The charged request has the output of all the reply's parts. The fact has the prompt,
                        // which a what-if may have restated.
                        let mut request = request.clone();
                        (usage.output, usage.tier) = (request.usage.output, request.usage.tier);
                        request.usage = usage;
                        request
                    })
                }
                (None, Fact::Request(_)) if !has_replies && self.estimated => Some(guess(model, Tokens(0))),
                _ => None,
            };
            let paid = request.map(|request| {
                let (actual, prices) = (request.usage, self.prices_of(context.state(), &request));
                let untouched = if self.only_recalls(index) {
                    estimate.skip(&actual);
                    None
                } else if context.is_live() {
                    let measured = context.measure(Some(actual.prompt()));
                    let removed =
                        calibration.removed(actual.prompt(), &measured, context.untouched_content());
                    Some(estimate.follow(&actual, measured.governed.governor, removed))
                } else {
                    Some(estimate.follow(&actual, Tokens(0), Tokens(0)))
                };
                PaidRequest { model: request.model, prices, actual, untouched }
            });
            let untouched_size = stated.map(|size| {
                let measured = context.is_live().then(|| context.measure(Some(size)));
                measured.map_or(size, |measured| size + measured.removed - measured.governed.governor)
            });
            found.push((paid, untouched_size));

            let edited = match (step.edit_reason().filter(|_| context.is_live()), &*step.fact) {
                (_, Fact::Compacted(_)) => Some(Edited::Both),
                (Some(Reason::CacheCold), _) => Some(Edited::KnownAfterPause),
                (Some(_), _) => Some(Edited::Known),
                _ => None,
            };
            if let Some(edited) = edited {
                estimate.note(edited);
                cached = Tokens(0);
            }
            calibration.follow(step);
            context.advance(step);
        }
        for (step, found) in self.steps.iter_mut().zip(found) {
            (step.paid, step.untouched_size) = found;
        }
    }

    pub(super) fn mark_filtered_steps(&mut self) {
        let replies = |requests: &[BilledRequest], is_counted| {
            let replies = requests
                .iter()
                .filter(|request| matches!(request.kind, RequestKind::Reply | RequestKind::Inherited));
            replies.filter_map(|request| Some((request.seq?, is_counted))).collect::<Vec<_>>()
        };
        if self.billing.filtered_out.is_empty() {
            return;
        }
        let replies = BTreeMap::from_iter(
            [replies(&self.billing.requests, true), replies(&self.billing.filtered_out, false)].concat(),
        );
        for step in &mut self.steps {
            let next = replies.range(step.seq..).next().or(replies.last_key_value());
            step.is_counted = next.is_some_and(|(_, is_counted)| *is_counted);
        }
    }

    /// What the request of `paid` would cost with another usage. A prompt of another size may have other prices.
    pub(super) fn cost_as(&self, step: &Step<'_>, paid: &PaidRequest, mut usage: Usage) -> Cost {
        let actual = &paid.actual;
        if usage.prompt() == actual.prompt() || actual.cost > Decimal::default() {
            return paid.prices.cost(&usage);
        }
        (usage.tier, usage.regional, usage.web_searches) =
            (actual.tier, actual.regional, actual.web_searches);
        self.prices_of(&self.end, &BilledRequest::new(&paid.model, step.at, usage)).cost(&usage)
    }

    /// The charged requests whose context the events do not show: side requests, and those that only the
    /// transcript has. The governor changes nothing about them.
    pub(super) fn other_requests(&self) -> impl Iterator<Item = (Usage, RequestPrices)> {
        let others = self.billing.requests.iter().filter(|request| !is_in_conversation(request));
        let billed = others.filter(|request| request.usage != Usage::default());
        billed.map(|request| (request.usage, self.prices_of(&self.end, request)))
    }

    fn prices_of(&self, state: &State, request: &BilledRequest) -> RequestPrices {
        RequestPrices::new(self.billing.prices, &state.setup().policy, request)
            .with_read_price(self.billing.read_price)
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

fn is_in_conversation(request: &BilledRequest) -> bool {
    let is_reply = matches!(request.kind, RequestKind::Reply | RequestKind::Inherited);
    is_reply && request.seq.is_some() && request.usage.prompt() > Tokens(0)
}

/// The model's reply, if the fact is one.
pub(super) fn reply(fact: &Fact) -> Option<&Message> {
    match fact {
        Fact::Message(message) if message.role == Role::Assistant => Some(message),
        _ => None,
    }
}

fn bytes_of(reply: &Message) -> u64 {
    reply.text.iter().chain(reply.calls.iter().map(|call| &call.input)).map(|text| text.bytes).sum()
}
