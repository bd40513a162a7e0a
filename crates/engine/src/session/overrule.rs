//! The ways in which a user overrules the governor in a running session. Each takes effect at its next request.

use std::path::Path;

use governor_core::text::TextRef;
use governor_core::{RULES_VERSION, SessionId, Timestamp};

use super::OpenSession;
use crate::session::transaction::Transaction;
use crate::{Effect, Engine, Error};

impl Transaction<'_> {
    /// Has the model read a hint of the user's, from the next request on.
    pub fn add_hint(&mut self, hint: &str) -> Result<(), Error> {
        let text = self.texts.put(hint);
        self.add(governor_core::Fact::Hint { text }).map(drop)
    }
}

impl Engine {
    /// Keeps the text with this ref in the session's context from now on, and brings it back if it has left.
    pub fn keep(&mut self, id: &SessionId, at: Timestamp, reference: &str) -> Result<TextRef, Error> {
        let text = TextRef::of(&self.recall(reference, None)?);
        if !crate::recall::search::texts_of(&self.journal, id)?.iter().any(|own| own.text == text) {
            return Err(Error::BadInput(format!(
                "session {id} has no message, call or result with the ref {reference}"
            )));
        }
        self.overrule(id, at, governor_core::Fact::Keep { text }).map(|()| text)
    }

    /// Takes back a [`Engine::keep`]. The text may then leave the context again.
    pub fn undo_keep(&mut self, id: &SessionId, at: Timestamp, reference: &str) -> Result<TextRef, Error> {
        // The text itself may have been erased since, so the ref is looked up among the kept ones.
        let digits = reference.trim().to_ascii_lowercase();
        let kept = self.current(id)?.governor().kept_texts().iter();
        let matching: Vec<_> =
            kept.filter(|text| text.sha256.to_string().starts_with(&digits)).copied().collect();
        let [text] = matching[..] else {
            return Err(Error::BadInput(format!("session {id} keeps no text with the ref {reference}")));
        };
        self.overrule(id, at, governor_core::Fact::KeepUndone { text: text.sha256 })?;
        Ok(text)
    }

    /// Switches the governor off or on for a session and its sub-agents. While it is off, the model gets the host's own
    /// history.
    pub fn switch(&mut self, id: &SessionId, at: Timestamp, on: bool) -> Result<(), Error> {
        let sub_agents =
            self.live_descendants(id, |other| other.summary.sub_agent || other.id.descends_from(id))?;
        for id in [id].into_iter().chain(&sub_agents) {
            self.overrule(id, at, governor_core::Fact::Switched { on })?;
        }
        Ok(())
    }

    pub(crate) fn overrule(
        &mut self,
        id: &SessionId,
        at: Timestamp,
        fact: governor_core::Fact,
    ) -> Result<(), Error> {
        if self.require(id)?.summary.imported {
            return Err(Error::BadInput(format!(
                "session {id} was imported from a transcript, so nothing governs it"
            )));
        }
        self.transact(id, at, |transaction| transaction.add(fact).map(drop))
    }
}

impl Transaction<'_> {
    /// A session that begins while its parent is switched off is off too. So is a fork, which copies its parent's history.
    pub(super) fn follow_switch(&mut self) -> Result<(), Error> {
        let Some(parent) = &self.session.state.governor().setup().parent else { return Ok(()) };
        let mut parent = OpenSession::from_snapshot(&self.engine.journal, parent)?;
        if parent.catch_up(&self.engine.journal).is_ok() && parent.state.governor().is_switched_off() {
            self.add(governor_core::Fact::Switched { on: false })?;
        }
        Ok(())
    }

    /// Journals a new start if the session's policy has changed. A policy that cannot be read leaves the last one in
    /// force, and gives a notice once.
    pub fn follow_policy(&mut self) -> Result<Option<Effect>, Error> {
        let state = self.session.state.governor();
        if !self.engine.policies.follows_changes || state.setup().imported {
            return Ok(None);
        }
        let folder = state.setup().cwd.and_then(|cwd| self.texts.get(&cwd).ok());
        let policies = match self.engine.policies.read(folder.as_deref().map(Path::new)) {
            Ok(policies) => policies,
            Err(problem) => {
                let notice = Effect::Notice { text: format!("the earlier policy stays in force: {problem}") };
                return Ok(self.engine.policies.is_news(problem).then_some(notice));
            }
        };
        let policy = policies.get(&state.setup().phase);
        if policy != state.recorded_policy() {
            let mut setup = state.setup().clone();
            setup.policy = policy.clone();
            setup.rules = RULES_VERSION;
            if folder.is_none() {
                setup.cwd = None;
            }
            setup.recall_command.take_if(|command| self.texts.get(command).is_err());
            self.add(governor_core::Fact::Start(setup.into()))?;
        }
        Ok(None)
    }
}
