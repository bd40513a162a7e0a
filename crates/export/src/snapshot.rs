//! The sessions of a journal at one moment, with each request counted once.

use std::collections::HashMap;

use governor_audit::{Ledger, SessionBill};
use governor_engine::{Records, SessionInfo};

use crate::Error;

pub(crate) struct Snapshot {
    ledger: Ledger,
    listing: HashMap<governor_core::SessionId, SessionInfo>,
}

/// One session of a [`Snapshot`].
#[derive(Clone, Copy)]
pub(crate) struct Session<'a> {
    pub info: &'a SessionInfo,
    pub bill: &'a SessionBill,
}

impl Snapshot {
    pub(crate) fn take(engine: &Records) -> Result<Self, Error> {
        engine.save_rollups()?;
        let mut listing = engine.sessions()?;
        listing.sort_by_key(|info| info.summary.started);
        let ledger = Ledger::load(engine, &listing)?;
        let listing = listing.into_iter().map(|info| (info.id.clone(), info)).collect();
        Ok(Self { ledger, listing })
    }

    /// The sessions, the oldest first.
    pub(crate) fn sessions(&self) -> impl Iterator<Item = Session<'_>> {
        self.ledger.sessions().iter().map(|bill| Session { info: &self.listing[&bill.id], bill })
    }
}

impl<'a> Session<'a> {
    /// The name of the project's folder. The rest of its path could tell of the user's machine.
    pub(crate) fn project(self) -> Option<&'a str> {
        governor_audit::labels::folder_name(self.bill.project.as_deref()?)
    }
}
