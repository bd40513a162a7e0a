//! Governing a session as it happens.

use std::path::Path;

use governor_core::fact::EarlierPauses;
use governor_core::input::{Ability, Start};
use governor_core::text::{Digest, TextCache, Texts};
use governor_core::{Input, Policy, SessionId, Timestamp};

use super::forge;
use crate::session::archive::Stored;
use crate::session::{OpenSession, read_turns};
use crate::{Command, Effect, Engine, Error, Fact, Query, Searched, State, planning};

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
        self.transact(session, |engine, session, texts| {
            if let Some(key) = &key
                && let Some(seq) = engine.journal.find_key(session.id.as_str(), key)?
            {
                // Parallel hooks often send the same message. It has no effects, so the session need not be read again.
                return match command {
                    Command::Input(Input::Message(_)) => Ok(Vec::new()),
                    _ => engine.recorded_effects(&session.id, seq, texts),
                };
            }
            if command.needs_start() {
                engine.start_if_new(session, at, texts)?;
            }
            let notice = match &command {
                Command::Input(Input::Request(_) | Input::Meter(_)) | Command::Sync(_) => {
                    engine.follow_policy(session, at, texts)?
                }
                _ => None,
            };
            Ok(notice.into_iter().chain(engine.run_command(command, session, at, key, texts)?).collect())
        })
    }

    /// The state of a session now, at a cost that does not grow with its past. It is empty for an unknown one.
    pub fn current(&mut self, session: &SessionId) -> Result<&State, Error> {
        let mut open = self.take_open(session)?;
        if self.journal.freeze().map_err(Error::from).and_then(|_moment| open.catch_up(&self.journal))? {
            self.cache = TextCache::default();
        }
        Ok(&self.keep_open(open).state)
    }

    /// Takes the write lock and gives it back, to learn whether an input could be journaled.
    pub fn check_writable(&self) -> Result<(), Error> {
        Ok(self.journal.write()?.commit()?)
    }

    /// The start for a session that the journal lacks. If the host's own start failed, or the session was dropped
    /// since, that start is used again.
    fn implied_start(&self, session: &SessionId) -> Start {
        self.starts.peek(session).cloned().unwrap_or_else(|| Start::new("unknown", [Ability::Replace]))
    }

    pub(super) fn take_open(&mut self, session: &SessionId) -> Result<OpenSession, Error> {
        self.open.pop(session).map_or_else(|| OpenSession::from_snapshot(&self.journal, session), Ok)
    }

    pub(super) fn keep_open(&mut self, session: OpenSession) -> &OpenSession {
        self.open.get_or_insert(session.id.clone(), || session)
    }

    /// Lets `read` see a session's latest state and its texts, without the write lock.
    pub(crate) fn read_session<T>(
        &mut self,
        id: &SessionId,
        read: impl FnOnce(&State, &mut Texts<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.current(id)?;
        let session = self.open.peek(id).expect("`current` has just opened it");
        read(&session.state, &mut self.cache.over(&Stored::new(&self.journal)))
    }

    pub(crate) fn start_if_new(
        &self,
        session: &mut OpenSession,
        at: Timestamp,
        texts: &mut Texts<'_>,
    ) -> Result<(), Error> {
        if session.head.seq > 0 {
            return Ok(());
        }
        self.take_input(self.implied_start(&session.id).into(), session, at, texts)
    }

    /// Handles an input whose effects the caller does not need.
    pub(crate) fn take_input(
        &self,
        input: Input,
        session: &mut OpenSession,
        at: Timestamp,
        texts: &mut Texts<'_>,
    ) -> Result<(), Error> {
        self.run_command(input.into(), session, at, None, texts).map(drop)
    }

    /// Folds the session from its start if it came from a snapshot that lacks what `fact` needs.
    pub(crate) fn prepare_for(&self, fact: &Fact, session: &mut OpenSession) -> Result<(), Error> {
        if !session.state.can_evolve(fact) {
            session.refold(&self.journal)?;
        }
        Ok(())
    }

    /// Turns a command into a fact, looking up what the rules need from outside, and decides about it.
    fn run_command(
        &self,
        command: Command,
        session: &mut OpenSession,
        at: Timestamp,
        key: Option<String>,
        texts: &mut Texts<'_>,
    ) -> Result<Vec<Effect>, Error> {
        let fact = match command {
            Command::Input(input) => {
                Fact::Governor(self.record(&session.id, input, session.state.governor(), texts)?)
            }
            Command::Recall(recall) => {
                let text = texts.put(&self.recall(&recall.reference, recall.lines)?);
                Fact::Governor(governor_core::Fact::Recall { text })
            }
            Command::Search(Query { query }) => {
                let (answer, matches) = self.search_hidden(session, &query, texts)?;
                let searched = Searched { query: texts.put(&query), matches };
                session.take_turn(at, None, Fact::Searched(searched), texts)?;
                Fact::Governor(governor_core::Fact::Recall { text: texts.put(&answer) })
            }
            Command::Sync(history) => return self.follow_history(history, session, at, texts),
            Command::Shadow(prompt) => Fact::ShadowPrompt(prompt.hashed().into()),
            Command::Plan(plan) => planning::record_plan(session.state.governor(), plan),
            Command::PlanAnswer(answer) => planning::record_answer(&session.state.planning, answer, texts),
            Command::Instructions(refresh) => return session.refresh_instructions(at, key, &refresh, texts),
            Command::Context => return Ok(vec![Effect::context(session.state.governor())]),
        };
        self.prepare_for(&fact, session)?;
        let turn = session.take_turn(at, key, fact, texts)?;
        if turn.seq == 1 {
            self.follow_switch(session, at, texts)?;
        }
        session.state.effects(&turn, texts)
    }

    fn record(
        &self,
        id: &SessionId,
        input: Input,
        state: &governor_core::State,
        texts: &mut Texts<'_>,
    ) -> Result<governor_core::Fact, Error> {
        if let Input::Start(mut start) = input {
            let earlier = state.setup().cwd.and_then(|cwd| texts.get(&cwd).ok());
            let folder = start.cwd.as_deref().or(earlier.as_deref()).map(Path::new);
            let policies = (self.policies)(folder).map_err(Error::BadPolicy)?;
            start.phase = start.phase.or_else(|| self.phase.clone());
            let mut fact = governor_core::Fact::record(start.into(), state, &policies, texts);
            // A resume keeps the earlier values of the fields that it omits, but must not name a text that has been erased since.
            if let governor_core::Fact::Start(setup) = &mut fact {
                self.apply_holdout(id, state.setup(), setup)?;
                setup.cwd.take_if(|cwd| texts.get(cwd).is_err());
                setup.recall_command.take_if(|command| texts.get(command).is_err());
                if setup.attended == Some(true) && state.totals().requests == 0 {
                    setup.earlier_pauses = self.earlier_pauses()?;
                }
            }
            return Ok(fact);
        }
        let mut fact = governor_core::Fact::record(input, state, &Policy::default().into(), texts);
        fact.add_profile(state, |model| self.catalogue.profile(model));
        if state.setup().policy.summary_key.is_some()
            && let Some(cwd) = state.setup().cwd.and_then(|cwd| texts.get(&cwd).ok())
        {
            fact.probe(state, texts, |entity, key| forge::probe(Path::new(&*cwd), entity, key));
        }
        Ok(fact)
    }

    fn earlier_pauses(&self) -> Result<EarlierPauses, Error> {
        let latest =
            self.sessions()?.into_iter().rev().filter_map(|info| info.summary.paused).take(PAUSE_HISTORY);
        Ok(latest.fold(EarlierPauses::default(), |sum, paused| EarlierPauses {
            sessions: sum.sessions + 1,
            paused: sum.paused + u32::from(paused),
        }))
    }

    fn recorded_effects(
        &self,
        id: &SessionId,
        seq: u64,
        texts: &mut Texts<'_>,
    ) -> Result<Vec<Effect>, Error> {
        let OpenSession { mut state, head, .. } = OpenSession::empty(id);
        let mut effects = Ok(Vec::new());
        let through_that_turn =
            |row: &governor_store::Row<'_>| row.event.cause.unwrap_or(row.head.seq) <= seq;
        read_turns(&self.journal, id, head, through_that_turn, |turn| {
            state.evolve(&turn);
            if turn.seq == seq {
                effects = state.effects(&turn, texts);
            }
        })?;
        effects
    }
}

/// A hash of a key and its command, so that the same key with other content does not count as a repeat.
fn fingerprint(key: &str, command: &Command) -> String {
    let mut content = serde_json::to_value((key, command)).expect("a command has only string keys");
    content.sort_all_objects();
    hex::encode(&Digest::of(content.to_string()).0[..16])
}
