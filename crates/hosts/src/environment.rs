//! Reading and writing the files and variables of a host, and the error when that fails.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Why a host could not be launched, installed or answered, as a message for the user.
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

    /// The path in a variable. It may begin with `~`, if no shell has expanded that.
    pub(crate) fn path_from(&self, variable: &str) -> Option<PathBuf> {
        let path = PathBuf::from((self.lookup)(variable).filter(|value| !value.is_empty())?);
        Some(path.strip_prefix("~").map_or_else(|_| path.clone(), |rest| self.home.join(rest)))
    }

    /// The folder that a variable names, or else this one in the home folder.
    pub(crate) fn folder_from(&self, variable: &str, usual: &str) -> PathBuf {
        self.path_from(variable).unwrap_or_else(|| self.home.join(usual))
    }

    /// The folder for the governor's own small files.
    pub(crate) fn state_folder(&self) -> PathBuf {
        self.folder_from("XDG_STATE_HOME", ".local/state").join("governor")
    }
}

/// What a folder holds, in the order of the names. One that cannot be read holds nothing.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    BTreeSet::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()))
        .into_iter()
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

/// Replaces or removes a file in one step. A link stays a link, the file keeps its permissions, and a new one is
/// private.
pub(crate) fn replace(path: &Path, text: Option<&str>) -> io::Result<()> {
    let text = match text {
        Some(text) => text,
        None if path.is_symlink() && path.extension().is_some_and(|extension| extension == "json") => "{}\n",
        None => return fs::remove_file(path),
    };
    let path = if path.is_symlink() { &path.canonicalize()? } else { path };
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
