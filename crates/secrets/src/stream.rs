//! The text that a streamed reply spreads over its events.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// The fields in which the events of a stream carry the pieces of a text or of a call's arguments.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    let names = "text|thinking|partial_json|delta|content|reasoning|reasoning_content|arguments";
    Regex::new(&format!(r#"(?-u)"(?:{names})": ?"((?:[^"\\]|\\.)*)""#)).expect("the pattern is valid")
});

/// The places of the pieces in `text`, if it is a stream of server-sent events.
pub(crate) fn pieces(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_stream = [&b"event:"[..], b"data:", b":"].iter().any(|start| text.starts_with(start));
    let fields = is_stream.then(|| PIECE.captures_iter(text));
    fields.into_iter().flatten().filter_map(|field| Some(field.get(1)?.range()))
}

/// The pieces of a stream, joined, and still escaped as JSON. It is empty for any other text.
pub fn streamed_text(text: &[u8]) -> Vec<u8> {
    pieces(text).flat_map(|piece| &text[piece]).copied().collect()
}
