//! Adding facts to a session, so that either all of them are journaled or none.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use governor_core::text::{TextCache, Texts};
use governor_core::{SessionId, Timestamp};
use governor_store::Writer;
use lru::LruCache;
use parking_lot::Mutex;

use super::archive::Stored;
use super::event::{Fact, Turn};
use super::{OpenSession, pack};
use crate::{Engine, Error, JournalError, Records, State};

/// A thread looks at other sessions only in passing, and must not keep a copy of each.
const SESSIONS_OF_A_THREAD: NonZeroUsize = NonZeroUsize::new(2).unwrap();
/// There may be hundreds of such threads, and a request seldom needs more than a few of the earlier texts.
const TEXT_BYTES_OF_A_THREAD: usize = 256 << 10;
/// More new texts than this are stored in several transactions before their events, so that no other writer waits long.
const TEXTS_AT_ONCE: usize = 128;
/// Another process asks for the write lock every millisecond, so it gets the lock in a pause of this length.
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(2);

/// Lets the engines of one process take turns at the write lock, without polling for it. It holds whether the last of them
/// gave up waiting for another process.
pub(crate) type WriteQueue = Arc<Mutex<bool>>;

/// A session while facts are added to it.
pub struct Transaction<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) session: &'a mut OpenSession,
    /// The time of the facts that have none of their own.
    pub(crate) at: Timestamp,
    pub(crate) texts: &'a mut Texts<'a>,
}

impl Transaction<'_> {
    /// The session's state, with the facts so far.
    pub fn state(&self) -> &State {
        &self.session.state
    }

    /// The session's id.
    pub fn session_id(&self) -> &SessionId {
        &self.session.id
    }

    /// The journal, as it was before this transaction.
    pub fn records(&self) -> &Records {
        self.engine
    }

    pub(crate) fn add(&mut self, fact: impl Into<Fact>) -> Result<Turn, Error> {
        self.session.take_turn(self.at, None, fact.into(), self.texts)
    }
}

impl Engine {
    /// Another engine for the same journal and policies, for a thread that governs one session.
    ///
    /// It decides without the write lock, so that no other engine waits for that. If a session has changed by the time
    /// it writes, it fails with [`Error::Overtaken`], and the call can be repeated.
    pub fn for_another_thread(&self) -> Result<Self, Error> {
        let mut engine = self.reconnect()?;
        engine.records.catalogue = self.catalogue.clone();
        Ok(Self {
            policies: self.policies.clone(),
            phase: self.phase.clone(),
            budgets: self.budgets.clone(),
            write_queue: self.write_queue.clone(),
            decides_unlocked: true,
            open: LruCache::new(SESSIONS_OF_A_THREAD),
            ..engine
        })
    }

    /// Takes the write lock and gives it back, to learn whether an input could be journaled.
    pub fn check_writable(&mut self) -> Result<(), Error> {
        self.follow_journal_file()?;
        self.write_in_turn(|_| Ok(()))
    }

    /// Lets `work` add facts to a session, and journals either all of them or none.
    pub fn transact<T>(
        &mut self,
        id: &SessionId,
        at: Timestamp,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        // On any failure both are dropped, since they may be ahead of the journal.
        let mut cache = std::mem::take(&mut self.cache);
        let mut session = self.take_open(id)?;
        let outcome = {
            let writer = (!self.decides_unlocked).then(|| self.journal.write()).transpose()?;
            let moment = self.journal.freeze()?;
            if session.catch_up(&self.journal)? {
                cache = TextCache::default();
            }
            let stored = Stored::new(&self.journal);
            let head = session.head;
            let texts = &mut cache.over(&stored);
            let mut transaction = Transaction { engine: self, session: &mut session, at, texts };
            let outcome =
                work(&mut transaction).and_then(|outcome| transaction.follow_checkout().map(|()| outcome));
            stored.check()?;
            drop(moment);
            let outcome = outcome?;
            if !session.unsaved.is_empty() {
                self.save(&mut session, head, &mut cache, writer)?;
            }
            outcome
        };
        self.keep_open(session);
        if self.decides_unlocked {
            cache.shrink_to(TEXT_BYTES_OF_A_THREAD);
        }
        self.cache = cache;
        Ok(outcome)
    }

    /// Runs `work` as [`Engine::transact`] would, but journals nothing. So it needs no write lock.
    pub fn dry_run<T>(
        &mut self,
        id: &SessionId,
        at: Timestamp,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut session = self.take_open(id)?;
        let _moment = self.journal.freeze()?;
        session.catch_up(&self.journal)?;
        let mut cache = TextCache::default();
        let stored = Stored::new(&self.journal);
        work(&mut Transaction { engine: self, session: &mut session, at, texts: &mut cache.over(&stored) })
    }

    /// Journals what the session has added since `head`, under the lock of `writer` if that is held already.
    fn save(
        &self,
        session: &mut OpenSession,
        head: governor_store::Head,
        cache: &mut TextCache,
        writer: Option<Writer<'_>>,
    ) -> Result<(), Error> {
        let id = session.id.clone();
        let unsaved = cache.take_unsaved();
        let texts = pack(&self.journal, &unsaved)?;
        let snapshot = session.snapshot_if_due();
        let mut write = |writer: &Writer<'_>| -> Result<(), Error> {
            session.save(writer, &texts)?;
            snapshot
                .iter()
                .try_for_each(|state| writer.put_snapshot(session.id.as_str(), session.head, state))?;
            Ok(())
        };
        if let Some(writer) = writer {
            write(&writer)?;
            // Only a hook stores these line hashes. A process that keeps running has them in memory.
            if self.is_brief() {
                for (hash, sketch) in &unsaved.sketches {
                    writer.put_sketch(&hash.0, sketch)?;
                }
            }
            return Ok(writer.commit()?);
        }
        if texts.len() > TEXTS_AT_ONCE {
            for batch in texts.chunks(TEXTS_AT_ONCE) {
                self.write_in_turn(|writer| {
                    Ok(batch.iter().try_for_each(|(hash, text)| writer.put_text(hash, text))?)
                })?;
                thread::sleep(PAUSE_BETWEEN_BATCHES);
            }
        }
        self.write_in_turn(|writer| {
            if self.journal.head(id.as_str())? == head { write(writer) } else { Err(Error::Overtaken) }
        })
    }

    fn write_in_turn(&self, write: impl FnOnce(&Writer<'_>) -> Result<(), Error>) -> Result<(), Error> {
        let mut has_given_up = self.write_queue.lock();
        // A lock that has outlasted one wait is likely to stay, so it is not waited for again until it has been free.
        let writer = if *has_given_up { self.journal.write_soon() } else { self.journal.write() };
        *has_given_up = matches!(writer, Err(JournalError::Locked));
        let writer = writer?;
        write(&writer)?;
        Ok(writer.commit()?)
    }
}
