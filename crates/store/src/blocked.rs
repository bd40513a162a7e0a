//! What the user has erased, and what must not be stored again.
//!
//! Only a phrase's length and a short fingerprint are kept. The fingerprint is a rolling hash, so one pass over a text
//! finds every phrase of one length.

use std::collections::BTreeMap;

use rusqlite::params;

use crate::{Error, Journal, Writer};

/// The fingerprints are stored, so these must never change.
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
const FINGERPRINT_BITS: u32 = 40;

/// The blocked phrases of one journal.
#[derive(Debug, Default)]
pub struct BlockedPhrases {
    by_length: BTreeMap<usize, Vec<u64>>,
    /// Those that count only as a whole text, each as its length and its fingerprint.
    whole_texts: Vec<(usize, u64)>,
}

impl BlockedPhrases {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.by_length.is_empty() && self.whole_texts.is_empty()
    }

    /// Whether `text` holds one of them.
    pub fn occur_in(&self, text: &[u8]) -> bool {
        let is_text =
            |&(length, wanted): &(usize, u64)| length == text.len() && wanted == fingerprint(hash_of(text));
        if self.whole_texts.iter().any(is_text) {
            return true;
        }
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
    pub fn blocked_phrases(&self) -> Result<BlockedPhrases, Error> {
        let mut phrases = BlockedPhrases::default();
        let mut select =
            self.db.prepare_cached("SELECT bytes, fingerprint, only_whole FROM blocked_phrases")?;
        for row in select.query_map([], |row| row.try_into())? {
            let (length, fingerprint, only_whole) = row?;
            if only_whole {
                phrases.whole_texts.push((length, fingerprint));
            } else {
                phrases.by_length.entry(length).or_default().push(fingerprint);
            }
        }
        Ok(phrases)
    }

    /// Whether a forgotten conversation had a reply with this fingerprint.
    pub fn is_forgotten_reply(&self, fingerprint: i64) -> Result<bool, Error> {
        let query = "SELECT 1 FROM forgotten_replies WHERE fingerprint = ?";
        Ok(self.db.prepare_cached(query)?.exists([fingerprint])?)
    }
}

impl Writer<'_> {
    /// Remembers that no text with `phrase` must be stored again. With `only_whole`, a longer text may hold it.
    pub fn block_phrase(&self, phrase: &[u8], only_whole: bool) -> Result<(), Error> {
        let values = params![phrase.len(), fingerprint(hash_of(phrase)), only_whole];
        self.execute("INSERT OR IGNORE INTO blocked_phrases VALUES (?, ?, ?)", values)
    }

    /// Remembers a reply of a conversation that is being forgotten.
    pub fn add_forgotten_reply(&self, fingerprint: i64) -> Result<(), Error> {
        self.execute("INSERT OR IGNORE INTO forgotten_replies VALUES (?)", [fingerprint])
    }

    /// Lets everything be stored again.
    pub fn unblock_all(&self) -> Result<(), Error> {
        self.execute("DELETE FROM forgotten_replies", [])?;
        self.execute("DELETE FROM blocked_phrases", [])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_is_found_anywhere_in_a_text_and_nothing_else_is() {
        let journal = Journal::in_memory().unwrap();
        let writer = journal.write().unwrap();
        writer.block_phrase(b"7731-depot", false).unwrap();
        writer.block_phrase(b"continue", true).unwrap();
        writer.commit().unwrap();
        let phrases = journal.blocked_phrases().unwrap();
        for text in
            ["continue", "7731-depot", "7731-depot is it", "it is 7731-depot", "it is 7731-depot, I think"]
        {
            assert!(phrases.occur_in(text.as_bytes()), "{text}");
        }
        for text in ["", "continue here", "7731-depo", "it is 7731-depos", "it is 8731-depot"] {
            assert!(!phrases.occur_in(text.as_bytes()), "{text}");
        }
    }
}
