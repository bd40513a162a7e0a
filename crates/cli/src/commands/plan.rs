//! `governor plan`.

use std::collections::BTreeSet;
use std::iter;
use std::path::PathBuf;

use governor_planner::{Fallbacks, Planner, Registry, Walk};
use serde::Deserialize;

use crate::app::App;
use crate::failure::Outcome;
use crate::files;
use crate::format::table;
use crate::terminal::Out;

/// Show which models a compaction would borrow, position by position, with reasons
///
/// It calls no model and records nothing.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// JSON with planner, fallbackModels and registry; - for stdin
    file: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Configuration {
    planner: Planner,
    fallback_models: Vec<String>,
    registry: Registry,
    allowed_models: Option<Vec<String>>,
    preferred_provider: Option<String>,
    /// Providers whose configured credentials turn out not to work.
    #[serde(default)]
    no_credentials: BTreeSet<String>,
    #[serde(rename = "selectedModelId")]
    _changes_no_choice: Option<String>,
}

impl Args {
    pub(crate) fn run(self, _: &App, out: &mut Out) -> Outcome<()> {
        let given: Configuration = files::json(&self.file)?;
        let mut fallbacks = Fallbacks::new(&given.planner, &given.fallback_models, given.allowed_models);
        fallbacks.preferred_provider = given.preferred_provider.or(fallbacks.preferred_provider);

        let mut walk = Walk::new(fallbacks);
        let attempted = BTreeSet::from([given.planner.clone()]);
        let has_credentials = |Planner { provider, .. }: &Planner| {
            given.registry.configured_providers.contains(provider) && !given.no_credentials.contains(provider)
        };
        let mut steps = iter::from_fn(|| walk.step(&given.registry, &attempted, has_credentials));
        if out.wants_json {
            return steps.try_for_each(|step| out.json(&step));
        }
        let first =
            ["", "(the session's model)", &given.planner.to_string(), "tried first"].map(String::from);
        let borrowed = steps.map(|step| {
            let key = step.planner.map(|planner| planner.to_string()).unwrap_or_default();
            let outcome = step.skip.map_or("tried if all above fail".into(), |why| format!("skipped: {why}"));
            [step.position.to_string(), step.entry, key, outcome]
        });
        let last = ["", "(no model)", "", "always gives a plan"].map(String::from);
        out.line(table([">#", "entry", "key", "outcome"], iter::once(first).chain(borrowed).chain([last])))
    }
}
