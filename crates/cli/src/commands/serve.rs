//! `governor serve`.

use std::io;

use governor_core::{Decimal, SessionId};
use governor_engine::budget::BudgetOptions;
use governor_engine::{Access, Engine};
use governor_hosts::json::{Lines, repair};

use crate::app::{App, now};
use crate::budgets;
use crate::failure::{Failure, Outcome};
use crate::policies::PolicyArgs;
use crate::terminal::Out;

/// Govern live sessions: one JSON input per line on stdin, one answer per line on stdout
///
/// Without --policy, a session uses the nearest .governor/policy.toml or .json at or above its folder.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    policy: PolicyArgs,
    /// The budget of each session, which `admit` keeps
    #[arg(long, env = budgets::VARIABLE, hide_env_values = true, value_name = "USD", value_parser = budgets::usd)]
    max_usd: Option<Decimal>,
    /// The session whose budget they all share. A host's extension names the first of its command
    #[arg(long, env = "GOVERNOR_BUDGET_OF", hide = true)]
    budget_of: Option<String>,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        if self.policy.policy.is_some() {
            self.policy.table()?;
        }
        let shared_with = self.budget_of.map(SessionId::from);
        let budget = BudgetOptions {
            is_shared: shared_with.is_some(),
            shared_with,
            ..budgets::options(app, self.max_usd)?
        };
        let mut engine = self.policy.govern_live(app.open(Access::Create)?).with_budget(budget);
        let mut lines = Lines::new(io::stdin().lock());
        while let Some(line) = lines.next_line().map_err(Failure::input)? {
            let answer = match line.bytes {
                Ok(bytes) => engine.answer(&repair(bytes), now()),
                Err(too_long) => Engine::refusal("too_large", &too_long.to_string()),
            };
            out.exact(&(answer + "\n"))?;
            out.flush()?;
        }
        Ok(())
    }
}
