//! What a session that was not governed would have cost with the decisions that the rules proposed.

use governor_core::input::{Mode, Usage};
use governor_core::{Decision, Fact, Tokens};

use super::estimate::{CacheEstimate, Sizes};
use super::host_compaction::CompactingHost;
use super::payments::PaidRequest;
use super::tracker::{Change, Measurement};
use super::visible_facts::VisibleFacts;
use crate::session::audit::Audit;
use crate::session::composition::Composition;
use crate::session::cost::Side;
use crate::session::rows::Need;
use crate::session::step::Step;

/// The size of a reply that only asks for hidden text.
const RECALL_REPLY: Tokens = Tokens(60);

pub(super) struct Proposal<'a> {
    audit: &'a Audit<'a>,
    estimate: CacheEstimate,
    host: CompactingHost,
    /// The sizes of the last prompt. It is `None` at first and after a compaction, when both caches start anew.
    last: Option<Sizes>,
    /// The rules have changed old text since then, which is taken to leave only the prefix in the cache.
    is_edited: bool,
    /// Some decision hides text.
    hides: bool,
    /// What the model can see. It is `None` if a stored text is missing, or if no reply can need hidden text.
    visible: Option<VisibleFacts<'a>>,
}

/// A request under the proposed decisions.
pub(super) struct ProposedRequest {
    /// With the recall and the compaction that it would have needed.
    pub side: Side,
    pub parts: Composition,
    pub need: Need,
}

impl<'a> Proposal<'a> {
    pub(super) fn new(audit: &'a Audit<'a>) -> Self {
        let shortens = |it: &Decision| {
            matches!(it, Decision::Replaced(_) | Decision::Evicted(_) | Decision::Condensed(_))
        };
        let hides = audit.steps.iter().any(|step| step.decisions.iter().any(shortens));
        let proposes =
            |step: &Step<'_>| matches!(&*step.fact, Fact::Start(setup) if setup.mode == Mode::Shadow);
        Self {
            audit,
            estimate: CacheEstimate::default(),
            host: CompactingHost::new(audit.compaction_limit),
            last: None,
            is_edited: false,
            hides,
            visible: (hides && audit.steps.iter().any(proposes)).then(|| VisibleFacts::new(audit)),
        }
    }

    pub(super) fn request(
        &mut self,
        index: usize,
        paid: &PaidRequest,
        measured: &Measurement,
    ) -> ProposedRequest {
        let known = &paid.actual;
        self.estimate.observe(known);
        let prefix = self.estimate.prefix().min(known.prompt());
        let size =
            (known.prompt() - measured.removed).max(prefix) + measured.governed.governor + self.recalled();
        let cached = match self.last {
            None => known.cache_read,
            Some(_) if self.is_edited => known.cache_read.min(prefix),
            Some(last) => self.estimate.cached_alike(known, last),
        };
        let mut usage = self.estimate.usage(size, cached, known);
        let mut side = Side::default();
        let recalled_before = self.recalled();
        let need = self.check(index);
        if let Need::Missed { .. } = need {
            side += self.pay(paid, Usage { output: RECALL_REPLY, ..usage }).0;
            let with_recalled = size + self.recalled() - recalled_before;
            usage = self.estimate.usage(with_recalled, size, &Usage::new(0, usage.output.0, 0, 0));
        }
        self.last = Some(Sizes { known: known.prompt(), other: usage.prompt() });
        self.is_edited = false;
        let (own_side, size) = self.pay(paid, usage);
        side += own_side;
        let mut parts = measured.governed;
        parts.governor += self.recalled();
        ProposedRequest { side, parts: parts.fitted(size), need }
    }

    pub(super) fn follow(&mut self, step: &Step<'_>, changes: &[Change]) {
        self.visible.take_if(|visible| visible.follow(step, changes).is_none());
        self.is_edited |= step.edit_reason().is_some();
        if let Fact::Compacted(_) = *step.fact {
            self.last = None;
        }
    }

    /// Also returns the size of the prompt.
    fn pay(&mut self, paid: &PaidRequest, usage: Usage) -> (Side, Tokens) {
        let (summary, usage) = self.host.request(usage, paid.actual.prompt());
        (paid.side(self.audit, summary, usage), usage.prompt())
    }

    fn check(&mut self, index: usize) -> Need {
        if self.audit.steps[index].reply().is_none() {
            return Need::Unchecked;
        }
        if !self.hides {
            return Need::Met;
        }
        self.visible.as_mut().and_then(|visible| visible.check(index)).unwrap_or(Need::Forgotten)
    }

    fn recalled(&self) -> Tokens {
        self.audit.rates.tokens(self.visible.as_ref().map_or(0, VisibleFacts::recalled_bytes))
    }
}
