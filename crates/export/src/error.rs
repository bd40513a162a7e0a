//! Why an export stopped.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// Why an export stopped. What it had finished by then is not repeated by the next run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The journal cannot be used.
    #[error(transparent)]
    Engine(#[from] governor_engine::Error),
    /// The exporter's own records in the journal cannot be used.
    #[error(transparent)]
    Journal(#[from] governor_engine::JournalError),
    /// A file cannot be read or written.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        problem: String,
    },
    /// A flag or a variable is wrong.
    #[error("{0}")]
    Setting(String),
    /// The collector is down or busy, and may recover.
    #[error("{0}. Nothing was skipped: the next export goes on from here")]
    Unavailable(String),
    /// The collector refused, and would refuse again.
    #[error("{0}. Nothing was skipped: the next export goes on from here")]
    Refused(String),
}

/// Adds a file's name to an error.
pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T, Error>;
}

impl<T, E: Display> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T, Error> {
        self.map_err(|problem| Error::File { path: path.to_owned(), problem: problem.to_string() })
    }
}
