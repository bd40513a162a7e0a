//! Finding and opening the files that users bring: transcripts and bundles.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use governor_engine::Bundle;
use governor_hosts::{ReadError, Transcripts, is_companion_file, is_transcript_name, read_file};
use walkdir::WalkDir;

use crate::Imports;

/// Why a file, or one of its sessions, could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct FileError {
    path: PathBuf,
    problem: String,
    /// A hash does not hold, as opposed to the file being of the wrong kind.
    pub is_damage: bool,
}

impl FileError {
    pub(crate) fn new(path: &Path, problem: impl Display) -> Self {
        Self { path: path.to_owned(), problem: problem.to_string(), is_damage: false }
    }

    pub(crate) fn with_damage(self, is_damage: bool) -> Self {
        Self { is_damage, ..self }
    }
}

pub(crate) struct Source {
    pub path: PathBuf,
    /// It was found in a folder, and not named.
    pub was_found: bool,
    /// It is no mistake if it holds no transcript.
    pub may_be_unrelated: bool,
}

pub(crate) enum Content {
    Transcripts(Transcripts),
    Bundles(Vec<Bundle>),
    Unrelated,
}

/// The files that were named, and those in the folders that were, in the order of their names.
pub(crate) fn find(paths: &[PathBuf], in_usual_folders: bool, imports: &mut Imports) -> Vec<Source> {
    let mut sources = Vec::new();
    for path in paths {
        if !path.is_dir() {
            sources.push(Source { path: path.clone(), was_found: false, may_be_unrelated: in_usual_folders });
            continue;
        }
        for entry in WalkDir::new(path).sort_by_file_name() {
            let entry = entry.map_err(|error| imports.failures.push(FileError::new(path, error))).ok();
            let Some(file) = entry.filter(|it| it.file_type().is_file() || it.path().is_file()) else {
                continue;
            };
            let name = file.file_name().to_string_lossy().to_ascii_lowercase();
            if is_transcript_name(&name) {
                // Hosts keep settings as JSON beside their transcripts, and create a file before they write to it.
                let may_be_unrelated = in_usual_folders
                    || name.ends_with(".json")
                    || is_companion_file(file.path())
                    || file.metadata().is_ok_and(|it| it.len() == 0);
                sources.push(Source { path: file.into_path(), was_found: true, may_be_unrelated });
            } else {
                imports.passed_over += 1;
            }
        }
    }
    sources
}

impl Source {
    pub(crate) fn read(&self) -> Result<Content, FileError> {
        let failure = |error| FileError::new(&self.path, error);
        let mut file = BufReader::with_capacity(1 << 16, File::open(&self.path).map_err(failure)?);
        if Bundle::begins(file.fill_buf().map_err(failure)?) {
            let bundles = Bundle::read(file).map(Content::Bundles);
            return bundles
                .map_err(|error| FileError::new(&self.path, &error).with_damage(error.is_damage()));
        }
        match read_file(&self.path, file) {
            Err(ReadError::NotATranscript(_)) if self.may_be_unrelated => Ok(Content::Unrelated),
            read => read.map(Content::Transcripts).map_err(|error| FileError::new(&self.path, error)),
        }
    }
}

/// The bundles in a file, each verified.
pub fn read_bundles(path: &Path) -> Result<Vec<Bundle>, FileError> {
    match (Source { path: path.to_owned(), was_found: false, may_be_unrelated: true }).read()? {
        Content::Bundles(bundles) => Ok(bundles),
        _ => Err(FileError::new(
            path,
            "not a bundle: `governor export` writes those, and `import` reads transcripts",
        )),
    }
}
