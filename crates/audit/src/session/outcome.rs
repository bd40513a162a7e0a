//! The bill with the governor beside the bill without it.

use std::collections::BTreeMap;

use derive_more::AddAssign;
use governor_core::decision::{Reason, Rule};
use governor_core::input::{Mode, Usage};
use governor_core::{Decision, Fact, Tokens};
use serde::Serialize;

use super::audit::Audit;
use super::cost::Cost;
use super::estimate::{Edited, EstimatedContext};
use super::host_caching::HostCaching;
use super::host_compaction::CompactingHost;
use super::point::{Mark, Point};
use super::requests::reply;
use super::savings::{Saving, Savings};
use super::step::{PaidRequest, Step};
use super::tracker::{ContextTracker, Measurement};
use super::visible_facts::{Miss, VisibleFacts};
use crate::labels::Currency;

/// The size of a reply that only asks for hidden text.
const RECALL_REPLY: Tokens = Tokens(60);

/// What a policy's decisions came to, in one session or in several.
///
/// One side is as the session ran. The other is an estimate, which assumes that the agent would otherwise have
/// acted the same, and says nothing of task success.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    /// With no governor.
    pub untouched: Side,
    /// With the decisions applied, and with the recalls that they lead to.
    pub governed: Side,
    /// The governed bill if the rule `cache` had not acted. That rule is a bet, so its part is shown apart.
    pub without_cache_rule: Cost,
    /// The requests whose decisions were only proposals.
    pub proposed: u64,
    /// What each rule left out.
    pub rules: BTreeMap<Rule, Saving>,
    /// How many notes asked the model to write a checkpoint.
    pub steers: u64,
    /// Results that were brought back: by the agent if it was governed, else by the estimate.
    pub recalls: u64,
    /// How often hidden text was needed.
    pub misses: Misses,
    /// Store records that stayed because nobody recorded whether their summary existed.
    pub unprobed: u64,
    /// How often old turns were condensed.
    #[serde(skip)]
    pub condensings: u64,
}

impl Outcome {
    /// The share of the untouched bill that the governor saves, in dollars if any are known. It is negative
    /// if the governor adds to the bill.
    pub fn saved(&self) -> f64 {
        self.share_saved(self.untouched.cost)
    }

    /// The part of that share which the rule `cache` saves.
    pub fn saved_by_cache_rule(&self) -> f64 {
        self.share_saved(self.without_cache_rule)
    }

    fn share_saved(&self, otherwise: Cost) -> f64 {
        let currency = Currency::of(self.untouched.cost);
        let [whole, otherwise, governed] =
            [self.untouched.cost, otherwise, self.governed.cost].map(|cost| currency.value(cost));
        if whole > 0.0 { (otherwise - governed) / whole } else { 0.0 }
    }
}

impl std::ops::AddAssign for Outcome {
    fn add_assign(&mut self, other: Self) {
        self.untouched += other.untouched;
        self.governed += other.governed;
        for (rule, saving) in other.rules {
            *self.rules.entry(rule).or_default() += saving;
        }
        self.without_cache_rule += other.without_cache_rule;
        self.proposed += other.proposed;
        self.steers += other.steers;
        self.recalls += other.recalls;
        self.misses += other.misses;
        self.unprobed += other.unprobed;
        self.condensings += other.condensings;
    }
}

/// The totals of the requests, either with the governor or without it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Side {
    /// The bill.
    pub cost: Cost,
    /// All prompts together.
    pub sent: Tokens,
    /// The largest prompt.
    pub peak: Tokens,
    /// How often the host is taken to compact, beside the times that it really did.
    pub compactions: u64,
}

impl std::ops::AddAssign for Side {
    fn add_assign(&mut self, other: Self) {
        self.cost += other.cost;
        self.sent += other.sent;
        self.peak = self.peak.max(other.peak);
        self.compactions += other.compactions;
    }
}

/// Replies that used a name, or edited a line, which only hidden text held.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, AddAssign)]
pub struct Misses {
    /// The replies that were looked at. Those of a live session are not, because its recalls are recorded.
    pub checked: u64,
    /// Those that needed hidden text.
    pub missed: u64,
    /// Those of them that needed text which the model would never have seen.
    pub blind: u64,
    /// The replies that could not be looked at, because text has been forgotten.
    pub forgotten: u64,
}

