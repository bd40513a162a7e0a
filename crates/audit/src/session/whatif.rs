//! The same inputs, decided anew.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeSet;

use governor_core::edit::{CacheChoice, Change};
use governor_core::fact::{Inheritance, InheritedEdits};
use governor_core::input::{Ability, EffectsFailed, Layout, Mode};
use governor_core::state::ItemNo;
use governor_core::text::{Digest, TextCache, TextRef, Texts};
use governor_core::{Decimal, Effect, Fact, ItemId, PolicyTable, RULES_VERSION, State, decide};
use governor_engine::{Bundle, BundleBuilder, Error};
use serde::Serialize;

use super::audit::Audit;
use super::pass::walk::{MadeRequest, Walk};
use super::step::Step;
use super::timeline::Entry;

/// What to change about a session. Whatever is left unset stays as it was recorded.
#[derive(Debug, Clone, Default)]
pub struct Scenario {
    /// The table to look the policy up in. If only `phase` is set, it is the built-in one.
    pub policies: Option<PolicyTable>,
    /// The key to look it up by.
    pub phase: Option<String>,
    /// What the host is able to do.
    pub can: Option<BTreeSet<Ability>>,
    /// The price of a cache read on every model, as a multiple of plain input. The rules decide by it too.
    pub read_price: Option<Decimal>,
    /// The budget of each session, in place of the policy's.
    pub max_usd: Option<Decimal>,
}

/// The first event at which scenarios do different things to the context.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Difference {
    /// The event.
    pub seq: u64,
    /// What each scenario decided there.
    pub decisions: Vec<Vec<Entry>>,
}

impl<'a> Audit<'a> {
    /// The audit of this session's inputs under `scenario`, decided by today's rules in shadow mode. What a
    /// live governor did to the session is taken back first. It fails if text has been forgotten.
    pub fn under(&self, scenario: &Scenario) -> Result<Self, Error> {
        let mut cache = TextCache::default();
        let missing = Cell::new(false);
        // Without a text the rules leave the result as it is, and that must not be reported as their decision.
        let archive = |hash: &Digest| self.archive.text(hash).ok_or_else(|| missing.set(true)).ok();
        let texts = &mut cache.over(&archive);
        let mut state = State::default();
        let mut steps = Vec::with_capacity(self.steps.len());
        let mut walk = Walk::new(self);
        let mut is_restated = false;
        for (index, step) in self.steps.iter().enumerate() {
            let request = walk.request_at(index);
            is_restated |= request.as_ref().is_some_and(MadeRequest::was_changed);
            let mut fact = self.restate(step, request, &walk, scenario, texts);
            walk.advance(step);
            fact.to_mut().add_profile(&state, |model| self.prices.catalogue().profile(model));
            let decisions = decide(&state, step.at, &fact, texts).unwrap_or_default();
            if missing.get() {
                return Err(Error::Forgotten(self.session().clone()));
            }
            state.evolve(step.at, &fact, &decisions);
            steps.push(Step {
                measured_change: step.measured_change,
                ..Step::new(step.seq, step.at, fact, decisions)
            });
        }
        let mut audit = Self::of_steps(self.bill, self.prices, steps, self.archive);
        if scenario.policies.is_some() {
            audit.stated_prices.extend(state.setup().policy.prices.clone());
        }
        Ok(Self {
            made: cache.take_unsaved().texts.into_iter().collect(),
            rates: self.rates,
            read_price: scenario.read_price,
            compaction_limit: self.compaction_limit,
            is_restated,
            is_what_if: scenario.policies.is_some(),
            shows_text: self.shows_text,
            ..audit
        })
    }

    /// An imported session as `governor run` would have decided it, if it was not imported so. If text has been
    /// forgotten, the recorded decisions are all that is known.
    #[must_use]
    pub fn under_run(self) -> Self {
        let Some(can) = self.abilities_under_run() else { return self };
        if can == self.setup().can && self.setup().rules == RULES_VERSION {
            return self;
        }
        self.under(&Scenario { can: Some(can), ..Scenario::default() }).unwrap_or(self)
    }

    /// Its facts and their decisions as a bundle, without the recorded requests.
    pub fn to_bundle(&self) -> Result<Bundle, Error> {
        let archive = |hash: &Digest| self.made.get(hash).cloned().or_else(|| self.archive.text(hash));
        let mut builder = BundleBuilder::new(&self.session().version("decided"), &archive);
        for step in &self.steps {
            builder.add(step.at, Fact::clone(&step.fact));
        }
        builder.finish()
    }

    /// The state just after event `seq` and the decisions about it.
    pub fn state_at(&self, seq: u64) -> State {
        let mut state = State::default();
        for step in self.steps.iter().take_while(|step| step.seq <= seq) {
            state.evolve(step.at, &step.fact, &step.decisions);
        }
        state
    }

    /// Whether a session that has not gone through the proxy is taken to do so.
    fn gains_proxy(&self, scenario: &Scenario) -> bool {
        let is_proxied =
            |can: &BTreeSet<Ability>| Ability::OF_PROXY.iter().all(|ability| can.contains(ability));
        let was_proxied = !self.setup().imported && self.setup().can.contains(&Ability::Restore);
        scenario.can.as_ref().is_some_and(is_proxied) && !was_proxied
    }

