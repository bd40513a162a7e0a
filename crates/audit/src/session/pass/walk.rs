//! Going through a session's steps, with each request as it was made and as it would have been without the governor.

use governor_core::input::Usage;
use governor_core::{Fact, Tokens};

use super::payments::{PaidRequest, Payments};
use super::tracker::{Change, ContextTracker, Measurement};
use super::twin::{Twin, UntouchedRequest};
use crate::session::audit::Audit;
use crate::session::cost::Side;
use crate::session::step::Step;

pub(in crate::session) struct Walk<'a> {
    audit: &'a Audit<'a>,
    pub context: ContextTracker<'a>,
    payments: Payments<'a>,
    twin: Twin,
}

/// One request of the conversation.
pub(in crate::session) struct MadeRequest {
    pub paid: PaidRequest,
    pub measured: Measurement,
    /// `None` if it only asked for hidden text, and so would not have been made.
    pub untouched: Option<UntouchedRequest>,
}

impl MadeRequest {
    /// Whether it would have been another request without the governor.
    pub(in crate::session) fn was_changed(&self) -> bool {
        self.untouched.as_ref().is_none_or(|it| it.uncompacted.prompt() != self.paid.actual.prompt())
    }
}

impl<'a> Walk<'a> {
    pub(in crate::session) fn new(audit: &'a Audit<'a>) -> Self {
        Self {
            audit,
            context: ContextTracker::new(audit),
            payments: Payments::new(audit),
            twin: Twin::new(audit),
        }
    }

    /// The request that the next step accounts for. It was made before that step takes effect.
    pub(in crate::session) fn request_at(&mut self, index: usize) -> Option<MadeRequest> {
        let paid = self.payments.at(index, &self.context)?;
        let measured = self.context.measure(Some(paid.actual.prompt()));
        let is_needed = !self.audit.only_recalls(index);
        let untouched = self.twin.request(&paid, &self.context, &measured, is_needed);
        Some(MadeRequest { paid, measured, untouched })
    }

    /// If the next step is a live host's request for a summary, that request without the governor.
    pub(super) fn untouched_summary_at(&self, index: usize) -> Option<Side> {
        if !self.context.is_live() {
            return None;
        }
        let paid = self.payments.summary_at(index)?;
        Some(paid.side(
            self.audit,
            None,
            self.twin.summary(&paid.actual, self.audit.steps[index].side_exchange)?,
        ))
    }

    /// The size that the latest request would have had without the governor.
    pub(super) fn untouched_size(&self) -> Tokens {
        self.twin.size()
    }

    /// The size that the host would have stated in the next step without the governor, if it states one.
    pub(in crate::session) fn untouched_stated_size(&self, step: &Step<'_>) -> Option<Tokens> {
        let (Fact::Request(request) | Fact::Meter(request)) = &*step.fact else { return None };
        let size = request.context_tokens?;
        if !self.context.is_live() {
            return Some(size);
        }
        let measured = self.context.measure(Some(size));
        Some(size + measured.removed - measured.governed.governor)
    }

    /// The latest request's usage with only the caching that its host asked for.
    pub(super) fn without_cache_rule(&self, usage: Usage) -> Usage {
        self.twin.caching.without_rule(usage)
    }

    pub(in crate::session) fn advance(&mut self, step: &Step<'_>) -> Vec<Change> {
        let changes = self.context.advance(step);
        self.payments.follow(step, self.context.is_live());
        self.twin.follow(step, &changes, &self.context);
        changes
    }
}
