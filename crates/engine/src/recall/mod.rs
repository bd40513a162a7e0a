//! Getting text back.

pub(crate) mod search;

use governor_core::text::{LineRange, TextRef};
use governor_store::Hash;

use crate::{Error, Records};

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
        let bounds = bound("0").zip(bound("f")).filter(|_| digits.len() >= SHORTEST_REF);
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

    /// The text that an event names; `None` if it was forgotten.
    pub fn text(&self, reference: &TextRef) -> Result<Option<String>, Error> {
        Ok(self.journal.text(&reference.sha256.0)?)
    }
}