/// Works out an [`Outcome`], step by step.
struct OutcomeFold<'a> {
    audit: &'a Audit<'a>,
    context: ContextTracker<'a>,
    estimate: EstimatedContext,
    untouched_host: CompactingHost,
    governed_host: CompactingHost,
    caching: HostCaching,
    savings: Savings,
    /// What the model can see. It is `None` if a stored text is missing, or if no reply can need hidden text.
    visible: Option<VisibleFacts<'a>>,
    hides: bool,
    marks: Vec<Mark>,
    outcome: Outcome,
}

impl Audit<'_> {
    /// What the decisions came to.
    pub fn outcome(&self) -> Outcome {
        self.fold_outcome(drop)
    }

    /// Shows each request to `visit` on the way.
    pub(super) fn fold_outcome(&self, mut visit: impl FnMut(Point)) -> Outcome {
        let shortens = |decision: &Decision| {
            matches!(decision, Decision::Replaced(_) | Decision::Evicted(_) | Decision::Condensed(_))
        };
        let hides = self.steps.iter().any(|step| step.decisions.iter().any(shortens));
        let proposes =
            |step: &Step<'_>| matches!(&*step.fact, Fact::Start(setup) if setup.mode == Mode::Shadow);
        let mut fold = OutcomeFold {
            audit: self,
            context: ContextTracker::new(self),
            estimate: EstimatedContext::default(),
            untouched_host: CompactingHost::new(self.compaction_limit),
            governed_host: CompactingHost::new(self.compaction_limit),
            caching: HostCaching::default(),
            savings: Savings::default(),
            visible: (hides && self.steps.iter().any(proposes)).then(|| VisibleFacts::new(self)),
            hides,
            marks: Vec::new(),
            outcome: Outcome::default(),
        };
        for (index, step) in self.steps.iter().enumerate() {
            // A step outside the report moves the contexts on, but its figures are dropped.
            let counted = (!step.is_counted).then(|| std::mem::take(&mut fold.outcome));
            let point = step.paid.as_ref().map(|paid| fold.request(index, paid));
            fold.advance(step);
            match counted {
                Some(counted) => fold.outcome = counted,
                None => point.into_iter().for_each(&mut visit),
            }
        }
        for (usage, prices) in self.other_requests() {
            let side = Side { cost: prices.cost(&usage), sent: usage.prompt(), ..Side::default() };
            fold.outcome.untouched += side;
            fold.outcome.governed += side;
            fold.outcome.without_cache_rule += side.cost;
        }
        Outcome { rules: fold.savings.finish(self), ..fold.outcome }
    }
}

