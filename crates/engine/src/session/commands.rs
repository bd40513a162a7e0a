//! Turns a host's commands into facts, looking up what the rules need from outside.

use std::path::Path;

use governor_core::input::{Ability, Start};
use governor_core::text::TextRef;
use governor_core::{Input, Policy, Timestamp};

use super::event::{Fact, Searched};
use super::transaction::Transaction;
use super::{OpenSession, forge, read_turns};
use crate::contracts::planning;
use crate::{Command, Effect, Error, Query};

impl Transaction<'_> {
    /// Handles a command as [`Engine::handle`](crate::Engine::handle) does.
    pub fn handle(&mut self, command: impl Into<Command>) -> Result<Vec<Effect>, Error> {
        self.handle_once(command.into(), None)
    }

    pub(crate) fn handle_once(
        &mut self,
        command: Command,
        key: Option<String>,
    ) -> Result<Vec<Effect>, Error> {
        if let Some(key) = &key
            && let Some(seq) = self.engine.journal.find_key(self.session.id.as_str(), key)?
        {
            // Parallel hooks often send the same message. It has no effects, so the session need not be read again.
            return match command {
                Command::Input(Input::Message(_)) => Ok(Vec::new()),
                _ => self.recorded_effects(seq),
            };
        }
        if !matches!(command, Command::Input(Input::Start(_)) | Command::Context) {
            self.start_if_new()?;
        }
        let notice = match &command {
            Command::Input(Input::Request(_) | Input::Meter(_)) | Command::Sync(_) | Command::Admit(_) => {
                self.follow_policy()?
            }
            _ => None,
        };
        Ok(notice.into_iter().chain(self.run(command, key)?).collect())
    }

    /// Starts a session that the journal lacks. If the host's own start failed, or the session was dropped since, that
    /// start is used again.
    pub(crate) fn start_if_new(&mut self) -> Result<(), Error> {
        if self.session.head.seq > 0 {
            return Ok(());
        }
        let asked = self.engine.starts.peek(&self.session.id).cloned();
        self.take_input(self.at, asked.unwrap_or_else(|| Start::new("unknown", [Ability::Replace])).into())
    }

    /// Handles an input whose effects the caller does not need.
    pub(crate) fn take_input(&mut self, at: Timestamp, input: Input) -> Result<(), Error> {
        let fact = self.record(input)?;
        self.answer(at, None, fact.into()).map(drop)
    }

    fn run(&mut self, command: Command, key: Option<String>) -> Result<Vec<Effect>, Error> {
        let state = &self.session.state;
        let fact = match command {
            Command::Input(input) => self.record(input)?.into(),
            Command::Recall(recall) => {
                let text = self.texts.put(&self.engine.recall(&recall.reference, recall.lines)?);
                let whole = TextRef::of(&self.engine.recall(&recall.reference, None)?);
                let note = self.caveat_for(&whole)?.map(|caveat| self.texts.put(&caveat.note()));
                governor_core::Fact::Recall { text, note }.into()
            }
            Command::Search(Query { query }) => {
                let (answer, matches) = self.search_hidden(&query)?;
                let searched = Searched { query: self.texts.put(&query), matches };
                self.add(Fact::Searched(searched))?;
                governor_core::Fact::Recall { text: self.texts.put(&answer), note: None }.into()
            }
            Command::Admit(request) => return self.admit(&request).map(Vec::from_iter),
            Command::Sync(history) => return self.follow_history(history),
            Command::Shadow(prompt) => Fact::ShadowPrompt(prompt.hashed().into()),
            Command::Plan(plan) => planning::record_plan(state.governor(), plan),
            Command::PlanAnswer(answer) => planning::record_answer(&state.planning, answer, self.texts),
            Command::Instructions(refresh) => return self.refresh_instructions(key, &refresh),
            Command::Context => return Ok(vec![Effect::context(state.governor())]),
        };
        self.answer(self.at, key, fact)
    }

    /// Adds a fact, and returns what the host should do about it.
    pub(crate) fn answer(
        &mut self,
        at: Timestamp,
        key: Option<String>,
        fact: Fact,
    ) -> Result<Vec<Effect>, Error> {
        if !self.session.state.can_evolve(&fact) {
            self.session.load_past(&self.engine.journal)?;
        }
        let turn = self.session.take_turn(at, key, fact, self.texts)?;
        if let Fact::Governor(fact) = &turn.fact {
            self.charge_for(at, fact)?;
        }
        if turn.seq == 1 {
            self.follow_switch()?;
        }
        self.session.state.effects(&turn, self.texts)
    }

    pub(crate) fn record(&mut self, input: Input) -> Result<governor_core::Fact, Error> {
        let state = self.session.state.governor();
        if let Input::Start(mut start) = input {
            let earlier = state.setup().cwd.and_then(|cwd| self.texts.get(&cwd).ok());
            let folder = start.cwd.as_deref().or(earlier.as_deref()).map(Path::new);
            let policies = self.engine.policies.for_start(folder, state)?;
            start.phase = start.phase.or_else(|| self.engine.phase.clone());
            let mut fact = governor_core::Fact::record(start.into(), state, &policies, self.texts);
            // A resume keeps the earlier values of the fields that it omits, but must not name a text that has been erased since.
            if let governor_core::Fact::Start(setup) = &mut fact {
                self.engine.apply_holdout(&self.session.id, state.setup(), setup)?;
                setup.cwd.take_if(|cwd| self.texts.get(cwd).is_err());
                setup.recall_command.take_if(|command| self.texts.get(command).is_err());
                if setup.attended == Some(true) && state.totals().requests == 0 {
                    setup.earlier_pauses = self.engine.earlier_pauses()?;
                }
            }
            return Ok(fact);
        }
        let mut fact = governor_core::Fact::record(input, state, &Policy::default().into(), self.texts);
        fact.add_profile(state, |model| self.engine.catalogue.profile(model));
        if state.setup().policy.summary_key.is_some()
            && let Some(cwd) = state.setup().cwd.and_then(|cwd| self.texts.get(&cwd).ok())
        {
            fact.probe(state, self.texts, |entity, key| forge::probe(Path::new(&*cwd), entity, key));
        }
        Ok(fact)
    }

    fn recorded_effects(&mut self, seq: u64) -> Result<Vec<Effect>, Error> {
        let OpenSession { id, mut state, head, .. } = OpenSession::empty(&self.session.id);
        let mut effects = Ok(Vec::new());
        let through_that_turn =
            |row: &governor_store::Row<'_>| row.event.cause.unwrap_or(row.head.seq) <= seq;
        read_turns(&self.engine.journal, &id, head, through_that_turn, |turn| {
            state.evolve(&turn);
            if turn.seq == seq {
                effects = state.effects(&turn, self.texts);
            }
        })?;
        effects
    }
}
