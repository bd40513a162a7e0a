//! The edits that a host is to show, and those that it cannot show.

use governor_core::input::EffectsFailed;
use governor_core::state::{ItemKind, ItemNo};
use governor_core::text::Texts;
use governor_core::{SessionId, State, Timestamp};

use super::Edits;
use crate::session::archive::Stored;
use crate::{Engine, Error};

/// The edits that cannot be shown any more, because their text has been erased.
pub(super) fn forgotten(state: &State, texts: &mut Texts<'_>) -> Option<EffectsFailed> {
    let mut failed = EffectsFailed::default();
    for item in state.items().iter().filter(|_| state.is_governed()) {
        let is_edit = item.kind == ItemKind::Outline || item.shown() != item.text;
        if is_edit && item.shown().is_some_and(|shown| texts.get(&shown).is_err()) {
            failed.condense |= item.kind == ItemKind::Outline;
            failed.calls.extend(item.id.clone());
        }
    }
    (failed != EffectsFailed::default()).then_some(failed)
}

impl Engine {
    /// Takes back the edits after the fact `since`, because the request that they were for has gone without them.
    pub fn record_too_late(
        &mut self,
        session: &SessionId,
        at: Timestamp,
        since: ItemNo,
    ) -> Result<(), Error> {
        self.transact(session, at, |transaction| {
            transaction.add(governor_core::Fact::TooLate { since }).map(drop)
        })
    }

    /// The answer that [`Engine::sync`] last gave for this session. It needs no write lock, and appends nothing.
    pub fn edits(&mut self, session: &SessionId) -> Result<Edits, Error> {
        self.current(session)?;
        let open = self.open.peek(session).expect("`current` has just opened it");
        Ok(Edits::of(open.state.governor(), &mut self.cache.over(&Stored::new(&self.journal)))?)
    }
}
