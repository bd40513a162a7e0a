//! Policies side by side.

use std::collections::BTreeSet;

use crate::session::{Audit, Difference, Outcome, first_difference};
use governor_core::SessionId;
use governor_core::input::Ability;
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
            }
        };
        Self {
            session: recorded.session().clone(),
            host: recorded.setup().host.clone(),
            hypothetical: is_hypothetical(&recorded.setup().host, recorded.setup().imported),
            requests: recorded.figures().profile().requests,
            policies: names.iter().zip(audits).map(result).collect(),
            first_difference: first_difference(audits),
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
        let (worst, best) = (*saved.first()?, *saved.last()?);
        Some(Spread { worst, median: saved[(saved.len() - 1) / 2].midpoint(saved[saved.len() / 2]), best })
    }

    /// The sessions in which the policies act differently, each with the first place.
    pub fn differences(&self) -> impl Iterator<Item = (&SessionId, &Difference)> {
        self.sessions.iter().filter_map(|it| Some((&it.session, it.first_difference.as_ref()?)))
    }
}
