//! How a host calls the governor.

use std::borrow::Cow;
use std::path::PathBuf;

/// The governor's executable, and the journal that it must be told of.
#[derive(Debug, Clone)]
pub struct Program {
    /// Its absolute path.
    pub path: String,
    /// The bare name `governor` runs it too.
    pub is_on_path: bool,
    /// The journal, unless another process with the same environment would find it by itself.
    pub journal: Option<PathBuf>,
}

impl Program {
    /// The shell command that markers name.
    pub fn recall_command(&self) -> String {
        format!(
            "{} recall{}",
            quote(if self.is_on_path { "governor" } else { &self.path }),
            self.journal_option()
        )
    }

    /// `--journal` with a space before it, quoted for a shell; empty if it is not needed.
    pub fn journal_option(&self) -> String {
        let option = |journal: &PathBuf| format!(" --journal {}", quote(&journal.to_string_lossy()));
        self.journal.as_ref().map(option).unwrap_or_default()
    }
}

/// `word` as one word of a POSIX shell.
pub fn quote(word: &str) -> Cow<'_, str> {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")).into() }
}

/// Whether `text` is a word as [`quote`] writes it.
pub(crate) fn is_one_word(text: &str) -> bool {
    quote(&unquote(text)) == text
}

pub(crate) fn unquote(text: &str) -> String {
    let inner = text.strip_prefix('\'').and_then(|text| text.strip_suffix('\''));
    inner.map_or(text.to_owned(), |inner| inner.replace(r"'\''", "'"))
}
