//! Planner runs in a session: the host takes each outside step, and each answer is journaled.

mod borrowing;
mod context_at_start;
mod wire;

use governor_core::State;
use governor_core::input::Mode;
use governor_core::text::{Digest, TextRef, Texts};
use governor_planner::{Document, Event, Fallbacks, Lines, Run};
use serde::{Deserialize, Serialize};

use crate::instructions::Tracking;
use crate::{AnyDecision, Effect, Error, Fact, Turn};
pub use borrowing::CompactionFailed;
use context_at_start::ContextAtStart;
pub(crate) use context_at_start::PlannerView;
pub use wire::{Compaction, Outcome, Plan, PlanAnswer};

/// For how many summaries the protected lines are remembered. If a rewind restores an older one, all of it is protected.
const REMEMBERED_SUMMARIES: usize = 8;

/// The planner's part of a session's state.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Planning {
    pub active: Option<ActiveRun>,
    /// The protected lines of recent summaries, the latest first.
    summaries: Vec<(Digest, Vec<Lines>)>,
}

/// A run that waits for the host.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ActiveRun {
    run: Run,
    context: ContextAtStart,
    entries: Vec<String>,
}

impl Planning {
    pub(crate) fn view<'a>(&'a self, governor: &'a State, instructions: &'a Tracking) -> PlannerView<'a> {
        PlannerView { governor, instructions, summaries: &self.summaries }
    }
}

impl ActiveRun {
    fn new(state: &PlannerView<'_>, plan: &Plan) -> Self {
        let setup = state.governor.setup();
        // In shadow mode the host is asked for nothing, so no model could answer.
        let alone = setup.policy.plan_without_model || setup.mode == Mode::Shadow;
        let entries = plan.entries(&setup.policy).to_vec();
        let mut fallbacks = Fallbacks::new(&plan.planner, &entries, setup.policy.allowed_models.clone());
        fallbacks.preferred_provider = plan.preferred_provider.clone().or(fallbacks.preferred_provider);
        let run = Run::new((!alone).then(|| plan.planner.clone()), fallbacks, plan.registry.clone());
        Self { run, context: ContextAtStart::new(state, plan), entries }
    }

    fn decisions(
        &self,
        state: &PlannerView<'_>,
        document: &Document,
        steps: Vec<Event>,
        texts: &mut Texts<'_>,
    ) -> Result<Vec<AnyDecision>, Error> {
        let compaction = match steps.last() {
            Some(Event::Planned { deleted, .. }) => {
                Some(self.context.compaction(state, document, deleted, texts)?)
            }
            _ => None,
        };
        Ok(steps
            .into_iter()
            .map(AnyDecision::PlanStep)
            .chain(compaction.map(AnyDecision::PlanSummary))
            .collect())
    }
}

pub(crate) fn record_plan(governor: &State, mut plan: Plan) -> Fact {
    let registry = std::mem::take(&mut plan.registry);
    plan.registry = registry.narrowed_to(plan.entries(&governor.setup().policy));
    Fact::Plan(plan.into())
}

pub(crate) fn record_answer(planning: &Planning, answer: PlanAnswer, texts: &mut Texts<'_>) -> Fact {
    let PlanAnswer { outcome, text, registry } = answer;
    let entries = planning.active.as_ref().map_or(&[][..], |active| &active.entries);
    // The text of an error may quote a key.
    let text = match outcome {
        Outcome::Reply | Outcome::CutOff => text.map(|text| texts.put(&text)),
        _ => None,
    };
    Fact::PlanAnswer(PlanAnswer { outcome, text, registry: registry.map(|all| all.narrowed_to(entries)) })
}

pub(crate) fn begin(
    state: &PlannerView<'_>,
    plan: &Plan,
    texts: &mut Texts<'_>,
) -> Result<Vec<AnyDecision>, Error> {
    if !state.governor.is_on() {
        return Ok(Vec::new());
    }
    let active = ActiveRun::new(state, plan);
    let document = active.context.document(state, texts)?;
    active.decisions(state, &document, active.run.begin(&document), texts)
}

pub(crate) fn go_on(
    state: &PlannerView<'_>,
    planning: &Planning,
    answer: &PlanAnswer<TextRef>,
    texts: &mut Texts<'_>,
) -> Result<Vec<AnyDecision>, Error> {
    let refused = |problem: &str| Error::BadInput(format!("outcome: {problem}"));
    let active = planning.active.as_ref().ok_or_else(|| refused("no run is waiting for an answer"))?;
    let mut run = active.run.clone();
    for registry in answer.registry.iter() {
        run.set_registry(registry.clone());
    }
    let reply = answer.text.map(|text| texts.get(&text)).transpose()?.unwrap_or_default();
    let document = active.context.document(state, texts)?;
    let steps = run.decide(&answer.outcome.with(&reply), &document);
    active.decisions(state, &document, steps.map_err(|error| refused(&error.to_string()))?, texts)
}

pub(crate) fn evolve(planning: &mut Planning, governor: &State, instructions: &Tracking, turn: &Turn) {
    let mut active = match &turn.fact {
        Fact::Plan(plan) => Some(ActiveRun::new(&planning.view(governor, instructions), plan)),
        _ => planning.active.take(),
    };
    if let (Fact::PlanAnswer(PlanAnswer { registry: Some(registry), .. }), Some(active)) =
        (&turn.fact, &mut active)
    {
        active.run.set_registry(registry.clone());
    }
    let summaries = &mut planning.summaries;
    for decision in &turn.decisions {
        match (decision, &mut active) {
            (AnyDecision::PlanStep(step), Some(active)) => active.run.evolve(step),
            (AnyDecision::PlanSummary(plan), _) => {
                summaries.insert(0, (plan.summary.sha256, plan.protected.clone()))
            }
            _ => {}
        }
    }
    summaries.truncate(REMEMBERED_SUMMARIES);
    planning.active = active.filter(|active| active.run.is_waiting());
}

/// What the host is to do next, which the last decisions of a turn say.
pub(crate) fn effect(
    state: &PlannerView<'_>,
    planning: &Planning,
    turn: &Turn,
    texts: &mut Texts<'_>,
) -> Result<Option<Effect>, Error> {
    Ok(match (&turn.decisions[..], &planning.active) {
        _ if state.governor.setup().mode == Mode::Shadow => None,
        ([.., AnyDecision::PlanStep(Event::Considered(step))], _) => {
            step.candidate().map(|planner| Effect::CheckCredentials { planner: planner.clone() })
        }
        ([.., AnyDecision::PlanStep(Event::Called { planner, lines, .. })], Some(active)) => {
            let prompt = active.context.document(state, texts)?.prompt(*lines);
            Some(Effect::CallModel { planner: planner.clone(), prompt })
        }
        ([.., AnyDecision::PlanStep(Event::Planned { way, .. }), AnyDecision::PlanSummary(plan)], _) => {
            let Compaction { summary, kept, first_kept, fits, .. } = plan.clone();
            Some(Effect::Planned {
                way: *way,
                summary: texts.get(&summary)?.to_string(),
                kept,
                first_kept,
                fits,
            })
        }
        ([AnyDecision::PlanStep(step)], _) => {
            Some(Effect::NotPlanned { cancelled: *step == Event::Cancelled })
        }
        _ => None,
    })
}
