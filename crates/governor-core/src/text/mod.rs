//! Text, by content hash. Events and state hold only references; the rules fetch what they need.

pub(crate) mod abridge;
mod cache;
pub(crate) mod lines;
mod reference;
mod search;
pub(crate) mod sketch;
mod terminal;

pub use abridge::abridged;
pub(crate) use cache::Form;
pub use cache::{Archive, MissingText, NoArchive, TextCache, Texts, Unsaved};
pub use lines::bare_lines;
pub use reference::{Digest, LineRange, TextRef};
pub(crate) use search::holds;
pub use sketch::visit_strings;
pub use terminal::as_displayed;

/// A file's text without the byte order mark that some editors put first.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}
