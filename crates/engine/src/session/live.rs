//! Governing a session as it happens.

use governor_core::fact::EarlierPauses;
use governor_core::input::Start;
use governor_core::text::{Digest, TextCache};
use governor_core::{Input, SessionId, Timestamp, canonical_json};

use crate::session::OpenSession;
use crate::{Command, Effect, Engine, Error, State};

/// How many of the user's latest sessions show whether they tend to pause.
const PAUSE_HISTORY: usize = 20;

impl Engine {
    /// Journals an input with its decisions, and returns what the host should do. After an error the journal
    /// is as it was, and the host keeps what it had.
    pub fn handle(
        &mut self,
        session: &SessionId,
        at: Timestamp,
        command: impl Into<Command>,
    ) -> Result<Vec<Effect>, Error> {
        self.handle_once(session, at, None, command)
    }

    /// As [`Engine::handle`], but an input that repeats an earlier `key` with equal content gets the recorded
    /// effects, and appends nothing.
    pub fn handle_once(
        &mut self,
        session: &SessionId,
        at: Timestamp,
        key: Option<&str>,
        command: impl Into<Command>,
    ) -> Result<Vec<Effect>, Error> {
        let command = command.into();
        let key = key.map(|key| fingerprint(key, &command));
        if let Command::Input(Input::Start(start)) = &command {
            self.starts.put(session.clone(), start.clone());
        }
        self.transact(session, at, |transaction| transaction.handle_once(command, key))
    }

    /// Starts a session, unless the journal has it.
    pub fn start_if_new(&mut self, id: &SessionId, at: Timestamp, start: Start) -> Result<(), Error> {
        self.follow_journal_file()?;
        if self.session(id)?.is_some() { Ok(()) } else { self.handle(id, at, start).map(drop) }
    }

    /// The state of a session now, at a cost that does not grow with its past. It is empty for an unknown one.
    pub fn current(&mut self, session: &SessionId) -> Result<&State, Error> {
        let mut open = self.take_open(session)?;
        if self.journal.freeze().map_err(Error::from).and_then(|_moment| open.catch_up(&self.journal))? {
            self.cache = TextCache::default();
        }
        Ok(&self.keep_open(open).state)
    }

    pub(crate) fn take_open(&mut self, session: &SessionId) -> Result<OpenSession, Error> {
        self.follow_journal_file()?;
        self.open.pop(session).map_or_else(|| OpenSession::from_snapshot(&self.journal, session), Ok)
    }

    pub(crate) fn keep_open(&mut self, session: OpenSession) -> &OpenSession {
        self.open.get_or_insert(session.id.clone(), || session)
    }

    pub(super) fn earlier_pauses(&self) -> Result<EarlierPauses, Error> {
        let latest =
            self.sessions()?.into_iter().rev().filter_map(|info| info.summary.paused).take(PAUSE_HISTORY);
        Ok(latest.fold(EarlierPauses::default(), |sum, paused| EarlierPauses {
            sessions: sum.sessions + 1,
            paused: sum.paused + u32::from(paused),
        }))
    }
}

/// A hash of a key and its command, so that the same key with other content does not count as a repeat.
pub(crate) fn fingerprint(key: &str, command: &impl serde::Serialize) -> String {
    let content = canonical_json(serde_json::json!([key, command]));
    hex::encode(&Digest::of(content).0[..16])
}
