//! A home folder for Gemini CLI with other settings and all else as it is.
//!
//! It has no flag for an MCP server, and reads further settings only from files that root owns. So it is given a home
//! folder of links to the real one, in which only `settings.json` is a copy.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::Value;

use crate::environment::{Environment, Error, read_if_present, replace};
use crate::settings::{self, Document};

const FOLDER: &str = ".gemini";
const SETTINGS: &str = "settings.json";
/// The settings as the governor wrote them, which show what the user has changed since.
const WRITTEN_SETTINGS: &str = "governor-settings.json";

pub(super) const HOME_VARIABLE: &str = "GEMINI_CLI_HOME";

/// The folder that Gemini CLI alone takes for the user's home.
pub(super) fn real_home(environment: &Environment) -> PathBuf {
    environment.folder_from(HOME_VARIABLE, "")
}

#[derive(Clone)]
pub(super) struct LinkedHome {
    pub real: PathBuf,
    /// It is part of every prompt, so it must be the same in every run.
    pub path: PathBuf,
}

impl LinkedHome {
    pub(super) fn create(&self, settings: &Value) -> io::Result<()> {
        let real_folder = self.real.join(FOLDER);
        let folder = self.path.join(FOLDER);
        // Its sessions are saved here, and must be in the real folder even if this process is killed.
        fs::create_dir_all(real_folder.join("tmp"))?;
        fs::create_dir_all(&folder)?;
        link_entries(&self.real, &self.path, FOLDER)?;
        link_entries(&real_folder, &folder, SETTINGS)?;
        let settings = format!("{settings:#}");
        [folder.join(SETTINGS), self.path.join(WRITTEN_SETTINGS)]
            .iter()
            .try_for_each(|file| replace(file, Some(&settings)))
    }

    /// Gives the real folder the files and the settings that the host has saved here.
    pub(super) fn save_changes(&self) -> Result<(), Error> {
        let copy = self.path.join(FOLDER).join(SETTINGS);
        let written = self.path.join(WRITTEN_SETTINGS);
        if !copy.exists() || !written.exists() {
            return Ok(());
        }
        self.move_new_files_back().map_err(|error| Error::in_file(&self.path, error))?;
        let before = settings::read(&written)?;
        let after = settings::read(&copy)?;
        if before == after {
            return Ok(());
        }
        let real = self.real.join(FOLDER).join(SETTINGS);
        let document = Document::parse_lenient(&read_if_present(&real)?.unwrap_or_default());
        let document = document.map_err(|problem| Error::in_file(&real, problem))?;
        document.apply_changes(&before, &after);
        replace(&real, Some(&document.text())).map_err(|error| Error::in_file(&real, error))?;
        replace(&written, Some(&after.to_string())).map_err(|error| Error::in_file(&written, error))
    }

    /// A file that is new, or that was saved by replacing its link, belongs in the real folder.
    fn move_new_files_back(&self) -> io::Result<()> {
        for entry in fs::read_dir(self.path.join(FOLDER))? {
            let entry = entry?;
            let real = self.real.join(FOLDER).join(entry.file_name());
            let is_newer = || {
                Ok::<_, io::Error>(
                    !real.exists() || entry.metadata()?.modified()? > real.metadata()?.modified()?,
                )
            };
            if !entry.file_type()?.is_symlink()
                && entry.file_name() != SETTINGS
                && !real.is_dir()
                && is_newer()?
            {
                fs::rename(entry.path(), &real)?;
                symlink(real, entry.path())?;
            }
        }
        Ok(())
    }
}

fn link_entries(from: &Path, to: &Path, except: &str) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        // A link to the folder that holds this home would make a circle.
        if entry.file_name() != except && !to.starts_with(entry.path()) {
            symlink(entry.path(), to.join(entry.file_name())).or_else(|error| {
                if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) }
            })?;
        }
    }
    Ok(())
}
