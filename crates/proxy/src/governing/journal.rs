//! The proxy's use of the journal, which must never hold up an agent for long.

use std::collections::{HashSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use governor_engine::{Engine, Error, JournalError};

use super::settings::Warn;

/// After a lock timeout, no request waits for the lock for this long.
const LOCK_BACKOFF: Duration = Duration::from_secs(3);
/// How many writes are kept for later while the journal cannot be used.
const MAX_POSTPONED: usize = 64;

type Write = Box<dyn FnMut(&mut Engine) -> Result<(), Error> + Send>;

pub(super) struct Journal {
    pub engine: Engine,
    warn: Warn,
    warned: HashSet<String>,
    failed_at: Option<Instant>,
    postponed: VecDeque<Write>,
}

impl Journal {
    pub(super) fn new(engine: Engine, warn: Warn) -> Self {
        Self { engine, warn, warned: HashSet::new(), failed_at: None, postponed: VecDeque::new() }
    }

    pub(super) fn warn_once(&mut self, message: String) {
        if self.warned.insert(message.clone()) {
            (self.warn)(message);
        }
    }

    /// Runs `write`, and returns whether it succeeded. If not, the user is told.
    pub(super) fn write(&mut self, write: impl FnOnce(&mut Engine) -> Result<(), Error>) -> bool {
        self.catch_up() && self.attempt(write)
    }

    /// Runs `write` as soon as the journal can be used.
    pub(super) fn write_later(&mut self, write: Write) {
        if self.postponed.len() == MAX_POSTPONED {
            self.postponed.pop_front();
            self.warn_once("some requests could not be recorded, and are missing from the journal".into());
        }
        self.postponed.push_back(write);
    }

    /// Makes the writes that were postponed, and returns whether the journal can be used.
    fn catch_up(&mut self) -> bool {
        while self.failed_at.is_none_or(|then| then.elapsed() > LOCK_BACKOFF) {
            self.failed_at = None;
            let Some(mut write) = self.postponed.pop_front() else { return true };
            if !self.attempt(&mut write) && self.failed_at.is_some() {
                self.postponed.push_front(write);
            }
        }
        false
    }

    fn attempt(&mut self, write: impl FnOnce(&mut Engine) -> Result<(), Error>) -> bool {
        let cause = match catch_unwind(AssertUnwindSafe(|| write(&mut self.engine))) {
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
        self.warn_once(format!("requests pass with only their earlier edits while this lasts: {cause}"));
        false
    }

    /// Makes a last attempt at the writes that were postponed.
    pub(super) fn close(&mut self) {
        self.failed_at = None;
        if !self.postponed.is_empty() && !self.catch_up() {
            self.warn_once(format!("{} requests could not be recorded", self.postponed.len()));
        }
    }
}
