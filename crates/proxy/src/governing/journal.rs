//! The proxy's use of the journal, which must never hold up an agent for long.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use governor_core::SessionId;
use governor_core::input::Start;
use governor_engine::{Engine, Error, JournalError, PendingBill, Transaction};

use super::attempt::FinishedAttempt;
use crate::shared::Shared;

/// How many exchanges are kept in memory while the journal cannot be used. Their bills are all kept.
const MAX_POSTPONED: usize = 64;
/// Another process may add a recall or a user's command to the session at the same moment.
const TRIES: usize = 8;

pub(super) struct Journal {
    pub engine: Engine,
    shared: Arc<Shared>,
    /// The latest write has failed, because the journal was locked, full or the like.
    is_unusable: bool,
    postponed: VecDeque<(SessionId, FinishedAttempt)>,
    /// The bills that could not be left beside the journal either, as on a full disk.
    bills: Vec<PendingBill>,
    has_pending_bills: bool,
}

impl Journal {
    pub(super) fn new(engine: Engine, shared: Arc<Shared>) -> Self {
        Self {
            engine,
            shared,
            is_unusable: false,
            postponed: VecDeque::new(),
            bills: Vec::new(),
            has_pending_bills: true,
        }
    }

    pub(super) fn is_up_to_date(&self) -> bool {
        self.postponed.is_empty() && self.bills.is_empty()
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.is_unusable
    }

    /// Runs `work` as one transaction. If that fails, the user is told.
    pub(super) fn transact<T>(
        &mut self,
        id: &SessionId,
        mut work: impl FnMut(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Option<T> {
        if !self.catch_up() {
            return None;
        }
        let now = (self.shared.settings.now)();
        self.attempt(|engine| engine.transact(id, now, &mut work))
    }

    /// Runs `work` and journals nothing.
    pub(super) fn dry_run<T>(
        &mut self,
        id: &SessionId,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Option<T> {
        self.engine.dry_run(id, (self.shared.settings.now)(), work).ok()
    }

    /// Whether a count of the spending would miss some bills.
    pub(super) fn holds_unwritten_bills(&self) -> bool {
        !self.bills.is_empty()
    }

    /// Asks a question that needs no write lock, even of a journal that cannot be opened for writing.
    pub(super) fn read<T>(&mut self, ask: impl FnOnce(&mut Engine) -> Option<T>) -> Option<T> {
        match self.engine.reader_if_unopened() {
            Some(reader) => ask(&mut reader.ok()?),
            None => ask(&mut self.engine),
        }
    }

    /// Records an attempt as soon as the journal can be used.
    pub(super) fn record_later(&mut self, id: &SessionId, finished: FinishedAttempt) {
        if self.postponed.len() == MAX_POSTPONED {
            self.postponed.pop_front();
            self.shared.warn_once(
                "the bodies of some requests could not be recorded; their cost is still counted".into(),
            );
        }
        self.postponed.push_back((id.clone(), finished));
    }

    /// Counts a bill as soon as the journal can be used, also if this process has ended by then.
    pub(super) fn bill_later(&mut self, bill: PendingBill) {
        match self.engine.postpone_bill(&bill) {
            Ok(()) => self.has_pending_bills = true,
            Err(_) => self.bills.push(bill),
        }
    }

    /// Makes a last attempt at the writes that were postponed.
    pub(super) fn close(&mut self) {
        if !self.catch_up() && !self.bills.is_empty() {
            let count = self.bills.len();
            self.shared.warn_once(format!(
                "{count} requests could not be recorded, and are missing from every report"
            ));
        }
    }

    /// Makes the writes that were postponed, and returns whether the journal can be used. A write that fails for another
    /// reason than the journal's is given up.
    fn catch_up(&mut self) -> bool {
        if std::mem::take(&mut self.is_unusable) {
            self.attempt(Engine::check_writable);
        }
        while self.is_usable() {
            if let Some((id, finished)) = self.postponed.pop_front() {
                self.attempt(|engine| {
                    engine.start_if_new(&id, finished.at, Start::new(finished.attempt.caller.host, []))?;
                    engine.transact(&id, finished.at, |transaction| finished.write(transaction))
                });
                if self.is_unusable {
                    self.postponed.push_front((id, finished));
                }
            } else if let Some(bill) = self.bills.pop() {
                let number = self.bills.len();
                self.attempt(|engine| engine.record_bill(&bill, number));
                if self.is_unusable {
                    self.bills.push(bill);
                }
            } else if self.has_pending_bills {
                self.attempt(Engine::take_pending_bills);
                self.has_pending_bills = self.is_unusable;
            } else {
                return true;
            }
        }
        false
    }

    fn attempt<T>(&mut self, mut write: impl FnMut(&mut Engine) -> Result<T, Error>) -> Option<T> {
        let mut tries = (0..TRIES).map(|_| write(&mut self.engine));
        let settled = || {
            tries.find(|outcome| !matches!(outcome, Err(Error::Overtaken))).unwrap_or(Err(Error::Overtaken))
        };
        let cause = match catch_unwind(AssertUnwindSafe(settled)) {
            Ok(Ok(outcome)) => return Some(outcome),
            Ok(Err(error)) => {
                self.is_unusable = matches!(
                    error,
                    Error::Journal(JournalError::Locked | JournalError::Full | JournalError::Io(_))
                );
                error.to_string()
            }
            Err(_) => "the governor has a bug".to_owned(),
        };
        self.shared
            .warn_once(format!("requests pass with only their earlier edits while this lasts: {cause}"));
        None
    }
}
