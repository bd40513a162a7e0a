//! Finding a short text in a long one, where the search is too brief to repay any preparation.

/// Up to this length, the standard library searches with vector instructions and prepares nothing.
const QUICK_BYTES: usize = 32;

/// As `text.contains(part)`.
pub(crate) fn holds(text: &str, part: &str) -> bool {
    let end = &part[part.ceil_char_boundary(part.len().saturating_sub(QUICK_BYTES))..];
    text.contains(end) && (end.len() == part.len() || text.contains(part))
}
