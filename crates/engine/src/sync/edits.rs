//! Reading from a session's state how the model's context differs from the host's history.

use governor_core::input::{EffectsFailed, Mode};
use governor_core::state::{ItemKind, ItemNo, NoteKind};
use governor_core::text::{MissingText, Texts};
use governor_core::{SessionId, State, Timestamp};

use super::{Edits, NotePurpose, Outline, PlacedNote, ShortenedResult};
use crate::{Engine, Error};

impl Edits {
    pub(crate) fn of(state: &State, texts: &mut Texts<'_>) -> Result<Self, MissingText> {
        let (state, mut edits, mut previous) = (state.as_sent(), Self::default(), None);
        for item in state.items().iter().filter(|_| state.setup().mode == Mode::Govern) {
            match (item.kind, &item.id, item.text, item.shown()) {
                (ItemKind::Note, _, Some(note), _) => {
                    // A note that was forgotten is left out. The model has had it already.
                    let text = texts.get(&note).ok();
                    let purpose = match item.note {
                        Some(NoteKind::GoOn) => NotePurpose::GoOn,
                        Some(NoteKind::Instructions) => NotePurpose::Instructions,
                        Some(NoteKind::Kept(_)) => NotePurpose::Kept,
                        Some(NoteKind::Checkpoint) | None => NotePurpose::Checkpoint,
                    };
                    edits.notes.extend(text.map(|text| PlacedNote {
                        after: previous.clone(),
                        text,
                        purpose,
                    }));
                }
                (ItemKind::Outline, _, Some(outline), _) => {
                    let hidden =
                        state.history().filter(|item| item.is_condensed()).filter_map(|item| item.id.clone());
                    edits.outline = Some(Outline { text: texts.get(&outline)?, hidden: hidden.collect() });
                }
                (ItemKind::Assistant, Some(reply), ..) if item.lost_reasoning() => {
                    edits.without_reasoning.push(reply.clone());
                }
                (ItemKind::Result, Some(call), Some(original), Some(shown)) if shown != original => {
                    let (call, reference) = (call.clone(), original.sha256.short());
                    edits.replaced.push(ShortenedResult { call, text: texts.get(&shown)?, reference });
                }
                _ => {}
            }
            if matches!(item.kind, ItemKind::User | ItemKind::Result | ItemKind::Summary) && item.id.is_some()
            {
                previous.clone_from(&item.id);
            }
        }
        edits.cache_seconds = state.cache_seconds().filter(|_| state.setup().mode == Mode::Govern);
        Ok(edits)
    }
}

/// The edits that cannot be shown any more, because their text has been erased.
pub(super) fn forgotten(state: &State, texts: &mut Texts<'_>) -> Option<EffectsFailed> {
    let mut failed = EffectsFailed::default();
    for item in state.items().iter().filter(|_| state.setup().mode == Mode::Govern) {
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
        let fact = crate::Fact::Governor(governor_core::Fact::TooLate { since });
        self.transact(session, |_, session, texts| session.take_turn(at, None, fact, texts).map(drop))
    }

    /// The answer that [`Engine::sync`] last gave for this session. It needs no write lock, and appends nothing.
    pub fn edits(&mut self, session: &SessionId) -> Result<Edits, Error> {
        self.read_session(session, |state, texts| Ok(Edits::of(state.governor(), texts)?))
    }
}
