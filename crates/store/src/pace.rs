//! Sharing the write lock between a long job and live sessions.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::{Error, Journal};

/// How long a job goes on before it leaves the lock to others, while they are writing and while none is.
const TURN_AMONG_OTHERS: Duration = Duration::from_millis(1);
const TURN_ALONE: Duration = Duration::from_millis(50);
/// This is long enough for a waiting writer to notice that the lock is free.
const PAUSE: Duration = Duration::from_millis(3);
/// Others count as writing for this long after they did.
const QUIET_AFTER: Duration = Duration::from_secs(2);

/// The log is merged after this many pages. While others write, that is so early that the job does it and not they.
const LOG_PAGES_AMONG_OTHERS: u32 = 400;
const LOG_PAGES_ALONE: u32 = 8_000;

/// Divides a job into turns, which are short while other connections write.
pub struct Pace<'a> {
    journal: &'a Journal,
    revision: i64,
    others_wrote: Option<Instant>,
    turn_began: Instant,
}

impl Journal {
    /// Begins the first turn of a job.
    pub fn pace(&self) -> Result<Pace<'_>, Error> {
        self.db.pragma_update(None, "wal_autocheckpoint", LOG_PAGES_ALONE)?;
        Ok(Pace { journal: self, revision: self.revision()?, others_wrote: None, turn_began: Instant::now() })
    }
}

impl Pace<'_> {
    /// Whether the job should commit now.
    pub fn is_turn_over(&self) -> bool {
        let is_alone = self.others_wrote.is_none_or(|time| time.elapsed() > QUIET_AFTER);
        self.turn_began.elapsed() > if is_alone { TURN_ALONE } else { TURN_AMONG_OTHERS }
    }

    /// Pauses if the turn is over. Call it between two transactions.
    pub fn give_way(&mut self) -> Result<(), Error> {
        if !self.is_turn_over() {
            return Ok(());
        }
        sleep(PAUSE);
        let revision = self.journal.revision()?;
        if std::mem::replace(&mut self.revision, revision) != revision {
            self.others_wrote = Some(Instant::now());
            self.journal.db.pragma_update(None, "wal_autocheckpoint", LOG_PAGES_AMONG_OTHERS)?;
        }
        self.turn_began = Instant::now();
        Ok(())
    }
}
