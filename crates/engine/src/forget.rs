//! Erasing what sessions saw.

use governor_core::text::{NoArchive, TextCache};
use governor_core::{SessionId, Timestamp};
use governor_store::Writer;

use crate::session::Session;
use crate::{Engine, Erasure, Error, Fact, Summary};

/// How much of a session to erase.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Forget {
    /// Its text. Its events stay, and still verify and fold.
    Text,
    /// All of it. The table `dropped_sessions` keeps its id and head.
    Session,
}

impl Engine {
    /// Erases from the journal's file and its log, keeping any text that other sessions still hold.
    pub fn forget(&mut self, sessions: &[SessionId], what: Forget, now: Timestamp) -> Result<Erasure, Error> {
        (self.cache, self.open) = Default::default();
        let writer = self.journal.write()?;
        for id in sessions {
            self.require(id)?;
            if what == Forget::Session {
                writer.drop_session(id.as_str(), now.0)?;
                continue;
            }
            let mut session = Session::fold(&self.journal, id)?;
            session.take_turn(now, None, Fact::Forgotten {}, &mut TextCache::default().over(&NoArchive))?;
            session.unsaved.iter().try_for_each(|event| writer.append(id.as_str(), event.row()))?;
            writer.amend(id.as_str(), session.head, &Summary::of(&session.state).to_json())?;
        }
        self.erase(writer)
    }

    /// Commits, without the texts that no session holds any more.
    pub(crate) fn erase(&self, writer: Writer<'_>) -> Result<Erasure, Error> {
        let erased = writer.sweep()?;
        writer.commit()?;
        self.journal.scrub().map_err(Error::NotScrubbed)?;
        Ok(erased)
    }
}
