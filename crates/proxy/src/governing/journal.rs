//! The proxy's use of the journal, which must never hold up an agent for long.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use governor_engine::{Engine, Error, JournalError, PendingBill};

use super::Shared;

/// After a lock timeout, no request waits for the lock for this long.
const LOCK_BACKOFF: Duration = Duration::from_secs(3);
/// How many exchanges are kept in memory while the journal cannot be used. Their bills are all kept.
const MAX_POSTPONED: usize = 64;

const TRIES: usize = 8;

type Write = Box<dyn FnMut(&mut Engine) -> Result<(), Error> + Send>;

pub(super) struct Journal {
    pub engine: Engine,
    shared: Arc<Shared>,
    failed_at: Option<Instant>,
    postponed: VecDeque<Write>,
    /// The bills that could not be left beside the journal either, as on a full disk.
    bills: Vec<PendingBill>,
    has_pending_bills: bool,
}

impl Journal {
    pub(super) fn new(engine: Engine, shared: Arc<Shared>) -> Self {
        Self {
            engine,
            shared,
            failed_at: None,
            postponed: VecDeque::new(),
            bills: Vec::new(),
            has_pending_bills: true,
        }
    }

    pub(super) fn is_up_to_date(&self) -> bool {
        self.postponed.is_empty() && self.bills.is_empty()
    }

    /// Runs `write`, and returns whether it succeeded. If not, the user is told.
    pub(super) fn write(&mut self, write: impl FnMut(&mut Engine) -> Result<(), Error>) -> bool {
        self.catch_up() && self.attempt(write)
    }

    pub(super) fn is_usable(&self) -> bool {
        self.failed_at.is_none()
    }

    /// Runs `write`, which records an exchange, as soon as the journal can be used.
    pub(super) fn record_later(&mut self, write: Write) {
        if self.postponed.len() == MAX_POSTPONED {
            self.postponed.pop_front();
            self.shared.warn_once(
                "the bodies of some requests could not be recorded; their cost is still counted".into(),
            );
        }
        self.postponed.push_back(write);
    }

    /// Counts a bill as soon as the journal can be used, also if this process has ended by then.
    pub(super) fn bill_later(&mut self, bill: PendingBill) {
        match self.engine.postpone_bill(&bill) {
            Ok(()) => self.has_pending_bills = true,
            Err(_) => self.bills.push(bill),
        }
    }

    /// Makes the writes that were postponed, and returns whether the journal can be used.
    fn catch_up(&mut self) -> bool {
        while self.failed_at.is_none_or(|then| then.elapsed() > LOCK_BACKOFF) {
            self.failed_at = None;
            if let Some(mut write) = self.postponed.pop_front() {
                if !self.attempt(&mut write) && !self.is_usable() {
                    self.postponed.push_front(write);
                }
            } else if let Some(bill) = self.bills.pop() {
                let number = self.bills.len();
                if !self.attempt(|engine| engine.record_bill(&bill, number)) && !self.is_usable() {
                    self.bills.push(bill);
                }
            } else if self.has_pending_bills {
                self.has_pending_bills = !self.attempt(Engine::take_pending_bills) && !self.is_usable();
            } else {
                return true;
            }
        }
        false
    }

    fn attempt(&mut self, mut write: impl FnMut(&mut Engine) -> Result<(), Error>) -> bool {
        // Another process may add a recall or a user's command to the session at the same moment.
        let mut tries = (0..TRIES).map(|_| write(&mut self.engine));
        let settled = || {
            tries.find(|outcome| !matches!(outcome, Err(Error::Overtaken))).unwrap_or(Err(Error::Overtaken))
        };
        let cause = match catch_unwind(AssertUnwindSafe(settled)) {
            Ok(Ok(())) => return true,
            Ok(Err(error)) => {
                if matches!(
                    error,
                    Error::Journal(JournalError::Locked | JournalError::Full | JournalError::Io(_))
                ) {
                    self.failed_at = Some(Instant::now());
                }
                error.to_string()
            }
            Err(_) => "the governor has a bug".to_owned(),
        };
        self.shared
            .warn_once(format!("requests pass with only their earlier edits while this lasts: {cause}"));
        false
    }

    /// Makes a last attempt at the writes that were postponed.
    pub(super) fn close(&mut self) {
        self.failed_at = None;
        if !self.catch_up() && !self.bills.is_empty() {
            self.shared.warn_once(format!(
                "{} requests could not be recorded, and are missing from every report",
                self.bills.len()
            ));
        }
    }
}
