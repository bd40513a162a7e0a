//! What the user is told about a budget.

use governor_core::budget::{Gauge, LimitKind, Stop};
use governor_core::{Decimal, SessionId};

/// What a session may spend further, in the suggested command, unless its own budget has stopped it.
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

/// A request that is refused.
pub(super) struct Refusal<'a> {
    pub stop: Stop,
    /// What its session has spent, with all that share its budget.
    pub session_usd: Decimal,
    /// Its session uses the budget of another.
    pub is_shared: bool,
    pub model: &'a str,
    pub session: &'a SessionId,
    pub journal_option: &'a str,
}

impl Refusal<'_> {
    /// Some hosts show it inside JSON, so it is one line without quotation marks.
    pub(super) fn message(&self) -> String {
        let session = shlex::try_quote(self.session.as_str()).unwrap_or_default();
        let command = format!("governor on {session}{}", self.journal_option);
        let reason = match self.stop {
            Stop::Spent(gauge) => format!(
                "{}. To go on, raise what the session may spend in all with `{command} --max-usd {}`, and give a new prompt",
                self.describe_spent(gauge),
                self.suggested_budget(gauge),
            ),
            Stop::NoPrice => format!(
                "a budget is set, and the model {} has no price. Give it a table in ~/.config/governor/models.toml with \
                 usdPerMillion, its price for a million input tokens, and start the governor again",
                self.model
            ),
            Stop::Loop { calls } => format!(
                "the agent is going in circles: {calls} calls have ended in the same way, with nothing changed in between. \
                 To go on, give it a new prompt, or run `{command}`"
            ),
        };
        format!("The governor refused this request, because {reason}.")
    }

    fn suggested_budget(&self, gauge: Gauge) -> f64 {
        let further = match gauge.limit {
            _ if gauge.most == Decimal::default() => USUAL_RAISE,
            LimitKind::Session => gauge.most,
            LimitKind::Day => gauge.most.min(USUAL_RAISE),
            LimitKind::Share => USUAL_RAISE,
        };
        (f64::from(self.session_usd + further) * 100.0).ceil() / 100.0
    }

    fn describe_spent(&self, gauge: Gauge) -> String {
        let [used, most, own] = [gauge.used, gauge.most, self.session_usd].map(|usd| dollars(usd.into()));
        match gauge.limit {
            LimitKind::Session if self.is_shared => {
                format!("the sessions that share a budget of {most} have spent {used}")
            }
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
}
