//! The text to look for.

use std::collections::BTreeSet;

use governor_core::json_spellings;
use governor_core::text::Digest;
use governor_engine::{Error, Probe, Records, Share};
use governor_secrets::streamed_text;
use regex::bytes::{Regex, RegexBuilder};

use super::hit::HitKind;
use crate::labels::excerpt;

/// How much of its line a snippet shows before a match, and in all.
const BYTES_BEFORE: usize = 30;
const SNIPPET_CHARS: usize = 100;

/// A literal text to look for.
#[derive(Debug, Clone)]
pub struct Pattern {
    plain: Regex,
    /// Arguments of calls, and the proxy's bodies, are stored as JSON. This also matches the text escaped so.
    pub(super) in_json: Regex,
    pub(super) probe: Probe,
}

impl Pattern {
    /// `None` if the text is empty, or too long to search for.
    pub fn new(text: &str, ignore_case: bool) -> Option<Self> {
        let spellings = json_spellings(text);
        let spellings: Vec<_> = spellings.iter().map(String::as_str).collect();
        let build = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(ignore_case).build().ok();
        let plain = build(&regex::escape(text))?;
        let in_json = build(&Vec::from_iter(spellings.iter().copied().map(regex::escape)).join("|"))?;
        (!text.is_empty()).then_some(Self {
            plain,
            in_json,
            probe: Probe::for_texts(&spellings, ignore_case),
        })
    }

    /// Every stored text that holds it. An erasure relies on this, so it reads all texts and trusts no index.
    pub fn find_in(&self, engine: &Records) -> Result<BTreeSet<Digest>, Error> {
        let holds_it =
            |text: &[u8]| self.in_json.is_match(text) || self.in_json.is_match(&streamed_text(text));
        let found = engine.journal().find_texts(Share::ALL, None, holds_it)?;
        Ok(found.into_iter().map(Digest).collect())
    }

    /// The number of the first line that matches, and the part of it around the match.
    pub(super) fn snippet(&self, text: &str, kind: HitKind) -> Option<(u64, String)> {
        let at =
            if kind == HitKind::Call { &self.in_json } else { &self.plain }.find(text.as_bytes())?.start();
        let line_start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let start = text.ceil_char_boundary(at.saturating_sub(BYTES_BEFORE)).max(line_start);
        let snippet = excerpt(text[start..].lines().next().unwrap_or_default(), SNIPPET_CHARS);
        let line = text[..at].bytes().filter(|&byte| byte == b'\n').count() as u64 + 1;
        Some((line, if start > line_start { format!("…{snippet}") } else { snippet }))
    }
}
