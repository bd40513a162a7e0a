//! What the user is told about a budget.

use governor_core::budget::{Gauge, LimitKind, Spending, Stop};
use governor_core::{Decimal, SessionId};

/// What a session may spend further, in the suggested command, if no budget in dollars has stopped it.
const USUAL_RAISE: Decimal = Decimal::percent(500);

/// An amount with as many digits as its size needs.
pub fn dollars(usd: f64) -> String {
    let digits = if usd == 0.0 { 2 } else { 2 + usize::from(usd < 0.1) + usize::from(usd < 0.001) };
    format!("${usd:.digits$}")
}

/// As in `$3.20 left today`.
pub fn describe_left(gauge: Gauge) -> String {
    let when = if gauge.limit == LimitKind::Day { " today" } else { "" };
    format!("{} left{when}", dollars(gauge.left().into()))
}

/// The message of a refusal. Some hosts show it inside JSON, so it is one line without quotation marks.
pub(super) fn refusal(
    stop: Stop,
    spending: &Spending,
    model: &str,
    session: &SessionId,
    journal_option: &str,
) -> String {
    let command =
        format!("governor on {}{journal_option}", shlex::try_quote(session.as_str()).unwrap_or_default());
    let reason = match stop {
        Stop::Spent(gauge) => {
            let further = if gauge.limit == LimitKind::Share { USUAL_RAISE } else { gauge.most };
            let suggested = (f64::from(spending.session_usd + further) * 100.0).ceil() / 100.0;
            format!(
                "{}. To go on, run `{command} --max-usd {suggested}`, which is what the session may then spend in all, and continue it",
                describe_spent(gauge, spending)
            )
        }
        Stop::NoPrice => format!(
            "a budget is set, and the model {model} has no price. Give it a table in ~/.config/governor/models.toml with \
             usdPerMillion, its price for a million input tokens, and start the governor again"
        ),
        Stop::Loop { calls } => format!(
            "the agent is going in circles: {calls} calls have ended in the same way, with nothing changed in between. \
             To go on, give it a new prompt, or run `{command}`"
        ),
    };
    format!("The governor refused this request, because {reason}.")
}

fn describe_spent(gauge: Gauge, spending: &Spending) -> String {
    let [used, most, own] = [gauge.used, gauge.most, spending.session_usd].map(|usd| dollars(usd.into()));
    match gauge.limit {
        LimitKind::Session => format!("the session has spent {used} of its budget of {most}"),
        LimitKind::Day => {
            format!("{used} of today's budget of {most} is spent. This session has spent {own}")
        }
        LimitKind::Share => format!(
            "{}% of the subscription's limit is used, and the budget is {}%. This session has spent {own} at list prices",
            gauge.used.times(100),
            gauge.most.times(100)
        ),
    }
}
