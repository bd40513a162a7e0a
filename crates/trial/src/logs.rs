//! What the runs of trials have printed. It is as private as the journal, and is erased with it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use governor_core::SessionId;
use walkdir::WalkDir;

use crate::record::{RUNS_FILE, parse_runs};
use crate::{Error, in_file};

/// The folder with the records of all trials that have used this journal.
pub fn trials_folder(journal: &Path) -> PathBuf {
    journal.with_file_name("trials")
}

/// The output of one run.
#[derive(Debug)]
pub struct Log {
    /// Its file.
    pub path: PathBuf,
    /// The run's main session, if it had one and has ended.
    pub session: Option<SessionId>,
    /// When it was last written.
    pub written: SystemTime,
}

impl Log {
    /// The logs of all trials that have used this journal.
    pub fn all(journal: &Path) -> Vec<Self> {
        let files: Vec<_> =
            WalkDir::new(trials_folder(journal)).min_depth(2).max_depth(2).into_iter().flatten().collect();
        let mut sessions = HashMap::new();
        for file in files.iter().filter(|file| file.file_name() == RUNS_FILE) {
            for run in parse_runs(&fs::read_to_string(file.path()).unwrap_or_default()) {
                // The folder may have moved since.
                sessions.extend(
                    run.log.file_name().map(|name| (file.path().with_file_name(name), run.session.clone())),
                );
            }
        }
        let is_log = |name: &str| name.starts_with("run-") && name.ends_with(".log");
        let logs =
            files.iter().filter(|file| file.file_name().to_str().is_some_and(is_log)).filter_map(|file| {
                let written = file.metadata().ok()?.modified().ok()?;
                Some(Self {
                    path: file.path().to_owned(),
                    session: sessions.remove(file.path()).flatten(),
                    written,
                })
            });
        logs.collect()
    }

    /// Whether it holds this text.
    pub fn holds(&self, text: &str) -> bool {
        fs::read(&self.path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }

    /// Deletes it. The run's figures stay.
    pub fn delete(&self) -> Result<(), Error> {
        fs::remove_file(&self.path).map_err(in_file(&self.path))
    }
}