    /// A step's fact as it would have been in `scenario`, with no governor acting on it.
    fn restate(
        &self,
        step: &Step<'a>,
        request: Option<MadeRequest>,
        walk: &Walk<'_>,
        scenario: &Scenario,
        texts: &mut Texts<'_>,
    ) -> Cow<'a, Fact> {
        let mut fact = step.fact.clone();
        match (fact.to_mut(), request) {
            (Fact::Start(setup), _) => {
                setup.mode = Mode::Shadow;
                setup.can = scenario.can.as_ref().unwrap_or(&setup.can).clone();
                setup.phase = scenario.phase.as_ref().unwrap_or(&setup.phase).clone();
                let built_in = scenario.phase.as_ref().map(|_| governor_hosts::policies());
                if let Some(policies) = scenario.policies.as_ref().or(built_in.as_ref()) {
                    setup.policy = policies.get(&setup.phase).clone();
                }
                setup.policy.budget.session_usd = scenario.max_usd.or(setup.policy.budget.session_usd);
                if scenario.read_price.is_some() {
                    setup.policy.prices.entry(String::new()).or_default();
                    setup
                        .policy
                        .prices
                        .values_mut()
                        .for_each(|prices| prices.cache_read = scenario.read_price);
                }
            }
            (Fact::Request(request) | Fact::Meter(request), _) => {
                request.context_tokens = walk.untouched_stated_size(step)
            }
            (Fact::Message(reply), Some(MadeRequest { paid, untouched, .. })) => {
                reply.usage =
                    reply.usage.zip(untouched.map(|it| it.uncompacted)).map(|(billed, mut usage)| {
                        // The further parts of a reply keep their own output.
                        usage.output = billed.output;
                        if billed.cost > Decimal::default() {
                            let prices = paid.prices.with_read_price(scenario.read_price);
                            usage.cost = prices.cost(&usage).usd.unwrap_or_default();
                        }
                        usage
                    });
            }
            // The item stays, because a later fact may name it.
            (Fact::ToolResult(result), _) if self.recalls.contains(&result.call) => {
                result.text = texts.put("")
            }
            // A hook can replace only some results, and only in their own layout. The proxy has no such limits.
            (Fact::ToolResult(result), _) if self.gains_proxy(scenario) => result.layout = Layout::Free,
            (Fact::Inherited(inherited), _) if scenario.policies.is_some() || scenario.phase.is_some() => {
                let from = inherited.source().clone();
                let none =
                    Inheritance { from, edits: Vec::new(), other_view_until: ItemNo(0), kept: Vec::new() };
                **inherited = InheritedEdits::InPlace(none);
            }
            (Fact::EffectsFailed(failed), _) => *failed = EffectsFailed::default(),
            _ => {}
        }
        fact
    }
}

/// The first event at which audits of one session differ, if they do. Only what a host would act on counts: not the meter, nor
/// the reason for keeping a result.
pub fn first_difference(audits: &[Audit<'_>]) -> Option<Difference> {
    (0..audits.first()?.steps.len()).find_map(|index| difference_at_step(audits, index))
}

/// How audits of one session differ about the input at event `seq`, if they do.
pub fn difference_at(audits: &[Audit<'_>], seq: u64) -> Option<Difference> {
    difference_at_step(audits, audits.first()?.steps.iter().position(|step| step.seq == seq)?)
}

fn difference_at_step(audits: &[Audit<'_>], index: usize) -> Option<Difference> {
    let (first, others) = audits.split_first()?;
    let step = first.steps.get(index)?;
    let differs =
        |other: &Audit<'_>| other.steps.get(index).is_none_or(|other| actions(other) != actions(step));
    let decided =
        |audit: &Audit<'_>| audit.entries_from(index).take_while(|entry| entry.seq == step.seq).collect();
    others
        .iter()
        .any(differs)
        .then(|| Difference { seq: step.seq, decisions: audits.iter().map(decided).collect() })
}

/// What a host would do about a decision, without the reasons and estimates behind that.
#[derive(PartialEq)]
enum Action {
    Show(ItemId, TextRef),
    AddText(Vec<TextRef>),
    Cache(CacheChoice),
    Compact,
}

fn actions(step: &Step<'_>) -> Vec<Action> {
    let mut actions = Vec::new();
    for decision in &step.decisions {
        for change in decision.changes() {
            actions.push(match change {
                Change::Shorten(new) => Action::Show(new.call.clone(), new.after),
                Change::Evict(old) => Action::Show(old.call.clone(), old.after),
                Change::Cache(choice) => Action::Cache(choice),
                Change::Condense(_) | Change::RemoveReasoning { .. } | Change::Note { .. } => {
                    Action::AddText(change.texts().collect())
                }
            });
        }
        if Effect::of_signal(decision) == Some(Effect::Compact) {
            actions.push(Action::Compact);
        }
    }
    actions
}
