//! How a text, or some of its lines, is named without holding it.

use std::cmp::Ordering;
use std::fmt;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// A SHA-256, written in lower-case hex.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub struct Digest(
    #[serde(with = "hex")]
    #[schemars(with = "String")]
    pub [u8; 32],
);

impl Digest {
    /// The hash of `bytes`.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        // Most replies have no text, and each request compares them all.
        static OF_NOTHING: LazyLock<Digest> = LazyLock::new(|| Digest(Sha256::digest([]).into()));
        if bytes.as_ref().is_empty() { *OF_NOTHING } else { Self(Sha256::digest(bytes).into()) }
    }

    /// The ref that markers carry: the first twelve hex digits.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

/// The order of the bytes. The first nearly always settles it, which spares a call to `memcmp`.
impl Ord for Digest {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.iter().cmp(&other.0)
    }
}

impl PartialOrd for Digest {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(hex::Buffer::<32>::new().format(&self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.short())
    }
}

impl Serialize for Digest {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What an event holds in place of a text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TextRef {
    /// The text's hash. The journal finds an event's texts by this field's name.
    pub sha256: Digest,
    /// Its length in UTF-8.
    #[serde(deserialize_with = "plausible_size")]
    pub bytes: u64,
}

/// No stored text comes near 4 GiB. Refusing more keeps every sum and product of sizes from overflowing.
fn plausible_size<'de, D: serde::Deserializer<'de>>(bytes: D) -> Result<u64, D::Error> {
    u32::deserialize(bytes).map(u64::from)
}

impl TextRef {
    /// The reference to `text`.
    pub fn of(text: &str) -> Self {
        Self { sha256: Digest::of(text), bytes: text.len() as u64 }
    }
}

/// Lines of a text, counted from 1, with both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[display("{_0}-{_1}")]
pub struct LineRange(pub u64, pub u64);

impl LineRange {
    /// These lines of `text`, with their line ends; `None` if the text ends before them.
    pub fn slice(self, text: &str) -> Option<&str> {
        let start_of = |line: u64| match usize::try_from(line).ok()? {
            0 | 1 => Some(0),
            line => memchr::memchr_iter(b'\n', text.as_bytes()).nth(line - 2).map(|end| end + 1),
        };
        let start = start_of(self.0).filter(|&start| start < text.len())?;
        text.get(start..start_of(self.1.saturating_add(1)).unwrap_or(text.len()))
    }
}

/// Reads `7`, `7-20` or `7-`.
impl std::str::FromStr for LineRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let last = if last.trim().is_empty() { Ok(u64::MAX) } else { last.trim().parse() };
        match (first.trim().parse(), last) {
            (Ok(first), Ok(last)) if 1 <= first && first <= last => Ok(Self(first, last)),
            _ => Err(format!("{text:?} is not a range of lines such as 7-20")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_selects_whole_lines() {
        let slice = |range: &str| range.parse::<LineRange>().unwrap().slice("a\nb\r\nc");
        assert_eq!(slice("1"), Some("a\n"));
        assert_eq!(slice("2-3"), Some("b\r\nc"));
        assert_eq!(slice("3-"), Some("c"));
        assert_eq!(slice("4-9"), None);
        assert!(["0", "3-2", "x", ""].iter().all(|bad| bad.parse::<LineRange>().is_err()));
    }
}
