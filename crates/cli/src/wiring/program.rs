//! How a host's shell calls this program.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::{env, io};

use crate::app::App;

/// This program on the PATH, if that is what the name `governor` runs.
fn on_path() -> Option<PathBuf> {
    let name = format!("governor{}", env::consts::EXE_SUFFIX);
    let found = env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(&name))
        .find(|file| file.is_file())?;
    let is_this = found.canonicalize().ok()? == env::current_exe().ok()?.canonicalize().ok()?;
    (is_this && found.is_absolute()).then_some(found)
}

/// This program's path. A link on the PATH comes first, because it outlives an upgrade.
pub(super) fn path() -> io::Result<String> {
    let path = on_path().map_or_else(env::current_exe, Ok)?;
    path.into_os_string()
        .into_string()
        .map_err(|path| io::Error::other(format!("the path {path:?} is not UTF-8")))
}

/// The command that markers name.
pub(crate) fn recall_command(app: &App) -> String {
    let program = on_path().is_none().then(path).and_then(Result::ok).unwrap_or_else(|| "governor".into());
    format!("{} recall{}", quote(&program), journal_option(app))
}

/// Passes on `--journal`. A journal named by the environment needs no help.
pub(crate) fn journal_option(app: &App) -> String {
    let option = |journal: &Path| format!(" --journal {}", quote(&journal.to_string_lossy()));
    app.journal_from_flag().as_deref().map(option).unwrap_or_default()
}

/// `word` as one word of a POSIX shell.
pub(super) fn quote(word: &str) -> Cow<'_, str> {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")).into() }
}

/// Whether `text` is a word as [`quote`] writes it.
pub(super) fn is_one_word(text: &str) -> bool {
    quote(&unquote(text)) == text
}

pub(super) fn unquote(text: &str) -> String {
    let inner = text.strip_prefix('\'').and_then(|text| text.strip_suffix('\''));
    inner.map_or(text.to_owned(), |inner| inner.replace(r"'\''", "'"))
}
