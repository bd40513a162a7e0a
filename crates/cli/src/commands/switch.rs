//! `governor off` and `governor on`.

use governor_audit::labels::dollars;
use governor_core::Decimal;
use governor_engine::Access;
use serde_json::json;

use crate::app::{App, now};
use crate::budgets;
use crate::failure::Outcome;
use crate::journal::find_session_to_change;
use crate::last::describe;
use crate::terminal::Out;

/// Send a session's own history again, and change nothing more in it or its sub-agents
///
/// A budget still holds.
#[derive(clap::Args)]
pub(crate) struct OffArgs {
    /// The session's id, the start of one, or `last`
    session: String,
}

/// Govern a session again after `governor off` or a rejected edit, or let it go on after a refusal
#[derive(clap::Args)]
pub(crate) struct OnArgs {
    /// The session's id, the start of one, or `last`
    session: String,
    /// What the session may spend in all. After a stop at the day's budget or a subscription's share, it may pass that until midnight
    #[arg(long, value_name = "USD", value_parser = budgets::usd)]
    max_usd: Option<Decimal>,
}

impl OffArgs {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let mut engine = app.without_prices().open(Access::Existing)?;
        let found = find_session_to_change(app, &engine, &self.session)?;
        engine.switch(&found.id, now(), false)?;
        let mut text = format!("From its next request, {} sends its own history.", describe(&engine, &found));
        if engine.current(&found.id)?.governor().outline().is_some() {
            text += " If that does not fit the window, it stays condensed until the agent compacts.";
        }
        out.json_or_line(&json!({"session": found.id, "on": false}), text)
    }
}

impl OnArgs {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let mut engine = app.without_prices().open(Access::Existing)?;
        let found = find_session_to_change(app, &engine, &self.session)?;
        let name = describe(&engine, &found);
        let mut answer = json!({"session": found.id, "on": true});
        let mut text = format!("From its next request, {name} is governed again.");
        if let Some(usd) = self.max_usd {
            let spent = engine.raise_budget(&found.id, now(), usd)?;
            answer["maxUsd"] = json!(usd);
            answer["spentUsd"] = json!(spent);
            text = format!(
                "From its next request, {name} may spend {} in all. It has spent {}",
                dollars(usd.into()),
                dollars(spent.into())
            );
            text += if spent < usd { "." } else { " already, so that request will be refused." };
        } else if engine.limit_that_stopped(&found.id)?.is_some() {
            text += " Its last request was refused at a budget, which only --max-usd raises.";
        }
        engine.switch(&found.id, now(), true)?;
        out.json_or_line(&answer, text)
    }
}
