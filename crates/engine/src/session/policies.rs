//! Looking up policies, in files that a user may be editing.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use governor_core::{PolicyTable, State};
use parking_lot::Mutex;

use crate::Error;

/// Finds the policies for a session in this folder, or says what is wrong with them.
type Lookup = Arc<dyn Fn(Option<&Path>) -> Result<PolicyTable, String> + Send + Sync>;

type PoliciesByFolder = HashMap<Option<PathBuf>, PolicyTable>;

#[derive(Clone)]
pub(crate) struct Policies {
    pub lookup: Lookup,
    /// The policy is looked up before each request too.
    pub follows_changes: bool,
    /// For each folder, the policies that its latest session began with. `None` if a bad policy refuses a start.
    last_good: Option<Arc<Mutex<PoliciesByFolder>>>,
    /// The latest problem that a host has been told of.
    last_problem: Arc<Mutex<String>>,
}

impl Default for Policies {
    fn default() -> Self {
        Self {
            lookup: Arc::new(|_| Ok(PolicyTable::default())),
            follows_changes: false,
            last_good: None,
            last_problem: Arc::default(),
        }
    }
}

impl Policies {
    pub(crate) fn start_despite_errors(&mut self) {
        let general = self.read(None).map(|policies| (None, policies));
        self.last_good = Some(Arc::new(Mutex::new(general.into_iter().collect())));
    }

    pub(crate) fn read(&self, folder: Option<&Path>) -> Result<PolicyTable, String> {
        (self.lookup)(folder)
    }

    /// The policies for a session that starts or resumes in this folder, and has been in this `state` so far.
    pub(crate) fn for_start(&self, folder: Option<&Path>, state: &State) -> Result<PolicyTable, Error> {
        let Some(last_good) = &self.last_good else { return self.read(folder).map_err(Error::BadPolicy) };
        let key = folder.map(Path::to_owned);
        let problem = match self.read(folder) {
            Ok(policies) => {
                last_good.lock().insert(key, policies.clone());
                return Ok(policies);
            }
            Err(problem) => problem,
        };
        if state.totals().requests > 0 && !state.setup().imported {
            return Ok(state.recorded_policy().clone().into());
        }
        // If the project's own file is wrong, nobody knows what it was meant to allow.
        let is_general_problem = self.read(None).err() == Some(problem);
        let last_good = last_good.lock();
        let general = if is_general_problem { last_good.get(&None) } else { None };
        let earlier = last_good.get(&key).or(general);
        Ok(earlier.cloned().unwrap_or_else(|| PolicyTable::default().get("off").clone().into()))
    }

    /// Whether this problem differs from the last one, so that the user has not been told of it.
    pub(crate) fn is_news(&self, problem: String) -> bool {
        let mut last = self.last_problem.lock();
        let is_news = *last != problem;
        *last = problem;
        is_news
    }
}
