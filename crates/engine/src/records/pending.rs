//! The bills of requests that passed while the journal was locked. They wait in a file beside it, so that they are
//! counted even if their process ends first.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use governor_core::input::{SideRequest, Start};
use governor_core::{SessionId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::budget::Charge;
use crate::session::live::fingerprint;
use crate::{Engine, Error};

/// A billed request that is not in the journal yet. It holds no text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PendingBill {
    /// Its session.
    pub session: SessionId,
    /// That session's host, in case the journal lacks the session too.
    pub host: String,
    /// When it ended.
    pub at: Timestamp,
    /// What was billed; `None` if the reply did not say.
    pub request: Option<SideRequest>,
    /// What it uses of a budget, at the prices of its own process.
    #[serde(default)]
    pub charge: Option<Charge>,
}

fn path_beside(journal: &Path) -> PathBuf {
    governor_store::beside(journal, "-pending")
}

/// A line that a full disk has cut short is passed over.
fn bills_in(lines: &str) -> impl Iterator<Item = PendingBill> {
    lines.lines().filter_map(|line| serde_json::from_str(line).ok())
}

impl Engine {
    /// Leaves a bill for [`Engine::take_pending_bills`], in this process or in any other.
    pub fn postpone_bill(&self, bill: &PendingBill) -> io::Result<()> {
        let path =
            self.file.as_ref().map(|file| path_beside(&file.path)).ok_or(io::ErrorKind::Unsupported)?;
        let mut file = OpenOptions::new().create(true).append(true).open(path)?;
        file.lock()?;
        // The line break comes first, so that it also ends a line which a full disk has cut short.
        file.write_all(format!("\n{}", serde_json::to_string(bill)?).as_bytes())
    }

    /// Journals a bill, unless that has been done.
    pub fn record_bill(&mut self, bill: &PendingBill, number: usize) -> Result<(), Error> {
        self.start_if_new(&bill.session, bill.at, Start::new(&bill.host, []))?;
        let key = fingerprint(&format!("bill {number} at {}", bill.at.0), &bill.request);
        self.transact(&bill.session, bill.at, |transaction| {
            if let Some(request) = &bill.request {
                transaction.handle_once(request.clone().into(), Some(key.clone()))?;
            }
            // A request that the journal has already is not counted again.
            let is_new = bill.request.is_none() || !transaction.session.unsaved.is_empty();
            if let Some(charge) = bill.charge.clone()
                && is_new
            {
                transaction.session.charges = vec![charge];
            }
            Ok(())
        })
    }

    /// The bills that are waiting.
    pub(crate) fn pending_bills(&self) -> Result<Vec<PendingBill>, Error> {
        let Some(journal) = &self.file else { return Ok(Vec::new()) };
        match std::fs::read_to_string(path_beside(&journal.path)) {
            Ok(lines) => Ok(bills_in(&lines).collect()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(governor_store::Error::from(error).into()),
        }
    }

    /// Journals the bills that are waiting.
    pub fn take_pending_bills(&mut self) -> Result<(), Error> {
        let open = |path| File::options().read(true).write(true).open(path).ok();
        let Some(file) = self.file.as_ref().map(|file| path_beside(&file.path)).and_then(open) else {
            return Ok(());
        };
        if file.metadata().is_ok_and(|file| file.len() == 0) {
            return Ok(());
        }
        // A proxy that adds a bill waits for the file, so the file must not be held while waiting for the journal.
        self.check_writable()?;
        let lines =
            file.lock().and_then(|()| io::read_to_string(&file)).map_err(governor_store::Error::from)?;
        for (number, bill) in bills_in(&lines).enumerate() {
            self.record_bill(&bill, number)?;
        }
        Ok(file.set_len(0).map_err(governor_store::Error::from)?)
    }
}
