//! The figures of one session, and of several together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use crate::TimeZone;
use crate::session::{Audit, Observed, Outcome, Profile, Scenario};
use governor_core::input::{Ability, Mode};
use governor_core::{PolicyTable, SessionId, Timestamp};
use serde::Serialize;

use crate::groups::Total;
use crate::ledger::SessionBill;
use crate::prices::PriceList;

/// What `governor run` lets the governor do to any host's requests.
pub const PROXY_ABILITIES: [Ability; 6] = [
    Ability::Replace,
    Ability::Evict,
    Ability::Condense,
    Ability::CondenseInTurn,
    Ability::Steer,
    Ability::Recall,
];

static BUILT_IN: LazyLock<PolicyTable> = LazyLock::new(governor_hosts::policies);

/// How many sessions a report ranks.
const DEAREST: usize = 10;

/// One session's figures. This is a line of `audit --json`.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionReport {
    /// Its id.
    pub session: SessionId,
    /// The agent program.
    pub host: String,
    /// The model that served most requests.
    pub model: String,
    /// The time of its first event.
    pub started: Timestamp,
    /// The key of its policy.
    pub phase: String,
    /// The policy is not the built-in one of that phase.
    pub own_policy: bool,
    /// `govern` only if every decision was applied.
    pub mode: Mode,
    /// The decisions are not the recorded ones.
    pub what_if: bool,
    /// The governor has no way to run with this host.
    pub hypothetical: bool,
    /// Where the tokens went.
    #[serde(flatten)]
    pub profile: Profile,
    /// The share of the bill that `outcome` saves.
    pub saved: f64,
    /// The part of `saved` that comes from the rule `cache`.
    pub saved_by_cache_rule: f64,
    /// What the decisions came to.
    pub outcome: Outcome,
    /// What the agent really did about hidden text, if it was governed live.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<Observed>,
    /// It could not be decided anew as under `governor run`, because text has been forgotten.
    #[serde(skip)]
    lacks_run_estimate: bool,
    /// The times of its first and last request.
    #[serde(skip)]
    period: Option<(Timestamp, Timestamp)>,
    /// Its counted requests, with the models that have no price.
    #[serde(skip)]
    pub total: Total,
    /// The copied requests that could not be counted.
    #[serde(skip)]
    pub uncounted: Total,
    /// The day on which it began.
    #[serde(skip)]
    pub day: Option<String>,
    /// The start of its first prompt.
    #[serde(skip)]
    pub title: Option<String>,
}

impl SessionReport {
    /// The figures of `audit`, which is that of `bill`, or a what-if of it.
    pub(crate) fn of(
        audit: &Audit<'_>,
        bill: &SessionBill,
        prices: &PriceList,
        zone: &TimeZone,
        what_if: bool,
    ) -> Self {
        let (setup, outcome) = (audit.setup(), audit.outcome());
        let times = || bill.requests.iter().map(|request| request.at).filter(|at| *at != Timestamp(0));
        Self {
            period: times().min().zip(times().max()),
            session: audit.session().clone(),
            host: setup.host.clone(),
            model: audit.model().to_owned(),
            started: audit.started(),
            phase: setup.phase.clone(),
            own_policy: setup.policy != *BUILT_IN.get(&setup.phase),
            mode: if outcome.proposed > 0 { Mode::Shadow } else { setup.mode },
            what_if,
            hypothetical: is_hypothetical(audit),
            profile: audit.profile(),
            saved: outcome.saved(),
            saved_by_cache_rule: outcome.saved_by_cache_rule(),
            outcome,
            observed: (setup.mode == Mode::Govern).then(|| audit.observed()).flatten(),
            lacks_run_estimate: audit.abilities_under_run().is_some_and(|can| can != setup.can),
            total: Total::of(bill, &bill.requests, prices),
            uncounted: Total::of(bill, &bill.uncounted, prices),
            day: zone.day(audit.started()).map(|day| day.to_string()),
            title: None,
        }
    }
}

