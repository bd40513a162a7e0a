//! The bill with the governor beside the bill without it.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use governor_core::decision::{Reason, Rule};
use governor_core::input::{Mode, Usage};
use governor_core::{Decision, Fact, Tokens};
use serde::Serialize;

use super::cost::Tariff;
use super::requests::{Paid, reply};
use super::savings::Savings;
use super::sight::{Miss, Sight};
use super::twin::{Edited, Twin};
use super::view::View;
use super::{Audit, Cost, Mark, Point, Saving, Step};

/// The size of a reply that only asks for hidden text.
const RECALL_REPLY: Tokens = Tokens(60);

/// What a policy's decisions came to, in one session or in several.
///
/// One side is as the session ran. The other is an estimate, which assumes that the agent would otherwise have
/// acted the same, and says nothing of task success.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Outcome {
    /// With no governor.
    pub untouched: Side,
    /// With the decisions applied, and with the recalls that they lead to.
    pub governed: Side,
    /// The requests whose decisions were only proposals.
    pub proposed: u64,
    /// What each rule left out.
    pub rules: BTreeMap<Rule, Saving>,
    /// Steer notes.
    pub steers: u64,
    /// Results that were brought back: by the agent if it was governed, else by the estimate.
    pub recalls: u64,
    /// How often hidden text was needed.
    pub misses: Misses,
    /// Store records that stayed because nobody recorded whether their summary existed.
    pub unprobed: u64,
}

impl Outcome {
    /// The share of the untouched bill that the governor saves, in dollars if they are known. It is negative
    /// if the governor adds to the bill.
    pub fn saved(&self) -> f64 {
        let (untouched, governed) = (self.untouched.cost, self.governed.cost);
        match untouched.usd.map(f64::from).zip(governed.usd.map(f64::from)) {
            Some((untouched, governed)) if untouched > 0.0 => 1.0 - governed / untouched,
            _ if untouched.tokens == Tokens(0) => 0.0,
            _ => 1.0 - governed.tokens.0 as f64 / untouched.tokens.0 as f64,
        }
    }
}

impl AddAssign for Outcome {
    fn add_assign(&mut self, other: Self) {
        self.untouched += other.untouched;
        self.governed += other.governed;
        for (rule, saving) in other.rules {
            *self.rules.entry(rule).or_default() += saving;
        }
        self.proposed += other.proposed;
        self.steers += other.steers;
        self.recalls += other.recalls;
        self.misses.checked += other.misses.checked;
        self.misses.missed += other.misses.missed;
        self.misses.blind += other.misses.blind;
        self.misses.forgotten += other.misses.forgotten;
        self.unprobed += other.unprobed;
    }
}

/// One way in which the requests could have gone.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Side {
    /// The bill.
    pub cost: Cost,
    /// All prompts together.
    pub sent: Tokens,
    /// The largest prompt.
    pub peak: Tokens,
}

impl Side {
    fn pay(&mut self, tariff: &Tariff, usage: &Usage) {
        *self += Self { cost: tariff.cost(usage), sent: usage.prompt(), peak: usage.prompt() };
    }
}

impl AddAssign for Side {
    fn add_assign(&mut self, other: Self) {
        self.cost += other.cost;
        self.sent += other.sent;
        self.peak = self.peak.max(other.peak);
    }
}

/// Replies that used a name, or edited a line, which only hidden text held.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Misses {
    /// The replies that were looked at. Those of a governed agent are not: it saw what it saw.
    pub checked: u64,
    /// Those that needed hidden text.
    pub missed: u64,
    /// Those of them that needed text which the model would never have seen.
    pub blind: u64,
    /// The replies that could not be looked at, because text has been forgotten.
    pub forgotten: u64,
}

/// The fold behind an [`Outcome`].
struct Play<'a> {
    audit: &'a Audit<'a>,
    view: View<'a>,
    twin: Twin,
    savings: Savings,
    /// Absent once a text has proved to be missing, and where no reply can miss anything.
    sight: Option<Sight<'a>>,
    hides: bool,
    marks: Vec<Mark>,
    outcome: Outcome,
}

