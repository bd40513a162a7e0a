//! `governor whatif`.

use std::collections::BTreeSet;
use std::path::Path;

use governor_core::input::Ability;
use governor_core::{PolicyTable, SessionId};
use governor_engine::Engine;
use governor_engine::audit::{Audit, Scenario};

use super::audit::{decide_anew, for_each_session};
use crate::app::App;
use crate::batches::{self, Batch};
use crate::failure::{Failure, Outcome, Status};
use crate::format::count;
use crate::policies::{self, PolicyArgs};
use crate::report::Comparison;
use crate::terminal::{Out, tell};

/// Set policies side by side over recorded sessions, and name the first decision at which they part
///
/// The journal is only read.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Sessions or bundles [default: every session]
    #[arg(value_name = "SESSION|BUNDLE")]
    names: Vec<String>,
    /// A policy file, or a built-in phase such as default or off. Alone, it is set beside what was recorded
    #[arg(long = "policy", required = true, value_name = "FILE|KEY")]
    policies: Vec<String>,
    /// The phase to look up in the policy files [default: each session's own]
    #[arg(long, value_name = "KEY")]
    phase: Option<String>,
    /// What the host is able to do: any of replace, evict, steer, compact, recall [default: as recorded]
    #[arg(long, value_delimiter = ',', value_parser = ability, value_name = "ABILITY,…")]
    can: Option<Vec<Ability>>,
    /// Exit with 1 if the policies part anywhere
    #[arg(long)]
    check: bool,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let mut scenarios = Vec::new();
        for name in &self.policies {
            let mut scenario = scenario(name, self.phase.as_deref())?;
            scenario.can = self.can.clone().map(BTreeSet::from_iter);
            scenarios.push(scenario);
        }
        let mut batches = batches::resolve(app, &self.names)?;
        for Batch { engine, sessions } in batches.iter_mut().filter(|_| self.names.is_empty()) {
            pass_over_forgotten(engine, sessions)?;
        }
        if batches.iter().all(|batch| batch.sessions.is_empty()) {
            return Err(Failure::input(
                "the journal has no sessions to decide anew: `governor import PATH` adds some",
            ));
        }

        let beside_recorded = scenarios.len() == 1;
        let mut comparison =
            Comparison::of(beside_recorded.then(|| "recorded".to_owned()).into_iter().chain(self.policies));
        let mut status = Status::Fine;
        for Batch { engine, sessions } in batches {
            status = status.max(for_each_session(app, &sessions, |session| {
                let history = engine.history(session)?;
                let recorded = || Audit::new(session.clone(), &history);
                let base = recorded();
                let anew = scenarios.iter().map(|scenario| decide_anew(&base, scenario));
                let audits = beside_recorded.then(|| Ok(recorded())).into_iter().chain(anew);
                let line = comparison.add(&base, &audits.collect::<Outcome<Vec<_>>>()?);
                if app.json { out.json(&line) } else { Ok(()) }
            })?);
        }
        if !app.json && !comparison.is_empty() {
            comparison.print(out)?;
        }
        Ok(status.max(Status::of_check(!(self.check && comparison.has_parted()))))
    }
}

fn pass_over_forgotten(engine: &Engine, sessions: &mut Vec<SessionId>) -> Outcome<()> {
    let forgotten = engine.sessions()?.into_iter().filter(|session| session.summary.forgotten);
    let forgotten: BTreeSet<_> = forgotten.map(|session| session.id).collect();
    sessions.retain(|session| !forgotten.contains(session));
    if !forgotten.is_empty() {
        tell(format_args!("note: passed over {}", count(forgotten.len(), "forgotten session")));
    }
    Ok(())
}

/// What `--policy NAME` means: a built-in phase, or else `phase` in a policy file.
pub(super) fn scenario(name: &str, phase: Option<&str>) -> Outcome<Scenario> {
    let mut scenario = Scenario::default();
    if let Some((phase, _)) =
        PolicyTable::default().iter().find(|(phase, _)| phase.eq_ignore_ascii_case(name))
    {
        scenario.phase = Some(phase.to_owned());
        return Ok(scenario);
    }
    let path = Path::new(name);
    if !path.try_exists().unwrap_or(true) {
        return Err(Failure::in_file(
            path,
            "there is no such file, and no such phase in `governor policy show`",
        ));
    }
    let table = policies::read(path)?;
    scenario.phase = phase.map(str::to_owned);
    PolicyArgs { policy: None, phase: scenario.phase.clone() }.warn_of_unknown_phase(&table);
    scenario.policies = Some(table);
    Ok(scenario)
}

fn ability(name: &str) -> Result<Ability, serde_json::Error> {
    serde_json::from_value(name.trim().to_lowercase().into())
}