impl Audit<'_> {
    /// What kept the rules from removing old text, as the end of a sentence; `None` if nothing did.
    pub fn obstacle_to_saving(&self) -> Option<&'static str> {
        let setup = self.setup();
        if !setup.policy.enabled {
            Some("the policy turns it off")
        } else if !setup.can.contains(&Ability::Recall) {
            Some(
                "the agent has no recall tool, and without one no old text may leave (examples/agent.py shows one)",
            )
        } else {
            None
        }
    }

    /// What the host of an imported session could do under `governor run`; `None` if the session ran live.
    pub fn abilities_under_run(&self) -> Option<BTreeSet<Ability>> {
        let setup = self.setup();
        setup.imported.then(|| &setup.can | &PROXY_ABILITIES.into())
    }

    /// An imported session as `governor run` would have decided it. If text has been forgotten, the recorded decisions
    /// are all that is known.
    #[must_use]
    pub fn under_run(self) -> Self {
        let can = self.abilities_under_run().filter(|can| *can != self.setup().can);
        let scenario = Scenario { can, ..Scenario::default() };
        scenario.can.as_ref().and_then(|_| self.under(&scenario).ok()).unwrap_or(self)
    }
}

/// Whether nothing could apply this session's decisions today.
pub(crate) fn is_hypothetical(audit: &Audit<'_>) -> bool {
    audit.setup().imported && governor_hosts::host_named(&audit.setup().host).is_none()
}

/// The sum over sessions. Its size does not grow with their number.
#[derive(Debug, Clone, Default)]
pub struct Report {
    /// How many sessions there are.
    pub sessions: u64,
    /// The same, by host.
    pub hosts: BTreeMap<String, u64>,
    /// The hosts with which the governor cannot run.
    pub hypothetical_hosts: BTreeSet<String>,
    /// The keys of the policies, each marked if it was changed.
    pub phases: BTreeSet<String>,
    /// How many sessions were decided anew.
    pub what_ifs: u64,
    /// Where the tokens went.
    pub profile: Profile,
    /// The counted requests, with the models that have no price.
    pub total: Total,
    /// The copied requests that could not be counted.
    pub uncounted: Total,
    /// The outcome of the sessions that were governed live.
    pub saved: Option<Outcome>,
    /// What the agents in those really did about hidden text.
    pub observed: Observed,
    /// The outcome of the other sessions.
    pub would_save: Option<Outcome>,
    /// The outcome of all.
    pub outcome: Outcome,
    /// The sessions whose saving under `governor run` is unknown, because text has been forgotten.
    pub without_run_estimate: u64,
    /// The same as `profile`, by host.
    pub(crate) by_host: BTreeMap<String, Profile>,
    /// The times of the first and the last request, or the range that the report was asked for.
    pub period: Option<(Timestamp, Timestamp)>,
    /// The session that saves least, and its share.
    pub worst: Option<(SessionId, f64)>,
    /// By host, the outcome of the sessions that were not governed.
    pub(crate) ungoverned: BTreeMap<String, Outcome>,
    /// The ten dearest sessions.
    pub dearest: Vec<SessionReport>,
}

impl Report {
    /// Adds a session.
    pub fn add(&mut self, session: SessionReport) {
        self.sessions += 1;
        *self.hosts.entry(session.host.clone()).or_default() += 1;
        self.hypothetical_hosts.extend(session.hypothetical.then(|| session.host.clone()));
        self.phases.insert(format!(
            "{}{}",
            session.phase,
            if session.own_policy { " (changed)" } else { "" }
        ));
        self.what_ifs += u64::from(session.what_if);
        self.profile += session.profile.clone();
        *self.by_host.entry(session.host.clone()).or_default() += session.profile.clone();
        self.period = self
            .period
            .into_iter()
            .chain(session.period)
            .reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
        self.total += &session.total;
        self.uncounted += &session.uncounted;
        self.observed += session.observed.unwrap_or_default();
        let was_live = session.mode == Mode::Govern;
        *(if was_live { &mut self.saved } else { &mut self.would_save }).get_or_insert_default() +=
            session.outcome.clone();
        self.outcome += session.outcome.clone();

        self.without_run_estimate += u64::from(session.lacks_run_estimate);
        if !was_live && !session.lacks_run_estimate && !session.hypothetical {
            *self.ungoverned.entry(session.host.clone()).or_default() += session.outcome.clone();
        }
        if session.profile.requests > 0 && self.worst.as_ref().is_none_or(|(_, worst)| session.saved < *worst)
        {
            self.worst = Some((session.session.clone(), session.saved));
        }

        let bill = |session: &SessionReport| session.profile.bill.total.rank();
        let place = self.dearest.partition_point(|other| bill(other) >= bill(&session));
        self.dearest.insert(place, session);
        self.dearest.truncate(DEAREST);
    }
}