impl Audit<'_> {
    /// What the decisions came to.
    pub fn outcome(&self) -> Outcome {
        self.play(drop)
    }

    /// Shows each request to `visit` on the way.
    pub(super) fn play(&self, mut visit: impl FnMut(Point)) -> Outcome {
        let shortens = |decision: &Decision| matches!(decision, Decision::Replaced(_) | Decision::Evicted(_));
        let hides = self.steps.iter().any(|step| step.decisions.iter().any(shortens));
        let proposes =
            |step: &Step<'_>| matches!(&*step.fact, Fact::Start(setup) if setup.mode == Mode::Shadow);
        let mut play = Play {
            audit: self,
            view: View::new(self),
            twin: Twin::default(),
            savings: Savings::default(),
            sight: (hides && self.steps.iter().any(proposes)).then(|| Sight::new(self)),
            hides,
            marks: Vec::new(),
            outcome: Outcome { recalls: self.recalls.len() as u64, ..Outcome::default() },
        };
        for (index, step) in self.steps.iter().enumerate() {
            if let Some(paid) = &step.paid {
                visit(play.request(index, paid));
            }
            play.advance(step);
        }
        Outcome { rules: play.savings.finish(&self.rates), ..play.outcome }
    }
}

impl Play<'_> {
    fn request(&mut self, index: usize, paid: &Paid) -> Point {
        let step = &self.audit.steps[index];
        self.savings.count_request();
        let governed = if self.view.is_live() { paid.actual } else { self.simulate(index, paid) };
        self.outcome.governed.pay(&paid.tariff, &governed);
        let untouched = paid.untouched.unwrap_or_default();
        self.outcome.untouched.pay(&paid.tariff, &untouched);

        let mut parts = self.view.governed();
        if !self.view.is_live() {
            parts.governor += self.recalled();
        }
        let (removed, added) = self.view.removed_and_added();
        let untouched = paid.untouched.map_or(governed.prompt() + removed - added, |usage| usage.prompt());
        Point {
            seq: step.seq,
            at: step.at,
            untouched: self.view.untouched().fitted(untouched),
            governed: parts.fitted(governed.prompt()),
            marks: std::mem::take(&mut self.marks),
        }
    }

    /// The request that gets the recorded reply. A miss pays for one more before it, to recall what it needs.
    fn simulate(&mut self, index: usize, paid: &Paid) -> Usage {
        self.outcome.proposed += 1;
        let (removed, added) = self.view.removed_and_added();
        let mut usage = self.twin.follow(&paid.actual, removed, added + self.recalled());
        let Some(miss) = self.check(index) else { return usage };
        self.outcome.misses.missed += 1;
        self.outcome.misses.blind += u64::from(miss.blind);
        self.outcome.recalls += miss.results;
        self.marks.push(Mark::Recall);
        let output = std::mem::replace(&mut usage.output, RECALL_REPLY);
        self.outcome.governed.pay(&paid.tariff, &usage);
        self.twin.append(self.audit.rates.tokens(miss.bytes), output)
    }

    fn check(&mut self, index: usize) -> Option<Miss> {
        reply(&self.audit.steps[index].fact)?;
        let checked =
            if self.hides { self.sight.as_mut().and_then(|sight| sight.check(index)) } else { Some(None) };
        let misses = &mut self.outcome.misses;
        *(if checked.is_some() { &mut misses.checked } else { &mut misses.forgotten }) += 1;
        checked.flatten()
    }

    fn recalled(&self) -> Tokens {
        self.audit.rates.tokens(self.sight.as_ref().map_or(0, Sight::recalled_bytes))
    }

    fn advance(&mut self, step: &Step<'_>) {
        let changes = self.view.advance(step);
        changes.iter().for_each(|change| self.savings.follow(change));
        self.sight.take_if(|sight| sight.follow(step, &changes).is_none());
        match &*step.fact {
            Fact::Compacted(_) => {
                self.twin.note(Edited::Both);
                self.marks.push(Mark::Compaction);
            }
            Fact::ToolResult(result) if self.audit.recalls.contains(&result.call) => {
                self.marks.push(Mark::Recall)
            }
            _ => {}
        }
        for decision in &step.decisions {
            match decision {
                Decision::Evicted(_) => {
                    self.twin.note(Edited::Twin);
                    self.marks.push(Mark::Eviction);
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
