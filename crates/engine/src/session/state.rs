//! One session's reducers, side by side. Everything here is pure.

use governor_core::decision::{Reason, Rule};
use governor_core::text::{Digest, TextRef, Texts};
use governor_core::{SessionId, Timestamp, decide_safely};
use governor_shadow::{Delta, Prompt, Segment};
use serde::{Deserialize, Serialize};

use crate::contracts::shadow;
use crate::instructions::{self, Tracking};
use crate::planning::{self, PlannerView, Planning};
use crate::sync::open_request::OpenRequest;
use crate::{AnyDecision, Effect, Error, Fact, Retried, Turn};

/// What a session's events add up to.
///
/// Its serialised form is a cache that may change between versions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    governor: governor_core::State,
    /// The segments of the latest shadow manifest.
    segments: Vec<Segment>,
    pub(crate) planning: Planning,
    pub(crate) instructions: Tracking,
    pub(crate) started: Option<Timestamp>,
    /// The time of the latest input.
    pub(crate) updated: Timestamp,
    pub(crate) forgotten: bool,
    /// The user has had some of its text erased, which must then stay erased.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    was_erased_by_user: bool,
    /// It was pruned, and the host has not sent its history since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_pruned: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) open_request: Option<OpenRequest>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    reasoning_was_dropped: bool,
    /// The git branch that was recorded last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) branch: Option<TextRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) retried: Option<Retried>,
    /// The note about its new folder, until the model gets that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) untold_move: Option<TextRef>,
}

impl State {
    /// The governor's part: the policy, the context and the totals.
    pub fn governor(&self) -> &governor_core::State {
        &self.governor
    }

    /// The time of the first input.
    pub fn started(&self) -> Option<Timestamp> {
        self.started
    }

    /// Whether a provider has said that it dropped reasoning, because the history before it had changed.
    pub fn reasoning_was_dropped(&self) -> bool {
        self.reasoning_was_dropped
    }

    /// Whether the session has lost its texts to `prune`, and stores them again when the host sends its whole history.
    pub fn awaits_its_texts(&self) -> bool {
        self.is_pruned && !self.was_erased_by_user
    }

    /// A hash of the totals, the triggers and the context. It leaves out what is only derived from these or
    /// cached, so that later versions fold the same events to the same hash.
    pub fn hash(&self) -> Digest {
        let state = &self.governor;
        let totals = self.governor.totals();
        let usage =
            [totals.usage.input, totals.usage.output, totals.usage.cache_read, totals.usage.cache_write];
        let fired = [Rule::Steer, Rule::Compact].map(|trigger| state.has_fired(trigger));
        let items = state.items().iter().map(|item| (item.no, item.kind, &item.id, item.text, item.shown()));
        let whole = (totals.requests, totals.tool_results, usage, fired, items.collect::<Vec<_>>());
        Digest::of(serde_json::to_vec(&whole).expect("tuples serialise"))
    }

    pub(crate) fn decide(
        &self,
        session: &SessionId,
        at: Timestamp,
        fact: &Fact,
        texts: &mut Texts<'_>,
    ) -> Result<Vec<AnyDecision>, Error> {
        match fact {
            Fact::Governor(fact) => {
                let decisions = decide_safely(&self.governor, at, fact, texts)
                    .map_err(|refusal| Error::BadInput(refusal.to_string()))?;
                let prompt = match fact {
                    governor_core::Fact::Request(request) => shadow::prompt_of(
                        &self.governor,
                        &self.instructions,
                        session,
                        at,
                        request,
                        &decisions,
                    ),
                    _ => None,
                };
                let failed =
                    AnyDecision::Governor(governor_core::Decision::Failed { reason: Reason::NoManifest });
                let manifest = prompt.map(|prompt| self.compile(&prompt).unwrap_or(failed));
                Ok(decisions.into_iter().map(AnyDecision::Governor).chain(manifest).collect())
            }
            Fact::ShadowPrompt(prompt) => Ok(vec![self.compile(prompt)?]),
            Fact::Plan(plan) => planning::begin(&self.planner_view(), plan, texts),
            Fact::PlanAnswer(answer) => planning::go_on(&self.planner_view(), &self.planning, answer, texts),
            Fact::CompactionFailed(failed) => Ok(failed
                .steps(&self.governor.setup().policy)
                .into_iter()
                .map(AnyDecision::PlanStep)
                .collect()),
            Fact::InstructionsRead(reading) => {
                instructions::update(&self.instructions, reading, texts).map(Vec::from_iter)
            }
            Fact::InstructionsDue(due) => {
                instructions::publish(&self.governor, &self.instructions, due, texts).map(Vec::from_iter)
            }
            Fact::Exchange(_) | Fact::Searched(_) | Fact::Checkout(_) => Ok(Vec::new()),
            Fact::Workspace(_) | Fact::Retried(_) | Fact::Moved(_) => Ok(Vec::new()),
            Fact::Forgotten { .. } | Fact::Erased { .. } | Fact::StoredAgain(_) => Ok(Vec::new()),
        }
    }

