//! An edit belongs to the history that it was made on. So a session that copies another's history gets its edits too.
//!
//! Without them, the copy would miss the prompt cache, could be larger than the window, and would hold reasoning that
//! is bound to another history.

use foldhash::HashMap;
use governor_core::fact::InheritedEdits;
use governor_core::state::{ItemKind, ItemNo};
use governor_core::{Fact, SessionId, State, Timestamp};

use super::compare::{self, Listed, held_items};
use super::overlay::erased_edits;
use super::wire::HostHistory;
use crate::session::OpenSession;
use crate::session::transaction::Transaction;
use crate::{Error, Retried};

impl Transaction<'_> {
    /// Journals the part of a history that the session `from` has too, with that session's edits of it.
    pub(super) fn inherit(
        &mut self,
        from: &SessionId,
        sent: &HostHistory,
        listed: &[Listed],
    ) -> Result<(), Error> {
        let own = self.session.state.governor();
        if !own.is_governed() || listed.iter().all(|item| item.kind != ItemKind::Assistant) {
            return Ok(());
        }
        // A source that cannot be read must not stop its copy.
        let Ok(source) = OpenSession::fold(&self.engine.journal, from) else { return Ok(()) };
        let mut source = source.state.governor().clone();
        let Some(end) = self.move_to_shared_end(&mut source, listed) else { return Ok(()) };
        let is_known = held_items(self.session.state.governor()).any(|(name, _)| *name == listed[end - 1].id);
        if is_known || !source.is_governed() || source.edits().is_empty() {
            return Ok(());
        }

        let own = self.session.state.governor();
        let conversation = own.history().filter(|item| item.kind != ItemKind::System);
        let known_until = conversation.map(|item| item.no).max().unwrap_or(ItemNo(0));
        self.take_seen_part(sent, listed, end)?;
        let inheritance =
            source.edits_for_copy(from.clone(), self.session.state.governor(), known_until, self.texts);
        if inheritance.edits.is_empty() && inheritance.other_view_until == ItemNo(0) {
            return Ok(());
        }
        self.add(Fact::Inherited(InheritedEdits::InPlace(inheritance).into())).map(drop)
    }

    /// Begins a session with a history that goes on from the middle of a recorded one. It gets the edits which that
    /// session had there, and none of its later ones.
    pub fn take_retried_history(&mut self, sent: HostHistory, retried: &Retried) -> Result<(), Error> {
        self.add(crate::Fact::Retried(retried.clone()))?;
        let listed = compare::list(self.session.state.governor(), &sent)?;
        let mut source = self.engine.state_at(&retried.of, retried.event)?.governor().clone();
        if let Some(end) = self.move_to_shared_end(&mut source, &listed) {
            self.take_seen_part(&sent, &listed, end)?;
            let own = self.session.state.governor();
            // Even without edits, this tells the rules that the provider's cache holds the history.
            let inheritance = source.edits_for_copy(retried.of.clone(), own, ItemNo(0), self.texts);
            if own.is_governed() {
                self.add(Fact::Inherited(InheritedEdits::InPlace(inheritance).into()))?;
            }
        }
        self.take_history(sent, None)
    }

    /// Rewinds `source` to the last item that it shares with a history, and returns how many items of that history lead there.
    fn move_to_shared_end(&mut self, source: &mut State, listed: &[Listed]) -> Option<usize> {
        let end = rewind_to_shared_end(source, listed, self.at)?;
        while let Some(erased) = erased_edits(source, self.texts) {
            source.evolve(self.at, &erased, &[]);
        }
        Some(end)
    }
}

fn rewind_to_shared_end(source: &mut State, listed: &[Listed], at: Timestamp) -> Option<usize> {
    let mut conversation: Vec<_> =
        listed.iter().enumerate().filter(|(_, item)| item.kind != ItemKind::System).collect();
    loop {
        let names: Vec<_> = conversation.iter().map(|(_, item)| &item.id).collect();
        let (shared, rewind) = source.find_branch(&names)?;
        source.evolve(at, &Fact::Rewind(rewind), &[]);
        // An item of the same name may have another text.
        let held: HashMap<_, _> = held_items(source).collect();
        let differs = |(_, item): &(usize, &Listed)| held.get(&item.id).is_some_and(|held| !item.is(held));
        match conversation[..shared].iter().position(differs) {
            Some(first_other) => conversation.truncate(first_other),
            None => return Some(conversation[shared - 1].0 + 1),
        }
    }
}
