//! `governor shrink`.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use governor_audit::session::{Audit, Entry, Scenario, difference_at, first_difference};
use governor_audit::{PriceList, SessionBill};
use governor_core::Timestamp;
use governor_core::decision::Rule;
use governor_engine::{Bundle, Engine, Fact, History};
use governor_import::read_bundles;

use super::audit::decide_anew;
use super::{export, whatif};
use crate::app::App;
use crate::failure::{Failure, Outcome, Status};
use crate::format::count;
use crate::sharing::SharingArgs;
use crate::terminal::{Out, tell};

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

enum Check {
    Invariants,
    Agreement(Vec<Scenario>),
    Command(String),
}

/// How a check failed. A smaller bundle counts only if it fails in the same way.
#[derive(PartialEq)]
enum Symptom {
    /// An invariant is broken, in these words. Numbers are left out, because they change as inputs go.
    Violation(String),
    /// About this input, each policy applies these rules.
    Difference { at: Timestamp, input: Box<Fact>, rules: Vec<BTreeSet<Option<Rule>>> },
    /// The command exits with this status.
    Exit(Option<i32>),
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
        let [bundle] = &self.sharing.mask(read_bundles(&self.bundle)?)?[..] else {
            return Err(Failure::in_file(&self.bundle, "it holds several sessions: export one"));
        };
        let symptom = check.symptom(bundle, |history| {
            let turn_of = |seq| history.turns().iter().rfind(|turn| turn.seq <= seq).map(|turn| turn.seq);
            self.event.map(|seq| turn_of(seq).unwrap_or(seq))
        })?;
        let fails_alike = |candidate: &Bundle| {
            let same_input = |history: &History<'_>| {
                let Some(Symptom::Difference { at, input, .. }) = &symptom else { return None };
                let turn = history.turns().iter().find(|turn| (turn.at, &turn.fact) == (*at, input));
                // No event has the number 0, so a candidate without the input has no difference about it.
                Some(turn.map_or(0, |turn| turn.seq))
            };
            Outcome::Ok(symptom.is_some() && check.symptom(candidate, same_input)? == symptom)
        };
        let Some(case) = bundle.shrink(fails_alike)? else {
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
    /// How the check fails on a bundle, if it does. `input` may name the event about which policies must differ.
    fn symptom(
        &self,
        bundle: &Bundle,
        input: impl Fn(&History<'_>) -> Option<u64>,
    ) -> Outcome<Option<Symptom>> {
        let scenarios = match self {
            Self::Invariants => {
                let words =
                    bundle.violation()?.map(|violation| violation.to_string().replace(char::is_numeric, ""));
                return Ok(words.map(Symptom::Violation));
            }
            Self::Command(script) => return run_command(script, bundle),
            Self::Agreement(scenarios) => scenarios,
        };
        let mut engine = Engine::in_memory()?;
        let id = engine.import_bundle(bundle)?.session;
        let history = engine.history(&id)?;
        let (bill, prices) =
            (SessionBill::load(&engine, &engine.find_session(id.as_str())?)?, PriceList::default());
        let recorded = Audit::new(&bill, &history, &prices).without_text();
        let audits =
            scenarios.iter().map(|scenario| decide_anew(&recorded, scenario)).collect::<Outcome<Vec<_>>>()?;
        let difference =
            input(&history).map_or_else(|| first_difference(&audits), |seq| difference_at(&audits, seq));
        Ok(difference.and_then(|difference| {
            let turn = history.turns().iter().find(|turn| turn.seq == difference.seq)?;
            let rules = |entries: &Vec<Entry>| entries.iter().map(|entry| entry.rule).collect();
            let (input, rules) = (turn.fact.clone().into(), difference.decisions.iter().map(rules).collect());
            Some(Symptom::Difference { at: turn.at, input, rules })
        }))
    }

    fn passing(&self) -> &'static str {
        match self {
            Self::Invariants => "every invariant holds; --policy and --check name other checks",
            Self::Agreement(_) => "the policies act alike on it, or on the event that was named",
            Self::Command(_) => "the command succeeds on it, and must fail",
        }
    }
}

/// Each run gets an empty journal, so a command may import the bundle.
fn run_command(script: &str, bundle: &Bundle) -> Outcome<Option<Symptom>> {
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
        code => Ok((code != Some(0)).then_some(Symptom::Exit(code))),
    }
}
