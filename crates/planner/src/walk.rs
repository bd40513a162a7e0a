//! The one pass over the configured fallback models.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::Pattern;
use crate::{Level, Planner, Registry, Skip};

/// Which models may be borrowed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Fallbacks {
    /// Entries of the form `[provider/]model[:level]`, in the order in which to try them.
    pub models: Vec<String>,
    /// The provider for an entry that names none.
    pub preferred_provider: Option<String>,
    /// The level of an entry that names none.
    pub session_level: Option<Level>,
    /// If given, only models that match one of these entries are borrowed.
    pub allowed: Option<Vec<String>>,
}

impl Fallbacks {
    /// These models, for a session whose own provider is preferred and whose level is used.
    pub fn new(session: &Planner, models: &[String], allowed: Option<Vec<String>>) -> Self {
        let preferred_provider = Some(session.provider.clone());
        Self { models: models.to_vec(), preferred_provider, session_level: session.level, allowed }
    }
}

/// What one position of the list came to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// The position, from 1.
    pub position: usize,
    /// The entry as configured.
    pub entry: String,
    /// What it resolved to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planner: Option<Planner>,
    /// Why it was passed over, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skip: Option<Skip>,
}

impl Step {
    /// The planner, unless it was passed over.
    pub fn candidate(&self) -> Option<&Planner> {
        if self.skip.is_none() { self.planner.as_ref() } else { None }
    }
}

/// A cursor over the fallback list. It belongs to one run, and only moves forward.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Walk {
    fallbacks: Fallbacks,
    spent: usize,
    met: BTreeSet<Planner>,
}

impl Walk {
    /// A walk that stands before the first position.
    pub fn new(fallbacks: Fallbacks) -> Self {
        Self { fallbacks, spent: 0, met: BTreeSet::new() }
    }

    /// Moves past the next entry, and says whether it can be used. `has_credentials` is asked at most once for a key.
    pub fn step(
        &mut self,
        registry: &Registry,
        attempted: &BTreeSet<Planner>,
        has_credentials: impl FnOnce(&Planner) -> bool,
    ) -> Option<Step> {
        let mut step = self.inspect(registry, attempted)?;
        if step.candidate().is_some_and(|planner| !has_credentials(planner)) {
            step.skip = Some(Skip::NoCredentials);
        }
        self.spend(&step);
        Some(step)
    }

    /// Spends positions until one yields a planner.
    pub fn borrow(
        &mut self,
        registry: &Registry,
        attempted: &BTreeSet<Planner>,
        mut has_credentials: impl FnMut(&Planner) -> bool,
    ) -> Option<Planner> {
        std::iter::from_fn(|| self.step(registry, attempted, &mut has_credentials))
            .find_map(|step| step.candidate().cloned())
    }

    /// Checks the next entry, apart from its credentials.
    pub(crate) fn inspect(&self, registry: &Registry, attempted: &BTreeSet<Planner>) -> Option<Step> {
        let Fallbacks { models, preferred_provider, session_level, .. } = &self.fallbacks;
        let entry = models.get(self.spent)?;
        let pattern = Pattern::parse(entry);
        let (planner, skip) = match registry.resolve(&pattern, preferred_provider.as_deref()) {
            Ok(model) => {
                let planner = Planner::new(&model.provider, &model.id, pattern.level.or(*session_level));
                let skip = self.objection(&planner, attempted);
                (Some(planner), skip)
            }
            Err(skip) => (None, Some(skip)),
        };
        Some(Step { position: self.spent + 1, entry: entry.clone(), planner, skip })
    }

    pub(crate) fn spend(&mut self, step: &Step) {
        self.spent = self.spent.max(step.position);
        self.met.extend(step.planner.clone());
    }

    fn objection(&self, planner: &Planner, attempted: &BTreeSet<Planner>) -> Option<Skip> {
        let admits =
            |allowed: &Vec<String>| allowed.iter().any(|entry| Pattern::parse(entry).matches(planner));
        if !self.fallbacks.allowed.as_ref().is_none_or(admits) {
            Some(Skip::NotAllowed)
        } else if attempted.contains(planner) {
            Some(Skip::AlreadyAttempted)
        } else {
            self.met.contains(planner).then_some(Skip::Repeated)
        }
    }
}
