//! Cutting a text short for a label.

/// At most `max_bytes` of the start of `text`, with an ellipsis if there is more.
pub fn abridged(text: &str, max_bytes: usize) -> String {
    let head = &text[..text.floor_char_boundary(max_bytes)];
    format!("{head}{}", if head.len() < text.len() { "…" } else { "" })
}

/// The same, with spaces in place of line ends and other control characters.
pub(crate) fn one_line(text: &str, max_bytes: usize) -> String {
    abridged(text, max_bytes).replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ")
}

/// The same, but no more than the first line.
pub(crate) fn first_line(text: &str, max_bytes: usize) -> String {
    abridged(text, text.find(char::is_control).map_or(max_bytes, |end| end.min(max_bytes)))
}

/// At most `max_bytes` of the end of `text`, with an ellipsis if there is more.
pub(crate) fn end_of(text: &str, max_bytes: usize) -> String {
    let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..];
    format!("{}{tail}", if tail.len() < text.len() { "…" } else { "" })
}
