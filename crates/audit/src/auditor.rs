//! Auditing the sessions of a journal, each under the policy that its report should have.

use std::collections::BTreeSet;

use governor_core::{PolicyTable, SessionId};
use governor_engine::{Error, History, Records};

use crate::session::{Audit, Scenario};
use crate::{PriceList, SessionBill, SessionReport, TimeZone, title};

/// What the audits of all sessions have in common.
#[derive(Default)]
pub struct Auditor {
    /// The prices of the requests.
    pub prices: PriceList,
    /// The zone in which days begin.
    pub zone: TimeZone,
    /// The table in which a session's policy is looked up, if it is decided anew.
    pub policies: PolicyTable,
    /// The key to look it up by, in place of the session's own.
    pub phase: Option<String>,
    /// The user has named a policy or a phase, so every session that has another policy is decided anew.
    pub is_policy_named: bool,
    /// The sessions that the user has named by their transcripts.
    pub transcripts: BTreeSet<SessionId>,
    /// Source text, paths and commands are left out.
    pub hides_text: bool,
}

impl Auditor {
    /// The audit of a session and its figures. An imported session is decided as under `governor run`.
    pub fn audit<'a>(
        &'a self,
        engine: &Records,
        bill: &SessionBill,
        history: &'a History<'_>,
    ) -> Result<(Audit<'a>, SessionReport), Error> {
        let recorded = Audit::new(bill, history, &self.prices);
        let recorded = if self.hides_text { recorded.without_text() } else { recorded };
        let what_if = self.what_if(&recorded, history);
        let audit = match &what_if {
            Some(scenario) => recorded.under(scenario)?,
            None => recorded.under_run(),
        };
        let mut report = SessionReport::of(&audit, bill, &self.prices, &self.zone, what_if.is_some());
        report.title = title(engine, bill)?;
        Ok((audit, report))
    }

    fn what_if(&self, recorded: &Audit<'_>, history: &History<'_>) -> Option<Scenario> {
        // The audit of a transcript must not depend on the policy under which an earlier command imported it.
        let is_transcript = self.transcripts.contains(recorded.session()) && recorded.setup().imported;
        let phase =
            self.phase.as_deref().unwrap_or(if is_transcript { "default" } else { &recorded.setup().phase });
        let has_text = || !history.turns().iter().any(|turn| turn.fact.is_erasure());
        let is_wanted = self.is_policy_named || (is_transcript && has_text());
        (is_wanted && *self.policies.get(phase) != recorded.setup().policy).then(|| Scenario {
            policies: Some(self.policies.clone()),
            phase: Some(phase.to_owned()),
            can: recorded.abilities_under_run(),
            read_price: None,
        })
    }
}
