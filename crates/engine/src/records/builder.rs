//! Making a bundle from facts, with no journal. Each fact is decided about by today's rules.

use std::collections::BTreeMap;

use governor_core::text::{Archive, TextCache, Texts};
use governor_core::{SessionId, State, Timestamp};

use crate::session::OpenSession;
use crate::{Bundle, Error, Fact, Turn};

/// A bundle that is being made.
pub struct BundleBuilder<'a> {
    session: OpenSession,
    cache: TextCache,
    archive: &'a dyn Archive,
}

impl<'a> BundleBuilder<'a> {
    /// An empty session. `archive` has the texts that its facts name.
    pub fn new(id: &SessionId, archive: &'a dyn Archive) -> Self {
        Self { session: OpenSession::empty(id), cache: TextCache::default(), archive }
    }

    /// The state after the facts so far.
    pub fn state(&self) -> &State {
        self.session.state.governor()
    }

    /// That state, and the texts to which a new fact can add its own.
    pub fn state_and_texts(&mut self) -> (&State, Texts<'_>) {
        (self.session.state.governor(), self.cache.over(self.archive))
    }

    /// Adds a fact with its decisions. It gives `None` for one that makes no sense here, and leaves that out.
    pub fn add(&mut self, at: Timestamp, fact: impl Into<Fact>) -> Option<Turn> {
        self.session.take_turn(at, None, fact.into(), &mut self.cache.over(self.archive)).ok()
    }

    /// Empties the session again, and returns the state that it had. Its texts stay at hand.
    pub fn start_over(&mut self) -> State {
        let empty = OpenSession::empty(&self.session.id);
        std::mem::replace(&mut self.session, empty).state.governor().clone()
    }

    /// The bundle.
    pub fn finish(mut self) -> Result<Bundle, Error> {
        let made = BTreeMap::from_iter(self.cache.take_unsaved().texts);
        let fetch = |hash: &_| Ok(made.get(hash).cloned().or_else(|| self.archive.text(hash)));
        Bundle::gather(self.session.id, self.session.unsaved, fetch)
    }
}
