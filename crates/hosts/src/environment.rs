//! Reading and writing the files and variables of a host, and the error when that fails.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Why a host could not be launched, installed or answered, as a message for the user.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    pub(crate) fn in_file(path: &Path, problem: impl Display) -> Self {
        Self(format!("{}: {problem}", path.display()))
    }
}

/// The surroundings in which a host runs.
#[derive(Debug, Clone, Default)]
pub struct Environment {
    /// The user's home folder.
    pub home: PathBuf,
    /// The current folder.
    pub folder: PathBuf,
    /// The environment variables.
    pub variables: BTreeMap<OsString, OsString>,
}

impl Environment {
    /// An environment variable. An empty one counts as unset.
    pub fn variable(&self, name: &str) -> Option<String> {
        let value = self.variables.get(OsStr::new(name))?.to_str()?;
        (!value.is_empty()).then(|| value.to_owned())
    }

    /// Whether a variable switches something on. Any value does, but for the usual spellings of "no".
    pub(crate) fn is_on(&self, name: &str) -> bool {
        let is_no =
            |value: &str| ["0", "false", "no", "off"].iter().any(|no| value.trim().eq_ignore_ascii_case(no));
        self.variable(name).is_some_and(|value| !is_no(&value))
    }

    /// The names of the variables that are set.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().filter(|(_, value)| !value.is_empty()).filter_map(|(name, _)| name.to_str())
    }

    /// These surroundings, with more variables laid over their own.
    pub(crate) fn with_variables(&self, more: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut changed = self.clone();
        changed.variables.extend(more.into_iter().map(|(name, value)| (name.into(), value.into())));
        changed
    }

    /// The current folder and those above it, as far as the root of its repository if it is in one.
    pub(crate) fn project_folders(&self) -> Vec<&Path> {
        let mut folders: Vec<_> = self.folder.ancestors().collect();
        if let Some(root) = folders.iter().position(|folder| folder.join(".git").exists()) {
            folders.truncate(root + 1);
        }
        folders
    }

    /// The path in a variable. It may begin with `~`, if no shell has expanded that.
    pub(crate) fn path_from(&self, variable: &str) -> Option<PathBuf> {
        let path = PathBuf::from(self.variables.get(OsStr::new(variable)).filter(|value| !value.is_empty())?);
        Some(path.strip_prefix("~").map_or_else(|_| path.clone(), |rest| self.home.join(rest)))
    }

    /// The folder that a variable names, or else this one in the home folder.
    pub(crate) fn folder_from(&self, variable: &str, usual: &str) -> PathBuf {
        self.path_from(variable).unwrap_or_else(|| self.home.join(usual))
    }

    /// A path as a message shows it, with `~` for the home folder.
    pub(crate) fn shown(&self, path: &Path) -> String {
        // The current folder comes with its links resolved, and the home folder does not.
        let resolved_home = self.home.canonicalize().unwrap_or_else(|_| self.home.clone());
        match path.strip_prefix(&self.home).or_else(|_| path.strip_prefix(resolved_home)) {
            Ok(rest) => format!("~/{}", rest.display()),
            Err(_) => path.display().to_string(),
        }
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

/// Where macOS keeps an organisation's preferences for a program: once for the machine, and once for each user.
pub(crate) fn device_policies(file: &str) -> Vec<PathBuf> {
    let folder = Path::new("/Library/Managed Preferences");
    entries(folder).chain([folder.to_owned()]).map(|folder| folder.join(file)).collect()
}
