//! Kilo, whose sessions are read. It is built on OpenCode, and stores them in the same way.

use std::path::{Path, PathBuf};

use crate::Profile;
use crate::environment::{Environment, entries};
use crate::opencode::read_database_of;
use crate::transcript::Transcripts;
use crate::transcript::format::Format;

pub(crate) const PROFILE: Profile =
    Profile { name: "kilo", uses_proxy: false, transcripts: Some(&Kilo), ..Profile::PLAIN };

struct Kilo;

impl Format for Kilo {
    fn title(&self) -> &'static str {
        "Kilo"
    }

    /// Each release channel has a database of its own.
    fn has_file_name(&self, name: &str) -> bool {
        name.starts_with("kilo") && name.ends_with(".db")
    }

    fn read_database(&self, path: &Path) -> rusqlite::Result<Option<Transcripts>> {
        // Only its name and its place tell it from OpenCode's.
        let is_ours =
            path.iter().rev().take(2).any(|name| name.to_string_lossy().to_lowercase().starts_with("kilo"));
        if is_ours { read_database_of(PROFILE.name, path) } else { Ok(None) }
    }

    fn usual_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        let folder = environment.folder_from("XDG_DATA_HOME", ".local/share").join("kilo");
        let is_database =
            |path: &PathBuf| path.file_name().is_some_and(|name| self.has_file_name(&name.to_string_lossy()));
        let chosen = environment.variable("KILO_DB").map(|name| folder.join(name));
        entries(&folder).filter(is_database).chain(chosen).collect()
    }
}
