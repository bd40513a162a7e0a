//! The figures of several sessions together.

use std::collections::{BTreeMap, BTreeSet};

use governor_core::input::Mode;
use governor_core::{SessionId, Timestamp};

use crate::naming::Namer;
use crate::session::ranking::rank;
use crate::session::{Observed, Outcome, Profile};
use crate::session_report::SessionReport;
use crate::story::{PricedTrouble, Prompt};
use crate::total::Total;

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
    /// The models that each host has used.
    pub(crate) models: BTreeMap<String, BTreeSet<String>>,
    /// The times of the first and the last request, or the range that the report was asked for.
    pub period: Option<(Timestamp, Timestamp)>,
    /// The session that saves least, and its share.
    pub worst: Option<(SessionId, f64)>,
    /// By host, the outcome of the sessions that were not governed.
    pub(crate) ungoverned: BTreeMap<String, Outcome>,
    /// The ten dearest sessions.
    pub dearest: Vec<SessionReport>,
    /// The ten dearest prompts.
    pub dearest_prompts: Vec<Prompt>,
    /// How many troubles there are.
    pub troubles: usize,
    /// The ten dearest of them.
    pub dearest_troubles: Vec<PricedTrouble>,
}

impl Report {
    /// The sum of these sessions. The `namer` gives it its words.
    pub fn of<'a>(sessions: impl Iterator<Item = &'a SessionReport> + Clone, namer: &mut Namer<'_>) -> Self {
        let mut report = Self::default();
        for session in sessions.clone() {
            report.add(session);
        }
        for (host, profile) in &mut report.by_host {
            report.profile += profile.clone();
            namer.name_cases(host, profile);
        }
        namer.name_profile(&mut report.profile);

        let mut dearest: Vec<_> = sessions.clone().collect();
        rank(&mut dearest, |session| session.profile.bill.total.rank());
        for session in dearest {
            report.dearest.push(SessionReport { title: namer.title(&session.session), ..session.clone() });
        }

        let mut prompts = SessionReport::story(sessions);
        let mut troubles: Vec<_> = prompts.iter().flat_map(|prompt| &prompt.troubles).cloned().collect();
        report.troubles = troubles.len();
        rank(&mut troubles, |trouble| (trouble.usd, trouble.tokens));
        for trouble in troubles.iter_mut() {
            trouble.describe(namer);
        }
        report.dearest_troubles = troubles;
        prompts.retain(|prompt| prompt.total.requests > 0);
        rank(&mut prompts, Prompt::rank);
        for prompt in prompts.iter_mut() {
            prompt.add_headings(namer);
        }
        report.dearest_prompts = prompts;
        report
    }

    fn add(&mut self, session: &SessionReport) {
        self.sessions += 1;
        *self.hosts.entry(session.host.clone()).or_default() += 1;
        self.hypothetical_hosts.extend(session.hypothetical.then(|| session.host.clone()));
        self.phases.insert(format!(
            "{}{}",
            session.phase,
            if session.own_policy { " (changed)" } else { "" }
        ));
        self.models.entry(session.host.clone()).or_default().extend(session.models.iter().cloned());
        self.what_ifs += u64::from(session.what_if);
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
    }
}
