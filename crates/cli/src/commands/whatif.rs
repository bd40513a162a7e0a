//! `governor whatif`.

use std::collections::BTreeSet;
use std::path::Path;

use governor_audit::session::{Audit, Scenario};
use governor_audit::summary::ComparisonSummary;
use governor_audit::{Comparison, PolicyResult, SessionComparison};
use governor_core::input::Ability;
use governor_core::{Decimal, PolicyTable, SessionId};
use governor_engine::Engine;

use crate::app::App;
use crate::batches::{self, Batch};
use crate::failure::{Outcome, Status};
use crate::filters::{FilterArgs, PriceArgs};
use crate::format::count;
use crate::journal::open_whole;
use crate::policies::{self, PolicyArgs};
use crate::report::print_comparison;
use crate::terminal::Out;

/// Compare policies on recorded sessions, and name the first decision at which they differ
///
/// No session is changed.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Sessions or bundles [default: every session]
    #[arg(value_name = "SESSION|BUNDLE")]
    names: Vec<String>,
    /// A policy file, or a built-in policy such as default or off. Alone, it is set beside what was recorded
    #[arg(long = "policy", value_name = "FILE|KEY", default_values = ["default", "careful", "lean"])]
    policies: Vec<String>,
    /// The phase to look up in the policy files [default: each session's own]
    #[arg(long, value_name = "KEY")]
    phase: Option<String>,
    /// What the host is able to do: any of replace, evict, condense, condense_in_turn, steer, compact, recall [default: as recorded]
    #[arg(long, value_delimiter = ',', value_parser = ability, value_name = "ABILITY,…")]
    can: Option<Vec<Ability>>,
    /// Assume the abilities that the governor has under this command
    #[arg(long = "as", value_name = "COMMAND", ignore_case = true, conflicts_with = "can")]
    command: Option<Command>,
    /// The price of a cache read as a multiple of plain input, such as 0.05 [default: each model's own]
    #[arg(long, value_parser = read_price, value_name = "RATIO")]
    read_price: Option<Decimal>,
    /// Show where this budget would have stopped each session, as the policies' own budgets do
    #[arg(long, value_name = "USD", value_parser = crate::budgets::usd)]
    max_usd: Option<Decimal>,
    /// Exit with 1 if the policies differ anywhere
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    prices: PriceArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Command {
    Run,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let prices = self.prices.read(app)?;
        let (filter, _) = self.filter.resolve()?;
        let mut can = self.can.map(BTreeSet::from_iter);
        // A host that condenses must let the model recall what left.
        can.iter_mut()
            .filter(|can| can.contains(&Ability::Condense))
            .for_each(|can| _ = can.insert(Ability::Recall));
        let mut scenarios = Vec::new();
        for name in &self.policies {
            scenarios.push(Scenario {
                can: can.clone(),
                read_price: self.read_price,
                max_usd: self.max_usd,
                ..scenario(name, self.phase.as_deref())?
            });
        }
        if self.names.is_empty() {
            open_whole(app)?;
        }
        let mut batches = batches::resolve(app, &self.names)?;
        for batch in &mut batches {
            if self.names.is_empty() {
                let Batch { engine, sessions } = batch;
                pass_over_forgotten(engine, sessions)?;
            } else if self.max_usd.is_some() {
                // A session's budget covers its sub-agents.
                add_sub_agents(batch)?;
            }
        }
        if batches.iter().all(|batch| batch.sessions.is_empty()) {
            return Err(bad_input!(
                "the journal has no sessions to decide anew: `governor import PATH` adds some",
            ));
        }

        let beside_recorded = scenarios.len() == 1;
        let names: Vec<_> =
            beside_recorded.then(|| "recorded".to_owned()).into_iter().chain(self.policies).collect();
        let mut comparison = Comparison::default();
        let mut status = Status::Fine;
        for batch in batches {
            let (ledger, read) = batch.ledger(app)?;
            self.prices.warn_if_unmatched(&prices, ledger.sessions());
            let (sessions, decided) =
                batch.audit_each(app, ledger.filtered(&filter).sessions(), |engine, bill| {
                    let _moment = engine.journal().freeze().map_err(governor_engine::Error::from)?;
                    let history = engine.history(&bill.id)?;
                    let recorded = Audit::new(bill, &history, &prices);
                    let anew = scenarios.iter().map(|scenario| match self.command {
                        Some(Command::Run) => {
                            let can = Some(&recorded.setup().can | &Ability::OF_PROXY.into());
                            recorded.under(&Scenario { can, ..scenario.clone() })
                        }
                        None => recorded.under(scenario),
                    });
                    let as_recorded = beside_recorded.then(|| Ok(Audit::new(bill, &history, &prices)));
                    let audits: Vec<_> = as_recorded.into_iter().chain(anew).collect::<Result<_, _>>()?;
                    Ok(SessionComparison::of(&recorded, &names, &audits))
                })?;
            comparison.sessions.extend(sessions);
            status = status.max(read).max(decided);
        }
        comparison.find_budget_stops();
        if out.wants_json {
            comparison.sessions.iter().try_for_each(|session| out.json(session))?;
        } else if !comparison.sessions.is_empty() {
            print_comparison(out, ComparisonSummary::of(&comparison, &names))?;
            let lacks_abilities = |it: &PolicyResult| !it.can.is_superset(&Ability::OF_PROXY.into());
            let mut results = comparison.sessions.iter().flat_map(|session| &session.policies);
            if can.is_none() && results.any(lacks_abilities) {
                tell!(
                    "note: each host has its recorded abilities. For those of `governor run`, add --as run"
                );
            }
        } else if status == Status::Fine {
            tell!("note: no request passes the filters");
        }
        Ok(status.max(Status::of_check(!(self.check && comparison.differences().next().is_some()))))
    }
}

