//! The figures of one session.

use std::collections::BTreeSet;

use governor_core::input::Mode;
use governor_core::{SessionId, Timestamp};
use serde::Serialize;

use crate::calendar::TimeZone;
use crate::naming::Namer;
use crate::prices::PriceList;
use crate::session::{Figures, Observed, Obstacle, Outcome, Profile};
use crate::story::{Prompt, with_sub_agents};
use crate::total::Total;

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
    /// All models that served its own replies.
    #[serde(skip)]
    pub(crate) models: BTreeSet<String>,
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
    pub(crate) lacks_run_estimate: bool,
    /// The times of its first and last request.
    #[serde(skip)]
    pub(crate) period: Option<(Timestamp, Timestamp)>,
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
    /// Its own prompts, without its sub-agents.
    #[serde(skip)]
    pub(crate) prompts: Vec<Prompt>,
    /// Its parent, if it is a sub-agent.
    #[serde(skip)]
    pub(crate) spawned_by: Option<SessionId>,
    /// What may have kept the rules from saving anything.
    #[serde(skip)]
    pub obstacle: Obstacle,
}

impl SessionReport {
    pub(crate) fn of(figures: &Figures<'_>, prices: &PriceList, zone: &TimeZone) -> Self {
        let about = &figures.rows.about;
        let bill = figures.bill;
        let outcome = figures.outcome();
        let times = || bill.requests.iter().map(|request| request.at).filter(|at| *at != Timestamp(0));
        Self {
            period: times().min().zip(times().max()),
            session: bill.id.clone(),
            models: figures
                .rows
                .requests
                .iter()
                .map(|row| &row.model)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .cloned()
                .collect(),
            host: bill.host.clone(),
            model: about.model.clone(),
            started: about.started,
            phase: about.phase.clone(),
            own_policy: about.has_own_policy,
            mode: if outcome.proposed > 0 { Mode::Shadow } else { about.mode },
            what_if: about.is_what_if,
            hypothetical: is_hypothetical(&bill.host, about.is_imported),
            profile: figures.profile(),
            saved: outcome.saved(),
            saved_by_cache_rule: outcome.saved_by_cache_rule(),
            outcome,
            observed: if about.mode == Mode::Govern { figures.observed() } else { None },
            lacks_run_estimate: about.lacks_run_estimate,
            total: Total::of(bill, &bill.requests, prices),
            uncounted: Total::of(bill, &bill.uncounted, prices),
            day: zone.day(about.started).map(|day| day.to_string()),
            title: None,
            prompts: Prompt::all_of(figures, prices),
            spawned_by: bill.spawned_by().cloned(),
            obstacle: about.obstacle,
        }
    }

    /// Fills in the labels of the calls that it names.
    pub fn add_words(&mut self, namer: &mut Namer<'_>) {
        namer.name_profile(&mut self.profile);
    }

    /// The prompts of these sessions in order, each with what sub-agents did for it. They have no words yet.
    pub fn story<'a>(sessions: impl Iterator<Item = &'a Self> + Clone) -> Vec<Prompt> {
        with_sub_agents(sessions.map(|it| (&it.session, it.spawned_by.as_ref(), &it.prompts[..])))
    }
}

/// Whether nothing could apply a session's decisions today.
pub(crate) fn is_hypothetical(host: &str, is_imported: bool) -> bool {
    is_imported && governor_hosts::host_named(host).is_none()
}
