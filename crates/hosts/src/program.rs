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
    shlex::Quoter::new().allow_nul(true).quote(word).expect("only a NUL could be refused")
}

/// Whether `text` is one word of a shell, and not a longer command that the user has written.
pub(crate) fn is_one_word(text: &str) -> bool {
    let Some([word]) = shlex::split(text).and_then(|words| <[String; 1]>::try_from(words).ok()) else {
        return false;
    };
    // Any other spelling, such as one with `"$(…)"`, may mean more to a shell than the word.
    quote(&word) == text || format!("'{}'", word.replace('\'', r"'\''")) == text
}

pub(crate) fn unquote(text: &str) -> String {
    shlex::split(text).unwrap_or_default().concat()
}