fn add_sub_agents(batch: &mut Batch) -> Outcome<()> {
    for session in batch.sessions.clone() {
        for member in batch.engine.family(&session)? {
            if member.summary.sub_agent && !batch.sessions.contains(&member.id) {
                batch.sessions.push(member.id);
            }
        }
    }
    Ok(())
}

fn pass_over_forgotten(engine: &Engine, sessions: &mut Vec<SessionId>) -> Outcome<()> {
    let forgotten = engine.sessions()?.into_iter().filter(|session| session.summary.forgotten);
    let forgotten: BTreeSet<_> = forgotten.map(|session| session.id).collect();
    sessions.retain(|session| !forgotten.contains(session));
    if !forgotten.is_empty() {
        tell!("note: passed over {}", count(forgotten.len(), "forgotten session"));
    }
    Ok(())
}

/// What `--policy NAME` means: a built-in phase, or else `phase` in a policy file.
pub(super) fn scenario(name: &str, phase: Option<&str>) -> Outcome<Scenario> {
    let path = Path::new(name);
    let phase = phase.map(str::to_owned);
    if PolicyTable::default().has_phase(name) {
        return Ok(Scenario { phase: Some(name.to_lowercase()), ..Scenario::default() });
    } else if !path.try_exists().unwrap_or(true) {
        return Err(bad_input!("{name}: there is no such file, and no such phase in `governor policy show`"));
    }
    let table = policies::read(path)?;
    PolicyArgs { policy: None, phase: phase.clone() }.warn_of_unknown_phase(&table);
    Ok(Scenario { policies: Some(table), phase, ..Scenario::default() })
}

fn ability(name: &str) -> Result<Ability, serde_json::Error> {
    serde_json::from_value(name.trim().to_lowercase().into())
}

fn read_price(ratio: &str) -> Result<Decimal, &'static str> {
    let ratio = ratio.trim().parse::<f64>().ok().filter(|ratio| *ratio <= 1.0);
    ratio.and_then(|ratio| ratio.try_into().ok()).ok_or("give a number from 0 to 1, such as 0.05")
}
