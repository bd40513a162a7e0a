//! What a host is to lay over its history.

use governor_core::overlay::Overlay;
use governor_core::state::ItemNo;
use governor_core::text::{Digest, Texts};
use governor_core::{Fact, ItemId, SessionId, State, Timestamp};

use crate::session::archive::Stored;
use crate::session::transaction::Transaction;
use crate::{Engine, Error};

/// The fact that takes back the edits whose text the user has erased, if the view has any.
pub(super) fn erased_edits(state: &State, texts: &Texts<'_>) -> Option<Fact> {
    let edited = state.items().iter().filter(|item| item.is_from_governor() || item.shortened_by().is_some());
    let erased = edited.filter_map(|item| item.shown()).filter(|text| !texts.exists(text));
    let erased: Vec<Digest> = erased.map(|text| text.sha256).collect();
    if state.is_governed() && !erased.is_empty() { Some(Fact::EditsErased { texts: erased }) } else { None }
}

impl Transaction<'_> {
    /// Takes back the edits whose text has been erased. That can uncover earlier edits, which may be erased too.
    pub(super) fn withdraw_erased_edits(&mut self) -> Result<(), Error> {
        while let Some(fact) = erased_edits(self.session.state.governor(), self.texts) {
            self.add(fact)?;
        }
        Ok(())
    }

    /// The overlay for the session's next request.
    pub fn overlay(&mut self) -> Result<Overlay, Error> {
        self.withdraw_erased_edits()?;
        Ok(Overlay::of(self.session.state.governor(), self.texts)?)
    }

    /// Takes back the edits after the fact `since`, because the request that they were for has gone without them.
    pub fn record_too_late(&mut self, since: ItemNo) -> Result<(), Error> {
        self.add(Fact::TooLate { since }).map(drop)
    }

    /// Records that the replies so far may have been written under other edits than the session has.
    pub fn record_other_view(&mut self) -> Result<(), Error> {
        self.add(Fact::OtherView {}).map(drop)
    }
}

impl Engine {
    /// The overlay that a session has for its present history. It needs no write lock, and appends nothing.
    pub fn overlay(&mut self, session: &SessionId) -> Result<Overlay, Error> {
        let state = self.current(session)?.governor().clone();
        self.overlay_of(&state)
    }

    /// Likewise for any history that has these prompts, replies and results, on whichever branch of the session that is.
    pub fn overlay_for(&mut self, session: &SessionId, names: &[&ItemId]) -> Result<Overlay, Error> {
        let mut state = self.with_past(session)?.clone();
        let Some((_, rewind)) = state.find_branch(names) else { return Ok(Overlay::default()) };
        state.evolve(Timestamp(0), &Fact::Rewind(rewind), &[]);
        self.overlay_of(&state)
    }

    /// How many of the first of these prompts, replies and results a session has had, on one of its branches.
    pub fn shared_length(&mut self, session: &SessionId, names: &[&ItemId]) -> Result<usize, Error> {
        let has_branches = self.current(session)?.governor().has_branches();
        let state = if has_branches { self.with_past(session)? } else { self.current(session)?.governor() };
        Ok(state.find_branch(names).map_or(0, |(count, _)| count))
    }

    fn with_past(&mut self, session: &SessionId) -> Result<&State, Error> {
        self.current(session)?;
        let mut open = self.take_open(session)?;
        open.load_past(&self.journal)?;
        Ok(self.keep_open(open).state.governor())
    }

    fn overlay_of(&mut self, state: &State) -> Result<Overlay, Error> {
        Ok(Overlay::of(state, &mut self.cache.over(&Stored::new(&self.records.journal)))?)
    }
}
