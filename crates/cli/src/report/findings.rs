//! What the audit found in one session, and in all of them together.

use std::collections::{BTreeMap, BTreeSet};

use governor_core::input::{Ability, Mode};
use governor_core::{PolicyTable, SessionId, Timestamp};
use governor_engine::audit::{Audit, Outcome, Profile, Scenario};
use serde::Serialize;

/// How many sessions the sum ranks.
const DEAREST: usize = 10;

/// One session's figures. This is a line of `audit --json`.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Findings {
    pub session: SessionId,
    pub host: String,
    pub model: String,
    pub started: Timestamp,
    pub phase: String,
    /// The policy is not the built-in one of that phase.
    pub own_policy: bool,
    /// `govern` only if every decision was applied.
    pub mode: Mode,
    /// The decisions are not the recorded ones.
    pub what_if: bool,
    /// The host has no live integration.
    pub hypothetical: bool,
    #[serde(flatten)]
    pub profile: Profile,
    /// The share of the bill that `outcome` saves.
    pub saved: f64,
    pub outcome: Outcome,
    /// The outcome if the host could evict, where it cannot and the text is at hand.
    pub with_eviction: Option<Outcome>,
}

impl Findings {
    pub(crate) fn of(audit: &Audit<'_>, what_if: bool) -> Self {
        let (setup, outcome) = (audit.setup(), audit.outcome());
        let more_able = || {
            let mut scenario = Scenario::default();
            scenario.can = Some(&setup.can | &BTreeSet::from([Ability::Replace, Ability::Evict]));
            audit.under(&scenario).ok().map(|audit| audit.outcome())
        };
        let could_evict = setup.policy.enabled && setup.policy.evict && !setup.can.contains(&Ability::Evict);
        Self {
            session: audit.session().clone(),
            host: setup.host.clone(),
            model: audit.model().to_owned(),
            started: audit.started(),
            phase: setup.phase.clone(),
            own_policy: setup.policy != *PolicyTable::default().get(&setup.phase),
            mode: if outcome.proposed > 0 { Mode::Shadow } else { setup.mode },
            what_if,
            hypothetical: is_hypothetical(audit),
            profile: audit.profile(),
            saved: outcome.saved(),
            outcome,
            with_eviction: could_evict.then(more_able).flatten(),
        }
    }
}

/// Whether nothing could apply this session's decisions today.
pub(super) fn is_hypothetical(audit: &Audit<'_>) -> bool {
    audit.setup().imported && !governor_hosts::runs_live(&audit.setup().host)
}

/// The sum over sessions. Its size does not grow with their number.
#[derive(Default)]
pub(crate) struct Sum {
    pub sessions: u64,
    pub hosts: BTreeMap<String, u64>,
    pub hypothetical_hosts: BTreeSet<String>,
    pub phases: BTreeSet<String>,
    pub what_ifs: u64,
    pub profile: Profile,
    /// Over the sessions that were governed live.
    pub saved: Option<Outcome>,
    /// Over the others.
    pub would_save: Option<Outcome>,
    /// Over all.
    pub outcome: Outcome,
    /// The same, had every host been able to evict.
    pub with_eviction: Outcome,
    pub dearest: Vec<Findings>,
}

impl Sum {
    pub(crate) fn is_empty(&self) -> bool {
        self.sessions == 0
    }

    pub(crate) fn add(&mut self, findings: Findings) {
        self.sessions += 1;
        *self.hosts.entry(findings.host.clone()).or_default() += 1;
        self.hypothetical_hosts.extend(findings.hypothetical.then(|| findings.host.clone()));
        self.phases.insert(format!(
            "{}{}",
            findings.phase,
            if findings.own_policy { " (changed)" } else { "" }
        ));
        self.what_ifs += u64::from(findings.what_if);
        self.profile += findings.profile.clone();
        let part = if findings.mode == Mode::Govern { &mut self.saved } else { &mut self.would_save };
        *part.get_or_insert_default() += findings.outcome.clone();
        self.outcome += findings.outcome.clone();
        self.with_eviction += findings.with_eviction.as_ref().unwrap_or(&findings.outcome).clone();

        let bill = |findings: &Findings| findings.profile.bill.total.tokens;
        let place = self.dearest.partition_point(|other| bill(other) >= bill(&findings));
        self.dearest.insert(place, findings);
        self.dearest.truncate(DEAREST);
    }
}
