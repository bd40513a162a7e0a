//! Policies side by side.

use std::collections::BTreeSet;

use crate::session::{Audit, Difference, Outcome, Payment, first_difference};
use governor_core::budget::{Budget, Stop};
use governor_core::input::Ability;
use governor_core::{Decimal, SessionId};
use serde::Serialize;

use crate::session_report::is_hypothetical;

/// What one policy makes of one session.
#[derive(Debug, Clone, Serialize)]
pub struct PolicyResult {
    /// The policy's name.
    pub policy: String,
    /// What the host was taken to be able to do.
    pub can: BTreeSet<Ability>,
    /// The share of the bill that it saves.
    pub saved: f64,
    /// What its decisions come to.
    pub outcome: Outcome,
    /// Where its budgets would have stopped the session. The outcome is that of the whole session all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<BudgetStop>,
    #[serde(skip)]
    pub(crate) budget: Budget,
    #[serde(skip)]
    pub(crate) payments: Vec<Payment>,
}

/// The request that a budget would have refused.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BudgetStop {
    /// Its number in its session.
    pub request: u64,
    /// Why.
    #[serde(flatten)]
    pub stop: Stop,
    /// What the session spent from there on.
    pub later_usd: Decimal,
}

/// One session under several policies. This is a line of `whatif --json`.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionComparison {
    /// Its id.
    pub session: SessionId,
    /// The agent program.
    pub host: String,
    /// The governor has no way to run with this host.
    pub hypothetical: bool,
    /// Its model requests.
    pub requests: u64,
    /// A result for each policy.
    pub policies: Vec<PolicyResult>,
    /// Where the policies first act differently, if they do.
    pub first_difference: Option<Difference>,
    #[serde(skip)]
    pub(crate) spawned_by: Option<SessionId>,
}

impl SessionComparison {
    /// Compares `audits`, which are the `recorded` session under the policies with these names.
    pub fn of(recorded: &Audit<'_>, names: &[String], audits: &[Audit<'_>]) -> Self {
        let result = |(policy, audit): (&String, &Audit<'_>)| {
            let outcome = audit.figures().outcome();
            PolicyResult {
                policy: policy.clone(),
                can: audit.setup().can.clone(),
                saved: outcome.saved(),
                outcome,
                stopped: None,
                budget: audit.setup().policy.budget,
                payments: audit.figures().payments(),
            }
        };
        Self {
            session: recorded.session().clone(),
            host: recorded.setup().host.clone(),
            hypothetical: is_hypothetical(&recorded.setup().host, recorded.setup().imported),
            requests: recorded.figures().profile().requests,
            policies: names.iter().zip(audits).map(result).collect(),
            first_difference: first_difference(audits),
            spawned_by: recorded.spawned_by().cloned(),
        }
    }
}

/// How a saving is spread over sessions.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spread {
    /// The least in any session.
    pub worst: f64,
    /// The median.
    pub median: f64,
    /// The most.
    pub best: f64,
}

/// Several sessions under the same policies.
#[derive(Debug, Clone, Default)]
pub struct Comparison {
    /// The sessions.
    pub sessions: Vec<SessionComparison>,
}

impl Comparison {
    /// The outcome of all sessions under the policy at this position.
    pub fn outcome(&self, policy: usize) -> Outcome {
        let mut sum = Outcome::default();
        self.sessions
            .iter()
            .filter_map(|it| it.policies.get(policy))
            .for_each(|result| sum += result.outcome.clone());
        sum
    }

    /// How that policy's saving is spread over the sessions that made a request.
    pub fn spread(&self, policy: usize) -> Option<Spread> {
        let sessions = self.sessions.iter().filter(|session| session.requests > 0);
        let mut saved: Vec<_> =
            sessions.filter_map(|session| Some(session.policies.get(policy)?.saved)).collect();
        saved.sort_by(f64::total_cmp);
        let worst = *saved.first()?;
        let best = *saved.last()?;
        Some(Spread { worst, median: saved[(saved.len() - 1) / 2].midpoint(saved[saved.len() / 2]), best })
    }

    /// The sessions in which the policies act differently, each with the first place.
    pub fn differences(&self) -> impl Iterator<Item = (&SessionId, &Difference)> {
        self.sessions.iter().filter_map(|it| Some((&it.session, it.first_difference.as_ref()?)))
    }
}
