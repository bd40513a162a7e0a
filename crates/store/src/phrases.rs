//! The phrases that the user has erased, and that must not be stored again.
//!
//! Only a phrase's length and a short fingerprint are kept. The fingerprint is a rolling hash, so one pass over a text
//! finds every phrase of one length.

use std::collections::BTreeMap;

use rusqlite::params;

use crate::{Error, Journal, Writer};

/// The fingerprints are stored, so these must never change.
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
const FINGERPRINT_BITS: u32 = 40;

/// The erased phrases of one journal.
#[derive(Debug, Default)]
pub struct ErasedPhrases {
    by_length: BTreeMap<usize, Vec<u64>>,
}

impl ErasedPhrases {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.by_length.is_empty()
    }

    /// Whether `text` holds one of them.
    pub fn occur_in(&self, text: &[u8]) -> bool {
        self.by_length.range(..=text.len()).any(|(&length, wanted)| {
            let weight_of_first = BASE.wrapping_pow(length as u32);
            let mut hash = hash_of(&text[..length]);
            let mut window_steps = text.iter().zip(&text[length..]);
            loop {
                if wanted.contains(&fingerprint(hash)) {
                    return true;
                }
                let Some((&leaving, &entering)) = window_steps.next() else { return false };
                hash = push(hash.wrapping_sub(weight_of_first.wrapping_mul(leaving.into())), entering);
            }
        })
    }
}

fn push(hash: u64, byte: u8) -> u64 {
    hash.wrapping_add(byte.into()).wrapping_mul(BASE)
}

fn hash_of(bytes: &[u8]) -> u64 {
    bytes.iter().copied().fold(0, push)
}

/// The high bits, because they depend on all of the input.
fn fingerprint(hash: u64) -> u64 {
    hash >> (u64::BITS - FINGERPRINT_BITS)
}

impl Journal {
    /// The phrases that must not be stored again.
    pub fn erased_phrases(&self) -> Result<ErasedPhrases, Error> {
        let mut phrases = ErasedPhrases::default();
        let mut select = self.db.prepare_cached("SELECT bytes, fingerprint FROM erased_phrases")?;
        for row in select.query_map([], |row| row.try_into())? {
            let (length, fingerprint) = row?;
            phrases.by_length.entry(length).or_default().push(fingerprint);
        }
        Ok(phrases)
    }
}

impl Writer<'_> {
    /// Remembers that `phrase` must not be stored again.
    pub fn add_erased_phrase(&self, phrase: &[u8]) -> Result<(), Error> {
        let values = params![phrase.len(), fingerprint(hash_of(phrase))];
        self.execute("INSERT OR IGNORE INTO erased_phrases VALUES (?, ?)", values)
    }

    /// Lets every phrase be stored again.
    pub fn clear_erased_phrases(&self) -> Result<(), Error> {
        self.execute("DELETE FROM erased_phrases", [])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_is_found_anywhere_in_a_text_and_nothing_else_is() {
        let journal = Journal::in_memory().unwrap();
        let writer = journal.write().unwrap();
        writer.add_erased_phrase(b"7731-depot").unwrap();
        writer.commit().unwrap();
        let phrases = journal.erased_phrases().unwrap();
        for text in ["7731-depot", "7731-depot is it", "it is 7731-depot", "it is 7731-depot, I think"] {
            assert!(phrases.occur_in(text.as_bytes()), "{text}");
        }
        for text in ["", "7731-depo", "it is 7731-depos", "it is 8731-depot"] {
            assert!(!phrases.occur_in(text.as_bytes()), "{text}");
        }
    }
}
