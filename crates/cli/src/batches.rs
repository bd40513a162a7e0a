//! What `audit`, `replay`, `verify` and `whatif` work on: sessions of the journal, and bundles.

use std::collections::BTreeSet;
use std::path::Path;

use governor_audit::session::Rows;
use governor_audit::{Auditor, Ledger, NewRows, SessionBill, SessionReport};
use governor_core::SessionId;
use governor_engine::{Access, Engine};
use governor_import::read_bundles;
use rayon::prelude::*;

use crate::app::App;
use crate::failure::{Outcome, Status};
use crate::journal::{concerns_one_session, load_bills, open_session};
use crate::terminal::progress_bar;

/// Sessions that share a journal.
pub(crate) struct Batch {
    pub engine: Engine,
    pub sessions: Vec<SessionId>,
}

/// With no name, the whole journal. A bundle gets a journal of its own in memory, so checking it writes nothing.
pub(crate) fn resolve(app: &App, names: &[String]) -> Outcome<Vec<Batch>> {
    let (files, sessions): (Vec<_>, Vec<_>) = names.iter().partition(|name| is_bundle(name));
    let mut batches = Vec::new();
    if names.is_empty() || !sessions.is_empty() {
        let named = sessions.into_iter().map(|name| Ok(open_session(app, name)?.1));
        let named = named.collect::<Outcome<_>>()?;
        let engine = app.open(Access::ReadOnly)?;
        let mut sessions = if names.is_empty() { engine.sessions()? } else { named };
        let mut seen = BTreeSet::new();
        sessions.retain(|session| seen.insert(session.id.clone()));
        batches.push(Batch { engine, sessions: sessions.into_iter().map(|session| session.id).collect() });
    }
    for file in files {
        for bundle in read_bundles(Path::new(file))? {
            batches.push(Batch { engine: bundle.open()?, sessions: vec![bundle.session().clone()] });
        }
    }
    Ok(batches)
}

impl Batch {
    /// Runs `work` on each item, on all cores, and gives the results in order. A bundle is one session, so a batch
    /// with several is always in the journal, which each thread opens for itself.
    pub(crate) fn map<T: Sync, R: Send>(
        &self,
        app: &App,
        items: &[T],
        work: impl Fn(&Engine, &T) -> Outcome<R> + Sync,
    ) -> Outcome<Vec<R>> {
        if let [only] = items {
            return Ok(vec![work(&self.engine, only)?]);
        }
        let run = |opened: &mut Option<Engine>, item| {
            let engine = opened.take().map_or_else(|| app.open(Access::ReadOnly), Ok)?;
            work(opened.insert(engine), item)
        };
        items.par_iter().map_init(|| None, run).collect()
    }

    /// As [`Batch::map`] for sessions, behind a progress bar. One that is damaged or forgotten is reported, and
    /// the rest go on.
    pub(crate) fn audit_each<T: Sync, R: Send>(
        &self,
        app: &App,
        sessions: &[T],
        work: impl Fn(&Engine, &T) -> Outcome<R> + Sync,
    ) -> Outcome<(Vec<R>, Status)> {
        let progress = progress_bar("auditing  {bar:30} {pos}/{len} sessions", sessions.len());
        let results = self.map(app, sessions, |engine, session| {
            let result = work(engine, session);
            progress.inc(1);
            match result {
                Err(failure) if !concerns_one_session(&failure) => Err(failure),
                result => Ok(result),
            }
        });
        progress.finish_and_clear();
        let mut status = Status::Fine;
        let reported =
            |result: Outcome<R>| result.map_err(|failure| status = status.max(app.report(&failure))).ok();
        Ok((results?.into_iter().filter_map(reported).collect(), status))
    }

    /// What `work` makes of the rows of each session. The rows that had to be worked out are stored for the next time.
    pub(crate) fn with_rows<'a, R: Send>(
        &self,
        app: &App,
        auditor: &Auditor,
        bills: &[&'a SessionBill],
        work: impl Fn(&'a SessionBill, Rows) -> R + Sync,
    ) -> Outcome<(Vec<R>, Status)> {
        let (audited, status) = self.audit_each(app, bills, |engine, &bill| {
            let (rows, new) = auditor.rows(engine, bill)?;
            Ok((work(bill, rows), new))
        })?;
        let (results, new): (Vec<_>, Vec<_>) = audited.into_iter().unzip();
        let new: Vec<_> = new.into_iter().flatten().collect();
        if !new.is_empty() {
            // This only makes the next report quicker, so a journal that is busy or read-only is fine.
            _ = app.open_for_cache().map(|engine| NewRows::save(&engine, &new));
        }
        Ok((results, status))
    }

    /// The figures of each of these sessions.
    pub(crate) fn reports<'a>(
        &self,
        app: &App,
        auditor: &Auditor,
        bills: impl IntoIterator<Item = &'a SessionBill>,
    ) -> Outcome<(Vec<SessionReport>, Status)> {
        self.with_rows(app, auditor, &Vec::from_iter(bills), |bill, rows| auditor.report(&rows, bill))
    }

    /// Its sessions' requests, each counted once.
    pub(crate) fn ledger(&self, app: &App) -> Outcome<(Ledger, Status)> {
        let _moment = self.engine.journal().freeze().map_err(governor_engine::Error::from)?;
        let sessions =
            self.sessions.iter().map(|id| self.engine.session(id)).collect::<Result<Vec<_>, _>>()?;
        let (bills, status) = load_bills(app, &self.engine, &Vec::from_iter(sessions.into_iter().flatten()))?;
        Ok((Ledger::new(bills), status))
    }
}

/// Whether a name on the command line means a bundle, and not a session.
pub(crate) fn is_bundle(name: &str) -> bool {
    Path::new(name).is_file() || name.ends_with(".jsonl")
}
