//! `governor shrink`.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use governor_engine::audit::{Audit, Scenario, first_difference};
use governor_engine::{Bundle, Engine};

use super::audit::decide_anew;
use super::{export, whatif};
use crate::app::App;
use crate::failure::{Failure, Outcome, Status};
use crate::format::count;
use crate::sources::read_bundles;
use crate::terminal::{Out, tell};

/// Remove inputs from a bundle for as long as a check still fails
///
/// By default the check is the governor's invariants. What is left is decided anew and written as a new bundle.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file from `governor export`
    bundle: PathBuf,
    /// Given twice, the check is that both policies act alike. Each is a file or a built-in phase
    #[arg(long = "policy", value_name = "FILE|KEY")]
    policies: Vec<String>,
    /// The phase to look up in the policy files [default: the session's own]
    #[arg(long, value_name = "KEY", requires = "policies")]
    phase: Option<String>,
    /// The check is that this shell command succeeds. It gets a bundle's path in place of {}, or at its end
    #[arg(long, value_name = "COMMAND", conflicts_with = "policies")]
    check: Option<String>,
    /// The file to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

enum Check {
    Invariants,
    Agreement(Vec<Scenario>),
    Command(String),
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let check = match (self.check, &self.policies[..]) {
            (Some(command), _) if command.contains("{}") => Check::Command(command.replace("{}", r#""$1""#)),
            (Some(command), _) => Check::Command(format!(r#"{} "$1""#, command.trim_end())),
            (None, []) => Check::Invariants,
            (None, [_]) => return Err(Failure::input("--policy: name two policies that act differently")),
            (None, names) => {
                let scenarios = names.iter().map(|name| whatif::scenario(name, self.phase.as_deref()));
                Check::Agreement(scenarios.collect::<Outcome<_>>()?)
            }
        };
        let [bundle] = &read_bundles(&self.bundle)?[..] else {
            return Err(Failure::in_file(&self.bundle, "it holds several sessions: export one"));
        };
        let Some(case) = bundle.shrink(|candidate| check.fails(candidate))? else {
            return Err(Failure::in_file(
                &self.bundle,
                format_args!("nothing to shrink: {}", check.passing()),
            ));
        };
        export::write(&case, self.output.as_deref(), app, out)?;
        let inputs = |bundle: &Bundle| bundle.events().iter().filter(|event| event.cause.is_none()).count();
        tell(format_args!("kept {} of {}", inputs(&case), count(inputs(bundle), "input")));
        Ok(Status::Fine)
    }
}

impl Check {
    fn fails(&self, bundle: &Bundle) -> Outcome<bool> {
        match self {
            Self::Invariants => Ok(bundle.violation()?.is_some()),
            Self::Agreement(scenarios) => {
                let mut engine = Engine::in_memory()?;
                let id = engine.import_bundle(bundle)?.session;
                let history = engine.history(&id)?;
                let recorded = Audit::new(id, &history);
                let audits = scenarios.iter().map(|scenario| decide_anew(&recorded, scenario));
                Ok(first_difference(&audits.collect::<Outcome<Vec<_>>>()?).is_some())
            }
            Self::Command(script) => command_fails(script, bundle),
        }
    }

    fn passing(&self) -> &'static str {
        match self {
            Self::Invariants => "every invariant holds; --policy and --check name other checks",
            Self::Agreement(_) => "the policies act alike on it",
            Self::Command(_) => "the command succeeds on it, and must fail",
        }
    }
}

/// Each run gets an empty journal, so a command may import the bundle.
fn command_fails(script: &str, bundle: &Bundle) -> Outcome<bool> {
    let run = || {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("bundle.jsonl");
        fs::write(&file, bundle.to_string())?;
        let mut shell = Command::new("sh");
        shell.args(["-c", script, "sh"]).arg(&file).env("GOVERNOR_JOURNAL", folder.path().join("journal.db"));
        shell.stdin(Stdio::null()).stdout(Stdio::null()).output()
    };
    let output = run().map_err(|error| Failure::input(format_args!("--check: {error}")))?;
    match output.status.code() {
        // The shell's own codes for a command that it could not run, which would fail on any bundle.
        Some(126 | 127) => {
            Err(Failure::input(format_args!("--check: {}", String::from_utf8_lossy(&output.stderr).trim())))
        }
        code => Ok(code != Some(0)),
    }
}
