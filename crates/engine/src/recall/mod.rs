//! Getting text back.

pub(crate) mod search;

use governor_core::text::{LineRange, TextCache, TextRef};
use governor_core::{Caveat, SessionId};
use governor_store::Hash;

use crate::session::OpenSession;
use crate::session::archive::Stored;
use crate::{Error, Records, Transaction};

/// Markers carry twelve digits. People may type fewer.
const SHORTEST_REF: usize = 6;

impl Records {
    /// The exact original behind a marker's ref, or some lines of it. This records nothing.
    pub fn recall(&self, reference: &str, lines: Option<LineRange>) -> Result<String, Error> {
        let bad = |problem: &str| Error::BadInput(format!("ref: {reference:?} {problem}"));
        let digits = reference.trim();
        let bound = |filler: &str| {
            let mut hash = Hash::default();
            let padded = [digits, &filler.repeat((2 * hash.len()).checked_sub(digits.len())?)].concat();
            hex::decode_to_slice(padded, &mut hash).ok().map(|()| hash)
        };
        let bounds = if digits.len() >= SHORTEST_REF { bound("0").zip(bound("f")) } else { None };
        let (lowest, highest) = bounds.ok_or_else(|| bad("is not a ref, which is twelve hex digits"))?;
        let text = match self.journal.texts_between(&lowest, &highest)?[..] {
            [] => None,
            [hash] => self.journal.text(&hash)?,
            _ => return Err(bad("fits more than one text: give more digits")),
        };
        let text = text.ok_or_else(|| Error::UnknownRef(digits.to_owned()))?;
        let Some(lines) = lines else { return Ok(text) };
        let past_the_end = || Error::BadInput(format!("lines: the text has only {}", text.lines().count()));
        lines.slice(&text).map(str::to_owned).ok_or_else(past_the_end)
    }

    /// Why the text behind a ref may mislead the model of a session, if it may. This records nothing.
    pub fn caveat_for(&self, session: &SessionId, reference: &str) -> Result<Option<Caveat>, Error> {
        let text = TextRef::of(&self.recall(reference, None)?);
        let state = OpenSession::fold(&self.journal, session)?.state;
        Ok(state.governor().caveat_for(&text, &mut TextCache::default().over(&Stored::new(&self.journal))))
    }

    /// The text that an event names; `None` if it was forgotten.
    pub fn text(&self, reference: &TextRef) -> Result<Option<String>, Error> {
        Ok(self.journal.text(&reference.sha256.0)?)
    }
}

impl Transaction<'_> {
    pub(crate) fn caveat_for(&mut self, text: &TextRef) -> Result<Option<Caveat>, Error> {
        let state = self.session.state.governor();
        if !state.knows_past() && !state.history().any(|item| item.text == Some(*text)) {
            self.session.load_past(&self.engine.journal)?;
        }
        Ok(self.session.state.governor().caveat_for(text, self.texts))
    }
}
