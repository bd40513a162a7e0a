//! Auditing the sessions of a journal, each under the policy that its report should have.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use governor_core::{PolicyTable, SessionId};
use governor_engine::{Error, History, Records};
use governor_hosts::Environment;

use crate::bill::SessionBill;
use crate::calendar::TimeZone;
use crate::naming::Namer;
use crate::prices::PriceList;
use crate::session::{Audit, Figures, Rows, Scenario};
use crate::session_report::SessionReport;
use crate::stored_rows::{NewRows, Recorded, StoredRows, hash_of_policy, hash_of_settings};

/// What the audits of all sessions have in common.
#[derive(Default)]
pub struct Auditor {
    /// The prices of the requests.
    pub prices: PriceList,
    /// The zone in which days begin.
    pub zone: TimeZone,
    /// Which sessions are decided anew.
    pub policies: PolicyChoice,
    /// Source text, paths and commands are left out.
    pub hides_text: bool,
    /// Where the user's hosts run. Advice must fit their settings.
    pub environment: Environment,
}

/// The policy that a report wants for each session. By default it is the recorded one.
#[derive(Default)]
pub struct PolicyChoice {
    table: PolicyTable,
    /// The key to look a policy up by, in place of the session's own.
    phase: Option<String>,
    /// The user has named a policy or a phase, so every session that has another policy is decided anew.
    is_named: bool,
    /// The sessions that the user has named by their transcripts.
    transcripts: BTreeSet<SessionId>,
    /// The hash of each policy that has been looked up.
    hashes: Mutex<HashMap<String, u64>>,
}

impl PolicyChoice {
    /// The policies of `table` for the sessions of `transcripts`, and for all others too if the policy `is_named`.
    pub fn new(
        table: PolicyTable,
        phase: Option<String>,
        is_named: bool,
        transcripts: BTreeSet<SessionId>,
    ) -> Self {
        Self { table, phase, is_named, transcripts, hashes: Mutex::default() }
    }

    /// The key and the hash of the policy under which a session must be decided anew, if it must.
    fn what_if(&self, session: &SessionId, recorded: &Recorded) -> Option<(String, u64)> {
        // The audit of a transcript must not depend on the policy under which an earlier command imported it.
        let is_transcript = recorded.is_imported && self.transcripts.contains(session);
        if !self.is_named && (!is_transcript || recorded.lacks_text) {
            return None;
        }
        let phase = self.phase.as_deref().unwrap_or(if is_transcript { "default" } else { &recorded.phase });
        let mut hashes = self.hashes.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let hash = *hashes.entry(phase.to_owned()).or_insert_with(|| hash_of_policy(self.table.get(phase)));
        (hash != recorded.hash_of_policy).then(|| (phase.to_owned(), hash))
    }
}

impl Auditor {
    /// An auditor with these prices, which leaves each session under its recorded policy.
    pub fn with_prices(prices: PriceList) -> Self {
        Self { prices, ..Self::default() }
    }

    /// The audit of a session from its events. An imported session is decided as under `governor run`.
    pub fn audit<'a>(&'a self, bill: &'a SessionBill, history: &'a History<'_>) -> Result<Audit<'a>, Error> {
        Ok(self.decide(bill, history)?.0)
    }

    /// The rows of a session. If the journal does not have them yet, they also come in the form in which to store them.
    pub fn rows(&self, engine: &Records, bill: &SessionBill) -> Result<(Rows, Option<NewRows>), Error> {
        self.rows_if(engine, bill, |stored| stored.covers(bill))
    }

    /// The same, where stored rows will do if they are `recent_enough`.
    pub(crate) fn rows_if(
        &self,
        engine: &Records,
        bill: &SessionBill,
        recent_enough: impl Fn(&StoredRows) -> bool,
    ) -> Result<(Rows, Option<NewRows>), Error> {
        if let Some(stored) = StoredRows::load(engine, bill, &self.prices)?
            && recent_enough(&stored)
            && stored.what_if == self.policies.what_if(&bill.id, &stored.recorded)
        {
            return Ok((stored.rows, None));
        }
        // One lock for all the texts takes far less time than a lock for each.
        let _moment = engine.journal().freeze()?;
        let history = engine.history(&bill.id)?;
        let (audit, recorded) = self.decide(bill, &history)?;
        let stored = StoredRows {
            settings: hash_of_settings(bill, &self.prices),
            events: bill.events,
            head: bill.head.0,
            what_if: self.policies.what_if(&bill.id, &recorded),
            recorded,
            rows: audit.into_rows(),
        };
        let new = stored.pack(&bill.id);
        Ok((stored.rows, Some(new)))
    }

    /// The figures of a session with these rows. The calls and prompts that it names have no words yet.
    pub fn report(&self, rows: &Rows, bill: &SessionBill) -> SessionReport {
        SessionReport::of(&Figures::new(rows, bill, &self.prices), &self.prices, &self.zone)
    }

    /// What gives a report its words.
    pub fn namer<'a>(&self, engine: &'a Records) -> Namer<'a> {
        Namer::new(engine, self.hides_text)
    }

    fn decide<'a>(
        &'a self,
        bill: &'a SessionBill,
        history: &'a History<'_>,
    ) -> Result<(Audit<'a>, Recorded), Error> {
        let mut audit = Audit::new(bill, history, &self.prices);
        if self.hides_text {
            audit = audit.without_text();
        }
        let setup = audit.setup();
        let recorded = Recorded {
            phase: setup.phase.clone(),
            hash_of_policy: hash_of_policy(&setup.policy),
            is_imported: setup.imported,
            lacks_text: history.turns().iter().any(|turn| turn.fact.is_erasure()),
        };
        let Some((phase, _)) = self.policies.what_if(&bill.id, &recorded) else {
            return Ok((audit.under_run(), recorded));
        };
        let scenario = Scenario {
            policies: Some(self.policies.table.clone()),
            phase: Some(phase),
            can: audit.abilities_under_run(),
            ..Scenario::default()
        };
        Ok((audit.under(&scenario)?, recorded))
    }
}
