//! Adding facts to a session, so that either all of them are journaled or none.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use governor_core::text::{TextCache, Texts};
use governor_core::{SessionId, Timestamp};
use governor_store::Writer;
use lru::LruCache;
use parking_lot::Mutex;

use super::archive::Stored;
use super::event::{Fact, Turn};
use super::{OpenSession, pack};
use crate::{Access, Engine, Error, JournalError};

/// A thread looks at other sessions only in passing, and must not keep a copy of each.
const SESSIONS_OF_A_THREAD: NonZeroUsize = NonZeroUsize::new(2).unwrap();
/// More new texts than this are stored in several transactions before their events, so that no other writer waits long.
const TEXTS_AT_ONCE: usize = 128;
/// Another process asks for the write lock every millisecond, so it gets the lock in a pause of this length.
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(2);

/// Lets the engines of one process take turns at the write lock, without polling for it. It holds the time at which
/// one of them last gave up waiting for another process.
pub(crate) type WriteQueue = Arc<Mutex<Option<Instant>>>;

/// A session while facts are added to it.
pub(crate) struct Transaction<'a> {
    pub engine: &'a Engine,
    pub session: &'a mut OpenSession,
    /// The time of the facts that have none of their own.
    pub at: Timestamp,
    pub texts: &'a mut Texts<'a>,
}

impl Transaction<'_> {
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
        let engine = self.path.as_ref().map_or_else(Self::in_memory, |path| Self::open(path, self.access))?;
        Ok(Self {
            policies: self.policies.clone(),
            follows_policy: self.follows_policy,
            phase: self.phase.clone(),
            catalogue: self.catalogue.clone(),
            write_queue: self.write_queue.clone(),
            decides_unlocked: true,
            open: LruCache::new(SESSIONS_OF_A_THREAD),
            ..engine
        })
    }

    /// Lets `work` add facts to a session, and journals either all of them or none.
    pub(crate) fn transact<T>(
        &mut self,
        id: &SessionId,
        at: Timestamp,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        // On any failure both are dropped, since they may be ahead of the journal.
        let (mut cache, mut session) = (std::mem::take(&mut self.cache), self.take_open(id)?);
        let outcome = {
            let writer = (!self.decides_unlocked).then(|| self.journal.write()).transpose()?;
            let moment = self.journal.freeze()?;
            if session.catch_up(&self.journal)? {
                cache = TextCache::default();
            }
            let (stored, head) = (Stored::new(&self.journal), session.head);
            let texts = &mut cache.over(&stored);
            let outcome = work(&mut Transaction { engine: self, session: &mut session, at, texts });
            stored.check()?;
            drop(moment);
            let outcome = outcome?;
            if !session.unsaved.is_empty() {
                self.save(&mut session, head, &mut cache, writer)?;
            }
            outcome
        };
        self.keep_open(session);
        self.cache = cache;
        Ok(outcome)
    }

    /// Journals what the session has added since `head`, under the lock of `writer` if that is held already.
    fn save(
        &self,
        session: &mut OpenSession,
        head: governor_store::Head,
        cache: &mut TextCache,
        writer: Option<Writer<'_>>,
    ) -> Result<(), Error> {
        let (id, unsaved) = (session.id.clone(), cache.take_unsaved());
        let (texts, snapshot) = (pack(&self.journal, &unsaved)?, session.snapshot_if_due());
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
            for (hash, sketch) in unsaved.sketches.iter().filter(|_| self.access == Access::Brief) {
                writer.put_sketch(&hash.0, sketch)?;
            }
            return Ok(writer.commit()?);
        }
        for batch in texts.chunks(TEXTS_AT_ONCE).filter(|_| texts.len() > TEXTS_AT_ONCE) {
            self.write_in_turn(|writer| {
                Ok(batch.iter().try_for_each(|(hash, text)| writer.put_text(hash, text))?)
            })?;
            thread::sleep(PAUSE_BETWEEN_BATCHES);
        }
        self.write_in_turn(|writer| match self.journal.head(id.as_str())? == head {
            true => write(writer),
            false => Err(Error::Overtaken),
        })
    }

    fn write_in_turn(&self, write: impl FnOnce(&Writer<'_>) -> Result<(), Error>) -> Result<(), Error> {
        let queued_at = Instant::now();
        let mut gave_up_at = self.write_queue.lock();
        // Those in the queue have waited for the same lock, so they need not each wait for it again.
        if gave_up_at.is_some_and(|at| at > queued_at) {
            return Err(JournalError::Locked.into());
        }
        let writer = self.journal.write().inspect_err(|error| {
            *gave_up_at = matches!(error, JournalError::Locked).then(Instant::now);
        })?;
        write(&writer)?;
        Ok(writer.commit()?)
    }
}
