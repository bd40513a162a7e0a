//! The figures of one session, and of several together.

use std::collections::{BTreeMap, BTreeSet};

use crate::session::{Audit, Observed, Outcome, Profile, Scenario};
use governor_core::input::{Ability, Mode};
use governor_core::{PolicyTable, SessionId, Timestamp};
use serde::Serialize;

use crate::groups::Total;
use crate::ledger::SessionBill;
use crate::prices::PriceList;

/// What `governor run` lets the governor do to any host's requests.
pub const PROXY_ABILITIES: [Ability; 5] =
    [Ability::Replace, Ability::Evict, Ability::Condense, Ability::Steer, Ability::Recall];

/// The hosts that the governor can run inside or in front of.
const LIVE_HOSTS: [&str; 5] = ["pi", "claude-code", "codex", "opencode", "gemini-cli"];

/// How many sessions a report ranks.
const DEAREST: usize = 10;

/// One session's figures. This is a line of `audit --json`.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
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
    /// What the decisions came to.
    pub outcome: Outcome,
    /// The outcome if the host could evict, once [`SessionReport::try_eviction`] has found one.
    pub with_eviction: Option<Outcome>,
    /// What the agent really did about hidden text, if it was governed live.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<Observed>,
    /// The outcome under `governor run`, once [`SessionReport::try_proxy`] has found one.
    #[serde(skip)]
    pub with_proxy: Option<Outcome>,
    /// That outcome cannot be worked out, because text has been forgotten.
    #[serde(skip)]
    lacks_proxy_estimate: bool,
    /// Its counted requests, with the models that have no price.
    #[serde(skip)]
    pub total: Total,
    /// The copied requests that could not be counted.
    #[serde(skip)]
    pub uncounted: Total,
    /// The start of its first prompt, if the caller has filled that in.
    #[serde(skip)]
    pub title: Option<String>,
}

impl SessionReport {
    /// The figures of `audit`, which is that of `bill`, or a what-if of it.
    pub fn of(audit: &Audit<'_>, bill: &SessionBill, prices: &PriceList, what_if: bool) -> Self {
        let (setup, outcome) = (audit.setup(), audit.outcome());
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
            with_eviction: None,
            observed: (setup.mode == Mode::Govern).then(|| audit.observed()).flatten(),
            with_proxy: None,
            lacks_proxy_estimate: false,
            total: Total::of(bill, &bill.requests, prices),
            uncounted: Total::of(bill, &bill.uncounted, prices),
            title: None,
        }
    }

    /// Decides the session anew as if its host could evict, unless it can or its text is forgotten.
    pub fn try_eviction(&mut self, audit: &Audit<'_>) {
        let setup = audit.setup();
        if setup.policy.enabled && setup.policy.evict && !setup.can.contains(&Ability::Evict) {
            self.with_eviction = outcome_with(audit, &setup.can | &[Ability::Replace, Ability::Evict].into());
        }
    }

    /// Decides the session anew as if it had gone through the proxy, unless it had all that the proxy offers.
    pub fn try_proxy(&mut self, audit: &Audit<'_>) {
        let setup = audit.setup();
        if !setup.policy.enabled || setup.can.is_superset(&PROXY_ABILITIES.into()) {
            return;
        }
        // An estimate lacks the recalls that a live agent really made. That alone is no gain of the proxy's.
        let has_real_recalls = self.mode == Mode::Govern && self.outcome.recalls > 0;
        let without_proxy = has_real_recalls.then(|| outcome_with(audit, setup.can.clone())).flatten();
        let with_proxy = outcome_with(audit, PROXY_ABILITIES.into());
        self.lacks_proxy_estimate = with_proxy.is_none();
        self.with_proxy = with_proxy
            .filter(|with_proxy| without_proxy.is_none_or(|without| without.governed != with_proxy.governed));
    }
}

fn outcome_with(audit: &Audit<'_>, can: BTreeSet<Ability>) -> Option<Outcome> {
    let mut scenario = Scenario::default();
    scenario.can = Some(can);
    audit.under(&scenario).ok().map(|audit| audit.outcome())
}

/// Whether nothing could apply this session's decisions today.
pub(crate) fn is_hypothetical(audit: &Audit<'_>) -> bool {
    audit.setup().imported && !LIVE_HOSTS.contains(&&*audit.setup().host)
}

/// The sum over sessions. Its size does not grow with their number.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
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
    /// The same, had every session gone through the proxy.
    pub with_proxy: Outcome,
    /// The sessions for which that is unknown, because text has been forgotten.
    pub without_proxy_estimate: u64,
    /// By host, the bill as it was and as the proxy would have made it, for the sessions that it could improve.
    pub(crate) proxy_gains: BTreeMap<String, Outcome>,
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
        self.total += &session.total;
        self.uncounted += &session.uncounted;
        self.observed += session.observed.unwrap_or_default();
        let was_live = session.mode == Mode::Govern;
        *(if was_live { &mut self.saved } else { &mut self.would_save }).get_or_insert_default() +=
            session.outcome.clone();
        self.outcome += session.outcome.clone();

        let mut with_proxy = session.with_proxy.as_ref().unwrap_or(&session.outcome).clone();
        self.with_proxy += with_proxy.clone();
        if was_live {
            with_proxy.untouched = session.outcome.governed;
        }
        if session.lacks_proxy_estimate {
            self.without_proxy_estimate += 1;
        } else {
            *self.proxy_gains.entry(session.host.clone()).or_default() += with_proxy;
        }

        let bill = |session: &SessionReport| session.profile.bill.total.rank();
        let place = self.dearest.partition_point(|other| bill(other) >= bill(&session));
        self.dearest.insert(place, session);
        self.dearest.truncate(DEAREST);
    }
}
