//! What each request of a session was billed.

use std::collections::BTreeMap;

use governor_core::fact::Message;
use governor_core::input::Usage;
use governor_core::{Decimal, Fact, Timestamp, Tokens};
use governor_engine::{BilledRequest, RequestKind};

use super::tracker::ContextTracker;
use crate::session::audit::Audit;
use crate::session::cost::{Cost, RequestPrices, Side};
use crate::session::step::Step;

/// A request as it was made.
#[derive(Clone)]
pub(in crate::session) struct PaidRequest {
    /// The event under which the session's bill lists it.
    pub billed_seq: u64,
    pub at: Timestamp,
    pub model: String,
    pub prices: RequestPrices,
    pub actual: Usage,
}

impl PaidRequest {
    /// What it would cost with another usage. A prompt of another size may have other prices.
    pub(super) fn cost_as(&self, audit: &Audit<'_>, usage: Usage) -> Cost {
        if usage.prompt() == self.actual.prompt() || self.actual.cost > Decimal::default() {
            return self.prices.cost(&usage);
        }
        let usage = usage.billed_like(&self.actual);
        audit.prices_of(&BilledRequest::new(&self.model, self.at, usage)).cost(&usage)
    }

    /// Its totals with another usage, and with the request for a summary that would have come before it.
    pub(super) fn side(&self, audit: &Audit<'_>, summary: Option<Usage>, usage: Usage) -> Side {
        let mut side = Side { compactions: u64::from(summary.is_some()), ..Side::default() };
        for usage in summary.into_iter().chain([usage]) {
            let size = usage.prompt();
            side += Side { cost: self.cost_as(audit, usage), sent: size, peak: size, compactions: 0 };
        }
        side
    }
}

/// A reply's usage stands for its request. Where a session has no usage at all, sizes are taken from the text, and
/// the cache is taken to work perfectly.
pub(super) struct Payments<'a> {
    audit: &'a Audit<'a>,
    billed: BTreeMap<u64, &'a BilledRequest>,
    has_replies: bool,
    /// The event and the model of the latest request that was announced.
    announced: Option<(u64, String)>,
    /// In a session without usage, what the cache is taken to hold.
    cached: Tokens,
}

impl<'a> Payments<'a> {
    pub(super) fn new(audit: &'a Audit<'a>) -> Self {
        let reported = audit.bill.all_requests().filter(|request| request.usage.prompt() > Tokens(0));
        Self {
            audit,
            billed: reported.filter_map(|request| Some((request.seq?, request))).collect(),
            has_replies: audit.steps.iter().any(|step| step.reply().is_some()),
            announced: None,
            cached: Tokens(0),
        }
    }

    /// The request of the conversation that a step accounts for.
    pub(super) fn at(&mut self, index: usize, context: &ContextTracker<'_>) -> Option<PaidRequest> {
        let step = &self.audit.steps[index];
        let request =
            if self.audit.is_estimated { self.estimated(step, context)? } else { self.reported(step)? };
        Some(self.priced(request))
    }

    /// The side request that a step accounts for, if it may hold the conversation. The proxy edits such a request, and
    /// the last one before a compaction asks for the summary.
    pub(super) fn summary_at(&self, index: usize) -> Option<PaidRequest> {
        let step = &self.audit.steps[index];
        let request = self.billed.get(&step.seq).filter(|request| request.kind == RequestKind::Side)?;
        let mut until_next =
            self.audit.steps[index + 1..].iter().take_while(|it| !self.billed.contains_key(&it.seq));
        let is_summary = step.side_exchange.is_some_and(|exchange| exchange.is_edited)
            || until_next.any(|later| matches!(*later.fact, Fact::Compacted(_)));
        is_summary.then(|| self.priced(BilledRequest::clone(request)))
    }

    pub(super) fn follow(&mut self, step: &Step<'_>, is_live: bool) {
        if let Fact::Request(request) = &*step.fact {
            self.announced = Some((step.seq, request.model.clone()));
        }
        if matches!(*step.fact, Fact::Compacted(_)) || (is_live && step.edit_reason().is_some()) {
            self.cached = Tokens(0);
        }
    }

    fn reported(&self, step: &Step<'_>) -> Option<BilledRequest> {
        let mut usage = step.reply()?.usage?;
        let billed = self.billed.get(&step.seq).filter(|request| request.is_reply())?;
        // The bill has the output of all the reply's parts. The fact has the prompt, which a what-if may have restated.
        usage.output = billed.usage.output;
        usage.tier = billed.usage.tier;
        Some(BilledRequest { seq: billed.seq, ..BilledRequest::new(&billed.model, billed.at, usage) })
    }

    fn estimated(&mut self, step: &Step<'_>, context: &ContextTracker<'_>) -> Option<BilledRequest> {
        let (seq, model, size, output) = match (step.reply(), &*step.fact) {
            (Some(reply), _) if !reply.inherited => {
                let (seq, model) = self.announced.clone().unwrap_or((step.seq, String::new()));
                (seq, reply.model.clone().unwrap_or(model), None, self.audit.rates.tokens(bytes_of(reply)))
            }
            (None, Fact::Request(request)) if !self.has_replies => {
                (step.seq, request.model.clone(), request.context_tokens, Tokens(0))
            }
            _ => return None,
        };
        let size = size.unwrap_or_else(|| context.actual_text());
        let read = std::mem::replace(&mut self.cached, size).min(size);
        let usage = Usage::new((size - read).0, output.0, read.0, 0);
        Some(BilledRequest { seq: Some(seq), ..BilledRequest::new(model, step.at, usage) })
    }

    fn priced(&self, request: BilledRequest) -> PaidRequest {
        let prices = self.audit.prices_of(&request);
        let BilledRequest { seq, at, model, usage, .. } = request;
        PaidRequest { billed_seq: seq.unwrap_or_default(), at, model, prices, actual: usage }
    }
}

fn bytes_of(reply: &Message) -> u64 {
    reply.text.iter().chain(reply.calls.iter().map(|call| &call.input)).map(|text| text.bytes).sum()
}
