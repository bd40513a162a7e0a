//! A governor that lives in memory.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::fact::ProbeAnswer;
use crate::rules::Caveat;
use crate::text::{LineRange, NoArchive, TextCache, TextRef};
use crate::{
    Decision, Effect, Fact, Input, ModelProfile, Policy, PolicyTable, State, Timestamp, decide_safely,
};

type SummaryProbe = Box<dyn FnMut(&str, &str) -> ProbeAnswer + Send>;

/// One session's governor, with no journal: for tests, and for hosts that keep their own records.
///
/// ```
/// use governor_core::input::{Ability, Call, Start, ToolResult};
/// use governor_core::{Effect, Governor, PolicyTable, Timestamp};
///
/// let mut governor = Governor::new(PolicyTable::default());
/// governor.handle(Timestamp(0), Start::new("my-agent", [Ability::Replace]));
///
/// let file = "fn main() {}\n".repeat(100);
/// let read = |id| ToolResult::new(Call::new(id, "read", serde_json::json!({"path": "main.rs"})), &file);
/// assert_eq!(governor.handle(Timestamp(1), read("first")), []);
/// assert!(matches!(governor.handle(Timestamp(2), read("second"))[..], [Effect::Replace { .. }]));
/// ```
pub struct Governor {
    policies: PolicyTable,
    state: State,
    cache: TextCache,
    probe: Option<SummaryProbe>,
    models: Box<dyn Fn(&str) -> ModelProfile + Send>,
    decisions: Vec<Decision>,
}

impl Governor {
    /// A governor that looks up its policy in `policies` when its session starts.
    pub fn new(policies: PolicyTable) -> Self {
        Self {
            policies,
            state: State::default(),
            cache: TextCache::default(),
            probe: None,
            models: Box::new(|_| ModelProfile::default()),
            decisions: Vec::new(),
        }
    }

    /// A governor that passes everything through.
    pub fn no_op() -> Self {
        Self::new(Policy::default().into())
    }

    /// Looks models up with `look_up`, such as in the catalogue of `governor-models`. Without this, a model whose
    /// request has no profile gets the safe guess, under which nothing is evicted.
    pub fn with_models(self, look_up: impl Fn(&str) -> ModelProfile + Send + 'static) -> Self {
        Self { models: Box::new(look_up), ..self }
    }

    /// Enables shedding. `probe(entity, summary_key)` says whether that summary has been written.
    pub fn with_probe(self, probe: impl FnMut(&str, &str) -> ProbeAnswer + Send + 'static) -> Self {
        Self { probe: Some(Box::new(probe)), ..self }
    }

    /// Takes one input and returns what the host should do. An input that makes no sense has no effect. A panic
    /// in the probe or in a rule is caught, and the host keeps what it had.
    pub fn handle(&mut self, at: Timestamp, input: impl Into<Input>) -> Vec<Effect> {
        let texts = &mut self.cache.over(&NoArchive);
        let mut fact = Fact::record(input.into(), &self.state, &self.policies, texts);
        fact.add_profile(&self.state, &self.models);
        if let Some(probe) = &mut self.probe {
            let ask = |entity: &str, key: &str| {
                catch_unwind(AssertUnwindSafe(|| probe(entity, key))).unwrap_or(ProbeAnswer::Failed)
            };
            fact.probe(&self.state, texts, ask);
        }
        self.apply(at, &fact)
    }

    /// As [`Governor::recall`], for a request of the agent, and for only some `lines` if it names them. The recall
    /// is recorded, so the text is not shortened again when it arrives as a tool's result.
    pub fn recall_for_agent(
        &mut self,
        at: Timestamp,
        reference: &str,
        lines: Option<LineRange>,
    ) -> Option<String> {
        let whole = self.recall(reference)?;
        let text = lines.map_or(Some(whole), |lines| lines.slice(whole))?.to_owned();
        let fact = Fact::Recall { text: self.cache.over(&NoArchive).put(&text), note: None };
        self.apply(at, &fact);
        Some(text)
    }

    /// Why one of the session's texts may mislead the agent that recalls it, if it may.
    pub fn caveat_for(&mut self, text: &TextRef) -> Option<Caveat> {
        self.state.caveat_for(text, &mut self.cache.over(&NoArchive))
    }

    fn apply(&mut self, at: Timestamp, fact: &Fact) -> Vec<Effect> {
        let texts = &mut self.cache.over(&NoArchive);
        self.decisions.clear();
        if let Ok(decisions) = decide_safely(&self.state, at, fact, texts) {
            self.state.evolve(at, fact, &decisions);
            self.decisions = decisions;
        }
        self.decisions
            .iter()
            .flat_map(|decision| self.state.effects(decision, texts).unwrap_or_default())
            .collect()
    }

    /// The decisions that the latest input led to.
    pub fn decisions(&self) -> &[Decision] {
        &self.decisions
    }

    /// The state after the latest input.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// The original behind a marker's ref. This only looks it up.
    pub fn recall(&self, reference: &str) -> Option<&str> {
        self.cache.find_unsaved(reference)
    }
}