    fn planner_view(&self) -> PlannerView<'_> {
        self.planning.view(&self.governor, &self.instructions)
    }

    fn compile(&self, prompt: &Prompt) -> Result<AnyDecision, Error> {
        Ok(AnyDecision::ShadowCompiled(Delta::compile(&self.segments, prompt)?.into()))
    }

    /// False if this state came from a snapshot that lacks what `fact` needs.
    pub(crate) fn can_evolve(&self, fact: &Fact) -> bool {
        !matches!(fact, Fact::Governor(fact) if !self.governor.can_evolve(fact))
    }

    pub(crate) fn evolve(&mut self, turn: &Turn) {
        match &turn.fact {
            Fact::Governor(fact) => {
                self.governor.evolve(turn.at, fact, &turn.governor_decisions());
                self.untold_move
                    .take_if(|note| matches!(fact, governor_core::Fact::Hint { text } if text == note));
                self.open_request = OpenRequest::after(self.open_request.take(), fact, turn);
            }
            Fact::Exchange(exchange) => self.reasoning_was_dropped |= exchange.details.dropped_reasoning > 0,
            Fact::ShadowPrompt(_) | Fact::Searched(_) | Fact::CompactionFailed(_) | Fact::Workspace(_) => {}
            Fact::Moved(moved) => self.untold_move = Some(moved.note),
            Fact::Retried(retried) => self.retried = Some(retried.clone()),
            Fact::Plan(_) | Fact::PlanAnswer(_) => {
                planning::evolve(&mut self.planning, &self.governor, &self.instructions, turn)
            }
            Fact::InstructionsRead(_) | Fact::InstructionsDue(_) => self.instructions.evolve(turn),
            Fact::Checkout(checkout) => self.branch = Some(checkout.branch),
            Fact::StoredAgain(_) => self.is_pruned = false,
            Fact::Forgotten { .. } | Fact::Erased { .. } => {
                self.instructions.forget();
                self.planning.active = None;
                self.branch = None;
                self.untold_move = None;
                self.forgotten = true;
                self.is_pruned = turn.fact == Fact::Forgotten { pruned: true };
                self.was_erased_by_user |= !self.is_pruned;
                return;
            }
        }
        if let Some(AnyDecision::ShadowCompiled(delta)) = turn.decisions.last() {
            self.segments = delta.segments(&self.segments);
        }
        self.started.get_or_insert(turn.at);
        self.updated = turn.at;
    }

    /// What the host should do about `turn`, the latest that this state has folded.
    pub(crate) fn effects(&self, turn: &Turn, texts: &mut Texts<'_>) -> Result<Vec<Effect>, Error> {
        match &turn.fact {
            Fact::Governor(governor_core::Fact::Recall { text, note }) => {
                let note = note.and_then(|note| texts.get(&note).ok()).map(|note| note.to_string());
                Ok(vec![governor_core::Effect::Recalled { text: texts.get(text)?.to_string(), note }.into()])
            }
            Fact::Governor(_) => self.effects_of(&turn.governor_decisions(), texts),
            Fact::Forgotten { .. } | Fact::Erased { .. } | Fact::StoredAgain(_) => Ok(Vec::new()),
            Fact::Exchange(_) | Fact::Searched(_) | Fact::CompactionFailed(_) | Fact::Checkout(_) => {
                Ok(Vec::new())
            }
            Fact::Workspace(_) | Fact::Retried(_) | Fact::Moved(_) => Ok(Vec::new()),
            Fact::ShadowPrompt(prompt) => Ok(vec![Effect::Manifest(Box::new(prompt.compile()?.into()))]),
            Fact::Plan(_) | Fact::PlanAnswer(_) => {
                planning::effect(&self.planner_view(), &self.planning, turn, texts).map(Vec::from_iter)
            }
            Fact::InstructionsRead(_) | Fact::InstructionsDue(_) => {
                instructions::effects(&self.governor, turn, texts)
            }
        }
    }

    pub(crate) fn effects_of(
        &self,
        decisions: &[governor_core::Decision],
        texts: &mut Texts<'_>,
    ) -> Result<Vec<Effect>, Error> {
        let effects: Result<Vec<_>, _> =
            decisions.iter().map(|it| self.governor.effects(it, texts)).collect();
        Ok(effects?.into_iter().flatten().map(Effect::from).collect())
    }
}
