//! What an adapter may know of the machine, and how it fails.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Why an adapter could not do its work, as a message for the user.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    pub(crate) fn in_file(path: &Path, problem: impl Display) -> Self {
        Self(format!("{}: {problem}", path.display()))
    }
}

/// The surroundings in which a host runs.
#[derive(Debug, Clone)]
pub struct Environment {
    /// The user's home folder.
    pub home: PathBuf,
    /// The current folder.
    pub folder: PathBuf,
    /// Looks up an environment variable.
    pub lookup: fn(&str) -> Option<OsString>,
}

impl Environment {
    /// An environment variable. An empty one counts as unset.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        (self.lookup)(name)?.into_string().ok().filter(|value| !value.is_empty())
    }

    /// The folder that a variable names, or else this one in the home folder.
    pub(crate) fn folder_from(&self, variable: &str, usual: &str) -> PathBuf {
        self.variable(variable).map_or_else(|| self.home.join(usual), PathBuf::from)
    }

    /// The folder with the user's settings for pi, Claude Code or Codex.
    pub(crate) fn config_folder(&self, host: &str) -> PathBuf {
        governor_hosts::config_folder(host, &self.home, self.lookup).unwrap_or_else(|| self.home.clone())
    }
}

/// The text of a file; `None` if there is no such file.
pub(crate) fn read_if_present(path: &Path) -> Result<Option<String>, Error> {
    match fs::read_to_string(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        text => text.map(Some).map_err(|error| Error::in_file(path, error)),
    }
}
