//! The files that users bring: transcripts and bundles.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use governor_engine::Bundle;
use governor_hosts::{MAX_FILE_BYTES, ReadError, Transcript, read_transcript};
use walkdir::WalkDir;

use crate::failure::{Failure, Outcome, Status};

/// What a walk through a folder looks at.
const EXTENSIONS: [&str; 4] = ["jsonl", "ndjson", "json", "traj"];

pub(crate) struct Source {
    pub path: PathBuf,
    /// Hosts keep settings and indexes as JSON beside their transcripts.
    may_be_unrelated: bool,
}

pub(crate) enum Content {
    Transcript(Transcript),
    Bundles(Vec<Bundle>),
    Unrelated,
}

/// The files that were named, and those in the folders that were, in the order of their names; and the folders
/// that could not be listed.
pub(crate) fn find(paths: &[PathBuf]) -> (Vec<Source>, Vec<Failure>) {
    let (mut sources, mut failures) = (Vec::new(), Vec::new());
    for path in paths {
        if !path.is_dir() {
            sources.push(Source { path: path.clone(), may_be_unrelated: false });
            continue;
        }
        sources.extend(WalkDir::new(path).sort_by_file_name().into_iter().filter_map(|entry| {
            let path = entry.map_err(|error| failures.push(Failure::input(error))).ok()?.into_path();
            let extension = path.extension().and_then(OsStr::to_str)?.to_ascii_lowercase();
            let wanted = EXTENSIONS.contains(&extension.as_str()) && path.is_file();
            wanted.then(|| Source { path, may_be_unrelated: extension == "json" })
        }));
    }
    (sources, failures)
}

impl Source {
    pub(crate) fn read(&self) -> Outcome<Content> {
        let path = &self.path;
        let mut file = open(path)?;
        if Bundle::begins(file.fill_buf().map_err(|error| Failure::in_file(path, error))?) {
            return bundles_in(path, file).map(Content::Bundles);
        }
        match read_transcript(file) {
            Ok(transcript) => Ok(Content::Transcript(transcript)),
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
    if file.metadata().is_ok_and(|file| file.len() > MAX_FILE_BYTES) {
        return Err(Failure::in_file(path, ReadError::FileTooLarge));
    }
    Ok(BufReader::with_capacity(1 << 16, file))
}
