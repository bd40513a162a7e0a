//! `governor policy`.

use std::path::PathBuf;

use governor_core::{Policy, PolicyTable};
use serde_json::json;

use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::format::count;
use crate::policies::{PolicyArgs, read};
use crate::terminal::Out;

/// Show the policies in force, or check a policy file
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the policy of one phase, or the table, with the project's file laid over it
    Show(PolicyArgs),
    /// Check a policy file, and name the first thing that is wrong
    Check {
        /// The file [default: the project's]
        #[arg(env = "GOVERNOR_POLICY", hide_env_values = true)]
        file: Option<PathBuf>,
    },
}

impl Args {
    pub(crate) fn run(self, _: &App, out: &mut Out) -> Outcome<()> {
        match self.action {
            Action::Show(args) => show(&args, out),
            Action::Check { file } => {
                let none = || bad_input!("name a file: there is no .governor/policy.toml here or above");
                let file = PolicyArgs { policy: file, phase: None }.file_for(None).ok_or_else(none)?;
                let table = read(&file)?;
                check_models(&table).map_err(|problem| Failure::in_file(&file, problem))?;
                let text = format!(
                    "{}: fine; the table has {}",
                    file.display(),
                    count(table.iter().count(), "phase")
                );
                out.json_or_line(&json!({"file": file.to_string_lossy(), "ok": true}), text)
            }
        }
    }
}

/// A session only passes over such an entry, so this is the one place where its user hears of it.
fn check_models(table: &PolicyTable) -> Result<(), String> {
    for (phase, policy) in table.iter() {
        let allowed = policy.allowed_models.as_deref().unwrap_or_default();
        for (name, entries) in [("fallbackModels", &policy.fallback_models[..]), ("allowedModels", allowed)] {
            if let Some(problem) =
                entries.iter().find_map(|entry| governor_planner::problem_with_entry(entry))
            {
                return Err(format!("{}.{name}: {problem}", key(phase)));
            }
        }
    }
    Ok(())
}

fn show(args: &PolicyArgs, out: &mut Out) -> Outcome<()> {
    let file = args.file_for(None);
    let table = args.live_table(None)?;
    args.warn_of_unknown_phase(&table);
    let phases: Vec<_> = match &args.phase {
        Some(phase) => vec![(phase.as_str(), table.get(phase))],
        None => table.iter().collect(),
    };
    if out.wants_json {
        return phases.into_iter().try_for_each(|(phase, policy)| {
            let mut line = json!(policy);
            line["phase"] = phase.into();
            out.json(&line)
        });
    }
    let overlay = file.map(|file| format!(", with {} laid over it", file.display())).unwrap_or_default();
    writeln!(out, "# The built-in table{overlay}.")?;
    let mut first = None;
    for (phase, policy) in phases {
        let settings = settings(policy)?;
        let differs = first.as_ref().map_or("", |_| " # where it differs from default");
        writeln!(out, "\n[{}]{differs}", key(phase))?;
        for setting in settings
            .iter()
            .filter(|setting| first.as_ref().is_none_or(|all: &Vec<_>| !all.contains(*setting)))
        {
            out.line(setting)?;
        }
        first.get_or_insert(settings);
    }
    Ok(())
}

/// A TOML line for each setting, and for each tool and price.
fn settings(policy: &Policy) -> Outcome<Vec<String>> {
    let mut plain = Vec::new();
    let mut nested = Vec::new();
    for (name, value) in toml::Table::try_from(policy).map_err(Failure::input)? {
        match value {
            toml::Value::Table(entries) if entries.values().any(toml::Value::is_table) => {
                nested
                    .extend(entries.iter().map(|(entry, value)| format!("{name}.{} = {value}", key(entry))));
            }
            value => plain.push(format!("{name} = {value}")),
        }
    }
    Ok([plain, nested].concat())
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_bare { name.to_owned() } else { json!(name).to_string() }
}
