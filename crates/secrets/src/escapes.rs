//! Seeing through JSON's escapes and a terminal's colour codes, which would hide a secret from the rules.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use crate::rules;

static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\\+(?:[nrtbf]|u[0-9a-fA-F]{4})?").expect("the pattern is valid"));
/// A colour code, as it is or inside JSON.
static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)(?:\x1b|\\+u001[bB])\[[0-9;]*[mK]").expect("the pattern is valid"));

/// `text` with white space in place of JSON's escapes, so that the rules also match inside JSON, at the same places.
pub(crate) fn without_escapes(text: &[u8]) -> Cow<'_, [u8]> {
    ESCAPE.replace_all(text, |escape: &Captures<'_>| {
        let mut blank = vec![b' '; escape[0].len()];
        if escape[0].ends_with(b"n") {
            blank[0] = b'\n';
        }
        blank
    })
}

/// The places of the secrets that the rules find once the colour codes are taken out. A code splits a place in two.
pub(crate) fn find_behind_colours(text: &[u8]) -> Vec<Range<usize>> {
    let mut codes = COLOUR.find_iter(text).peekable();
    if codes.peek().is_none() {
        return Vec::new();
    }
    // For each byte that is left, its place in `text`.
    let mut places = Vec::new();
    let mut next = 0;
    for code in codes {
        places.extend(next..code.start());
        next = code.end();
    }
    places.extend(next..text.len());
    let plain: Vec<_> = places.iter().map(|&place| text[place]).collect();
    let found = rules::find(&without_escapes(&plain));
    let runs = found.into_iter().flat_map(|secret| places[secret].chunk_by(|one, next| one + 1 == *next));
    runs.map(|run| run[0]..run[0] + run.len()).collect()
}
