//! A home folder for Gemini CLI with other settings and all else as it is.
//!
//! It has no flag for an MCP server, and reads further settings only from files that root owns. So it is given a home
//! folder of links to the real one, in which only `settings.json` is a copy.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

const FOLDER: &str = ".gemini";
const SETTINGS: &str = "settings.json";

pub(super) struct LinkedHome {
    real: PathBuf,
    pub path: PathBuf,
    settings: String,
}

impl LinkedHome {
    /// Its `path` is part of every prompt, so it must be the same in every run.
    pub(super) fn create(real: PathBuf, path: PathBuf, settings: String) -> io::Result<Self> {
        let home = Self { real, path, settings };
        let (real_folder, folder) = (home.real.join(FOLDER), home.path.join(FOLDER));
        // Its sessions are saved here, and must be in the real folder even if this process is killed.
        fs::create_dir_all(real_folder.join("tmp"))?;
        fs::create_dir_all(&folder)?;
        home.move_new_files_back()?;
        link_entries(&home.real, &home.path, FOLDER)?;
        link_entries(&real_folder, &folder, SETTINGS)?;
        crate::environment::replace(&folder.join(SETTINGS), Some(&home.settings))?;
        Ok(home)
    }

    /// Gives the real folder what the host has saved. Returns a message for the user if something stays behind.
    pub(super) fn finish(self) -> Option<String> {
        let copy = self.path.join(FOLDER).join(SETTINGS);
        match (self.move_new_files_back(), fs::read_to_string(&copy)) {
            (Err(error), _) => {
                Some(format!("Gemini CLI's new files stay in {}: {error}", self.path.display()))
            }
            (_, Ok(settings)) if settings != self.settings => Some(format!(
                "The settings that you changed were saved only in {}, for this run. Run gemini alone to keep a change.",
                copy.display()
            )),
            _ => None,
        }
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
