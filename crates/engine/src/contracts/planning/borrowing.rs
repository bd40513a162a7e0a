//! Borrowing a model for a host's own compaction request, when the session's model refuses that request.
//!
//! The host writes its own prompt and reads the answer itself, so of a planner run only the walk over the fallback
//! models is needed.

use std::collections::BTreeSet;

use governor_core::Policy;
use governor_planner::{Event, Failure, Fallbacks, Planner, Registry, Walk};
use serde::{Deserialize, Serialize};

use crate::{AnyDecision, Error, Fact, Transaction};

/// A compaction request has failed, with the session's model and with each model that was borrowed so far.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CompactionFailed {
    /// The session's model.
    pub planner: Planner,
    /// The names that an entry may give the request's upstream. No other provider can be reached.
    pub providers: BTreeSet<String>,
    /// Why each attempt failed, in order.
    pub failures: Vec<Failure>,
}

impl CompactionFailed {
    /// The steps from the latest failure to the next model that is called, or to the end of the list.
    pub(crate) fn steps(&self, policy: &Policy) -> Vec<Event> {
        let registry = Registry::assuming(&policy.fallback_models, &self.planner.provider, &self.providers);
        let fallbacks = Fallbacks::new(&self.planner, &policy.fallback_models, policy.allowed_models.clone());
        let mut walk = Walk::new(fallbacks);
        let mut attempted = BTreeSet::new();
        let mut steps = Vec::new();
        let mut called = Some(self.planner.clone());
        for &failure in &self.failures {
            let Some(planner) = called.take() else { break };
            let same = |provider| Planner { provider: String::clone(provider), ..planner.clone() };
            attempted.extend(self.providers.iter().map(same));
            steps = vec![Event::Failed { planner, failure }];
            while let Some(step) =
                called.is_none().then(|| walk.step(&registry, &attempted, |_| true)).flatten()
            {
                called = step.candidate().cloned();
                steps.push(Event::Considered(step));
            }
            steps.extend(called.clone().map(|planner| Event::Called { planner, lines: 0 }));
        }
        steps
    }
}

impl Transaction<'_> {
    /// Journals the failure, and returns the next model to send the request to. Without `fallbackModels`, it does neither.
    pub fn borrow_model(&mut self, failed: CompactionFailed) -> Result<Option<Planner>, Error> {
        let state = self.session.state.governor();
        if !state.is_on() || state.setup().policy.fallback_models.is_empty() {
            return Ok(None);
        }
        Ok(match self.add(Fact::CompactionFailed(failed))?.decisions.pop() {
            Some(AnyDecision::PlanStep(Event::Called { planner, .. })) => Some(planner),
            _ => None,
        })
    }
}