impl OutcomeFold<'_> {
    fn request(&mut self, index: usize, paid: &PaidRequest) -> Point {
        let step = &self.audit.steps[index];
        let measured = self.context.measure(Some(paid.actual.prompt()));
        let governed =
            if self.context.is_live() { paid.actual } else { self.simulate(index, paid, &measured) };
        let governed = self.pay_governed(step, paid, governed);
        let (removed, added) = (measured.removed, measured.governed.governor);
        let mut untouched = governed + removed - added;
        if let Some(usage) = paid.untouched {
            let ((summary, request), without_rule) =
                (self.untouched_host.request(usage), |usage| self.caching.without_rule(usage));
            let side = pay(self.audit, step, paid, (summary.map(without_rule), without_rule(request)));
            self.outcome.untouched += side.0;
            untouched = side.1;
        }
        if step.is_counted {
            // The host's own compactions would have removed part of what the rules did.
            let summarised = paid.untouched.map_or(Tokens(0), |usage| usage.prompt() - untouched);
            let share = if summarised == Tokens(0) {
                1.0
            } else {
                (removed - summarised).0 as f64 / removed.0.max(1) as f64
            };
            self.savings.count_request(&measured, share, &self.audit.rates);
        }

        let mut parts = measured.governed;
        if !self.context.is_live() {
            parts.governor += self.recalled();
        }
        Point {
            seq: step.seq,
            at: step.at,
            untouched: measured.untouched.fitted(untouched),
            governed: parts.fitted(governed),
            marks: std::mem::take(&mut self.marks),
        }
    }

    /// Returns the size of the prompt.
    fn pay_governed(&mut self, step: &Step<'_>, paid: &PaidRequest, usage: Usage) -> Tokens {
        let (side, size) = pay(self.audit, step, paid, self.governed_host.request(usage));
        let without_rule = self.caching.without_rule(usage);
        self.outcome.without_cache_rule +=
            if without_rule == usage { side.cost } else { paid.prices.cost(&without_rule) };
        self.outcome.governed += side;
        size
    }

    /// Estimates the governed usage of one request. If its reply needs hidden text, a recall request is billed too.
    fn simulate(&mut self, index: usize, paid: &PaidRequest, measured: &Measurement) -> Usage {
        self.outcome.proposed += 1;
        let added = measured.governed.governor + self.recalled();
        let mut usage = self.estimate.follow(&paid.actual, measured.removed, added);
        let Some(miss) = self.check(index) else { return usage };
        self.outcome.misses.missed += 1;
        self.outcome.misses.blind += u64::from(miss.blind);
        self.outcome.recalls += miss.results;
        self.marks.push(Mark::Recall);
        let output = std::mem::replace(&mut usage.output, RECALL_REPLY);
        self.pay_governed(&self.audit.steps[index], paid, usage);
        self.estimate.append(self.audit.rates.tokens(miss.bytes), output)
    }

    fn check(&mut self, index: usize) -> Option<Miss> {
        reply(&self.audit.steps[index].fact)?;
        let checked = if self.hides {
            self.visible.as_mut().and_then(|visible| visible.check(index))
        } else {
            Some(None)
        };
        let misses = &mut self.outcome.misses;
        *(if checked.is_some() { &mut misses.checked } else { &mut misses.forgotten }) += 1;
        checked.flatten()
    }

    fn recalled(&self) -> Tokens {
        self.audit.rates.tokens(self.visible.as_ref().map_or(0, VisibleFacts::recalled_bytes))
    }

    fn advance(&mut self, step: &Step<'_>) {
        let changes = self.context.advance(step);
        if self.context.is_live() {
            self.caching.follow(step);
        }
        changes.iter().for_each(|change| self.savings.follow(change));
        self.visible.take_if(|visible| visible.follow(step, &changes).is_none());
        match &*step.fact {
            Fact::Compacted(_) => {
                self.estimate.note(Edited::Both);
                self.marks.push(Mark::Compaction);
            }
            Fact::ToolResult(result) if self.audit.recalls.contains(&result.call) => {
                self.outcome.recalls += 1;
                self.marks.push(Mark::Recall);
            }
            _ => {}
        }
        for decision in &step.decisions {
            match decision {
                Decision::Evicted(_) => {
                    self.estimate.note(Edited::Estimated);
                    self.marks.push(Mark::Eviction);
                }
                Decision::Condensed(_) => {
                    self.estimate.note(Edited::Estimated);
                    self.outcome.condensings += 1;
                    self.marks.push(Mark::Condensing);
                }
                Decision::Steered { .. } => {
                    self.outcome.steers += 1;
                    self.marks.push(Mark::Steer);
                }
                Decision::Kept { reason: Reason::NotProbed, .. } => self.outcome.unprobed += 1,
                _ => {}
            }
        }
    }
}

/// The totals of a request and of the compaction before it, if there is one, and the size of the request's prompt.
fn pay(
    audit: &Audit<'_>,
    step: &Step<'_>,
    paid: &PaidRequest,
    (summary, usage): (Option<Usage>, Usage),
) -> (Side, Tokens) {
    let mut side = Side { compactions: u64::from(summary.is_some()), ..Side::default() };
    for usage in summary.into_iter().chain([usage]) {
        let size = usage.prompt();
        side += Side { cost: audit.cost_as(step, paid, usage), sent: size, peak: size, compactions: 0 };
    }
    (side, usage.prompt())
}
