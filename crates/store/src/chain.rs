//! The hash chain. Its layout is part of the journal's format, and of a bundle's.

use sha2::{Digest, Sha256};

/// A SHA-256 hash.
pub type Hash = [u8; 32];

/// What the chain covers of an event, beside its place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Event<'a> {
    /// Milliseconds since the epoch.
    pub at: i64,
    /// What happened, as one word.
    pub kind: &'a str,
    /// For a decision, the `seq` of the input that caused it.
    pub cause: Option<u64>,
    /// What identifies a repetition of this input.
    pub key: Option<&'a str>,
    /// A JSON object.
    pub payload: &'a str,
}

/// An event in its place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Row<'a> {
    /// The chain up to and including it.
    pub head: Head,
    /// The event.
    pub event: Event<'a>,
}

/// The end of a chain.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Head {
    /// The number of the last event, counted from 1.
    pub seq: u64,
    /// The hash that vouches for every event so far.
    pub hash: Hash,
}

impl Head {
    /// The empty chain of a session.
    pub fn genesis(session: &str) -> Self {
        Self { seq: 0, hash: Sha256::digest(session).into() }
    }

    /// This chain, one event longer.
    #[must_use]
    pub fn then(self, event: &Event<'_>) -> Self {
        let seq = self.seq + 1;
        let mut hasher = Sha256::new_with_prefix(self.hash);
        for number in [seq.to_be_bytes(), event.at.to_be_bytes(), event.cause.unwrap_or(0).to_be_bytes()] {
            hasher.update(number);
        }
        for text in [event.kind, "\n", event.key.unwrap_or_default(), "\n", event.payload] {
            hasher.update(text);
        }
        Self { seq, hash: hasher.finalize().into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected hash was computed from `docs/journal.md` with another program.
    #[test]
    fn the_chain_is_as_documented() {
        let head = Head::genesis("s")
            .then(&Event { at: -5, kind: "start", cause: None, key: Some("k"), payload: "{}" })
            .then(&Event { at: 7, kind: "kept", cause: Some(1), key: None, payload: r#"{"a":"é"}"# });
        assert_eq!(
            hex::encode(head.hash),
            "9b4055b3c0e2e13196d23bb056d0c960969e22aaadec296064fb26836c4ff43c"
        );
    }
}
