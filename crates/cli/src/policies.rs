//! Finding and reading policy files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use governor_core::PolicyTable;
use governor_core::policy::Syntax;
use governor_core::text::without_bom;
use governor_engine::Engine;
use parking_lot::Mutex;

use crate::app::variable;
use crate::failure::{Failure, Outcome};
use crate::files;

/// Where a project keeps its policy, in the order of preference.
const PROJECT_FILES: [&str; 2] = [".governor/policy.toml", ".governor/policy.json"];

/// The largest policy file. The whole built-in table is a hundredth of this size.
const MAX_POLICY_MIB: u64 = 1;

#[derive(Debug, Clone, Default, clap::Args)]
pub(crate) struct PolicyArgs {
    /// A policy file, TOML or JSON, to lay over the built-in table; or default, careful, lean or off
    #[arg(long, env = "GOVERNOR_POLICY", hide_env_values = true, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// The policy to use, such as engineer/implement or off [default: default]
    #[arg(long, value_name = "KEY")]
    pub phase: Option<String>,
}

impl PolicyArgs {
    /// The table for recorded sessions. No file is looked for, so an import is the same in any folder.
    pub(crate) fn table(&self) -> Outcome<PolicyTable> {
        let table = read_or_builtin(self.policy.as_deref())?;
        self.warn_of_unknown_phase(&table);
        Ok(table)
    }

    pub(crate) fn warn_of_unknown_phase(&self, table: &PolicyTable) {
        if let Some(phase) = self.phase.as_ref().filter(|phase| !table.has_phase(phase)) {
            tell!("warning: there is no phase {phase:?}, so `default` applies; see `governor policy show`");
        }
    }

    /// Hooks take no flags from their user, so the host's environment can give the phase.
    pub(crate) fn with_phase_of_host(self) -> Self {
        Self { phase: self.phase.or_else(|| variable("GOVERNOR_PHASE")), ..self }
    }

    /// The file for a live session in `folder`: the one that was named, else the project's.
    pub(crate) fn file_for(&self, folder: Option<&Path>) -> Option<PathBuf> {
        self.policy.clone().or_else(|| project_file(folder))
    }

    /// The table for a live session in `folder`. Naming another policy does not lift the project's budget.
    pub(crate) fn live_table(&self, folder: Option<&Path>) -> Outcome<PolicyTable> {
        let mut table = read_or_builtin(self.file_for(folder).as_deref())?;
        let mentions_budget =
            |file: &PathBuf| files::text(file, MAX_POLICY_MIB).is_ok_and(|text| text.contains("budget"));
        if self.policy.is_some()
            && let Some(file) = project_file(folder).filter(mentions_budget)
        {
            table.keep_limits_of(&read(&file)?);
        }
        Ok(table)
    }

    /// Makes `engine` look at the policy files before each request, and read them anew if they have changed.
    pub(crate) fn govern_live(self, engine: Engine) -> Engine {
        let tables = Mutex::new(HashMap::new());
        engine.with_phase(self.phase.clone()).following_policy_changes().with_policy_lookup(move |folder| {
            let files = [self.policy.clone(), project_file(folder)];
            let stamps = files.each_ref().map(|file| {
                let file = file.as_ref()?.metadata().ok()?;
                Some((file.modified().ok(), file.len()))
            });
            let mut tables = tables.lock();
            if tables.get(&files).is_none_or(|(read_at, _)| *read_at != stamps) {
                let table = self.live_table(folder).map_err(|failure| failure.to_string());
                tables.insert(files.clone(), (stamps, table));
            }
            tables[&files].1.clone()
        })
    }
}

fn project_file(folder: Option<&Path>) -> Option<PathBuf> {
    let folder = std::path::absolute(folder.unwrap_or(Path::new("."))).ok()?;
    let mut files = folder.ancestors().flat_map(|folder| PROJECT_FILES.map(|file| folder.join(file)));
    files.find(|file| file.is_file())
}

pub(crate) fn read_or_builtin(path: Option<&Path>) -> Outcome<PolicyTable> {
    path.map_or_else(|| Ok(governor_hosts::policies()), read)
}

/// Whether a name means a built-in policy, and no file.
pub(crate) fn is_built_in(name: &str) -> bool {
    governor_hosts::policies().with_default(name).is_some()
}

pub(crate) fn read(path: &Path) -> Outcome<PolicyTable> {
    // A name is never looked up as a file, so it means the same in every folder. `./lean` is a file.
    if let Some(table) = path.to_str().and_then(|name| governor_hosts::policies().with_default(name)) {
        return Ok(table);
    }
    let text = files::text(path, MAX_POLICY_MIB)?;
    // No TOML document begins with a brace.
    let is_json = without_bom(&text).trim_start().starts_with('{')
        || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let syntax = if is_json { Syntax::Json } else { Syntax::Toml };
    governor_hosts::policies().with_file(&text, syntax).map_err(|error| Failure::in_file(path, error))
}
