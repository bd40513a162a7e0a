//! The files that users bring: transcripts and bundles.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use governor_engine::Bundle;
use governor_hosts::{Transcripts, is_transcript_name, read_file};
use walkdir::WalkDir;

use crate::failure::{Failure, Outcome, Status};

pub(crate) struct Source {
    pub path: PathBuf,
    /// It was found in a folder, and not named.
    pub was_found: bool,
    /// Hosts keep settings and indexes as JSON beside their transcripts.
    pub may_be_unrelated: bool,
}

pub(crate) enum Content {
    Transcripts(Transcripts),
    Bundles(Vec<Bundle>),
    Unrelated,
}

/// The files to read.
#[derive(Default)]
pub(crate) struct Sources {
    /// Those that were named, and those in the folders that were, in the order of their names.
    pub files: Vec<Source>,
    /// How many files in the folders are of other kinds.
    pub passed_over: u64,
    /// The folders that could not be listed.
    pub failures: Vec<Failure>,
}

pub(crate) fn find(paths: &[PathBuf]) -> Sources {
    let mut sources = Sources::default();
    for path in paths {
        if !path.is_dir() {
            sources.files.push(Source { path: path.clone(), was_found: false, may_be_unrelated: false });
            continue;
        }
        for entry in WalkDir::new(path).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_file() || entry.path().is_file() => {
                    sources.add(entry.into_path())
                }
                Ok(_) => {}
                Err(error) => sources.failures.push(Failure::input(error)),
            }
        }
    }
    sources
}

impl Sources {
    fn add(&mut self, path: PathBuf) {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        if is_transcript_name(&name) {
            // A host creates a session's file before it has anything to write.
            let may_be_unrelated =
                name.ends_with(".json") || path.metadata().is_ok_and(|file| file.len() == 0);
            self.files.push(Source { path, was_found: true, may_be_unrelated });
        } else {
            self.passed_over += 1;
        }
    }
}

impl Source {
    pub(crate) fn read(&self) -> Outcome<Content> {
        let path = &self.path;
        let mut file = open(path)?;
        if Bundle::begins(file.fill_buf().map_err(|error| Failure::in_file(path, error))?) {
            return bundles_in(path, file).map(Content::Bundles);
        }
        match read_file(path, file) {
            Ok(transcripts) => Ok(Content::Transcripts(transcripts)),
            Err(error) if self.may_be_unrelated && error.is_not_a_transcript() => Ok(Content::Unrelated),
            Err(error) => Err(Failure::in_file(path, error)),
        }
    }
}

pub(crate) fn read_bundles(path: &Path) -> Outcome<Vec<Bundle>> {
    let mut file = open(path)?;
    if !Bundle::begins(file.fill_buf().map_err(|error| Failure::in_file(path, error))?) {
        return Err(Failure::in_file(
            path,
            "not a bundle: `governor export` writes those, and `import` reads transcripts",
        ));
    }
    bundles_in(path, file)
}

fn bundles_in(path: &Path, file: impl BufRead) -> Outcome<Vec<Bundle>> {
    Bundle::read(file).map_err(|error| {
        let status = if error.is_damage() { Status::CheckFailed } else { Status::BadInput };
        Failure::Other(status, format!("{}: {error}", path.display()))
    })
}

fn open(path: &Path) -> Outcome<BufReader<File>> {
    let file = File::open(path).map_err(|error| Failure::in_file(path, error))?;
    Ok(BufReader::with_capacity(1 << 16, file))
}
