//! `governor shrink`.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use governor_audit::Disagreement;
use governor_engine::Bundle;
use governor_import::read_bundles;

use super::{export, whatif};
use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::format::count;
use crate::sharing::SharingArgs;
use crate::terminal::Out;

/// Remove inputs from a bundle for as long as a check still fails in the same way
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
    /// Keep the policies' difference about this event, from `governor log` [default: their first difference]
    #[arg(long, value_name = "SEQ", requires = "policies")]
    event: Option<u64>,
    /// The check is that this shell command succeeds. It gets a bundle's path in place of {}, or at its end
    #[arg(long, value_name = "COMMAND", conflicts_with = "policies")]
    check: Option<String>,
    /// The file to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    sharing: SharingArgs,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        if self.policies.len() == 1 {
            return Err(bad_input!("--policy: name two policies that act differently"));
        }
        let scenarios = self.policies.iter().map(|name| whatif::scenario(name, self.phase.as_deref()));
        let scenarios: Vec<_> = scenarios.collect::<Outcome<_>>()?;
        let [bundle] = &self.sharing.mask(read_bundles(&self.bundle)?)?[..] else {
            return Err(Failure::in_file(&self.bundle, "it holds several sessions: export one"));
        };
        let (case, if_none) = if let Some(command) = &self.check {
            (
                shrink_alike(bundle, |bundle| failed_status(command, bundle))?,
                "the command succeeds on it, and must fail",
            )
        } else if scenarios.is_empty() {
            (
                shrink_alike(bundle, violation)?,
                "every invariant holds; --policy and --check name other checks",
            )
        } else {
            let found = Disagreement::find(bundle, &scenarios, self.event)?;
            let case = bundle
                .shrink(|smaller| found.as_ref().map_or(Ok(false), |it| it.is_in(smaller, &scenarios)))?;
            (case, "the policies act alike on it, or on the event that was named")
        };
        let case =
            case.ok_or_else(|| Failure::in_file(&self.bundle, format!("nothing to shrink: {if_none}")))?;
        export::write(&case, self.output.as_deref(), app, out)?;
        tell!("kept {} of {}", case.inputs(), count(bundle.inputs(), "input"));
        Ok(())
    }
}

/// The smallest bundle on which `check` finds the same failure as on this one; `None` if it finds none.
fn shrink_alike<T: PartialEq>(
    bundle: &Bundle,
    check: impl Fn(&Bundle) -> Outcome<Option<T>>,
) -> Outcome<Option<Bundle>> {
    let failure = check(bundle)?;
    bundle.shrink(|smaller| Ok(failure.is_some() && check(smaller)? == failure))
}

/// The invariant that a bundle breaks.
fn violation(bundle: &Bundle) -> Outcome<Option<String>> {
    Ok(bundle.violation()?.map(|violation| violation.broken().to_owned()))
}

/// The exit code of a command that fails on a bundle. Each run gets an empty journal, so it may import the bundle.
fn failed_status(command: &str, bundle: &Bundle) -> Outcome<Option<Option<i32>>> {
    let script = &if command.contains("{}") {
        command.replace("{}", r#""$1""#)
    } else {
        format!(r#"{} "$1""#, command.trim_end())
    };
    let run = || {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("bundle.jsonl");
        fs::write(&file, bundle.to_string())?;
        let mut shell = Command::new("sh");
        shell.args(["-c", script, "sh"]).arg(&file).env("GOVERNOR_JOURNAL", folder.path().join("journal.db"));
        shell.stdin(Stdio::null()).stdout(Stdio::null()).output()
    };
    let output = run().map_err(|error| bad_input!("--check: {error}"))?;
    match output.status.code() {
        // The shell's own codes for a command that it could not run, which would fail on any bundle.
        Some(126 | 127) => Err(bad_input!("--check: {}", String::from_utf8_lossy(&output.stderr).trim())),
        code => Ok((code != Some(0)).then_some(code)),
    }
}
