//! Finding and reading a project's `AGENTS.md` files.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use governor_core::instructions::{InstructionPath, MAX_FILE_CHARS};

use super::Skipped;

/// More than the longest part of a file that a snapshot can hold, however it is encoded.
const MAX_READ_BYTES: u64 = 8 * MAX_FILE_CHARS as u64;

pub(super) struct Project {
    /// As the host spells it.
    root: PathBuf,
    /// With links resolved.
    real_root: PathBuf,
}

impl Project {
    pub(super) fn new(root: &str) -> Self {
        let root = normalised(Path::new(root));
        Self { real_root: fs::canonicalize(&root).unwrap_or_else(|_| root.clone()), root }
    }

    /// The files that could govern `file`, from the root down; none if it lies outside the project.
    pub(super) fn governing(&self, file: &str) -> Vec<InstructionPath> {
        let Some(file) = self.relative(file) else { return Vec::new() };
        InstructionPath::down_to(file.parent().into_iter().flatten().map_while(|folder| folder.to_str()))
    }

    /// `file` as an instruction file of this project, if it is one.
    pub(super) fn instruction_path(&self, file: &str) -> Option<InstructionPath> {
        self.governing(file)
            .pop()
            .filter(|path| self.relative(file).is_some_and(|file| file == *path.as_str()))
    }

    /// `None` if there is no such file.
    pub(super) fn read(&self, path: &InstructionPath) -> Result<Option<String>, Skipped> {
        let real = match fs::canonicalize(self.real_root.join(path.as_str())) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            real => real.map_err(|_| Skipped::Unreadable)?,
        };
        if !real.starts_with(&self.real_root) {
            return Err(Skipped::OutsideProject);
        }
        match start_of(&real).map_err(|_| Skipped::Unreadable)? {
            bytes if bytes.contains(&0) => Err(Skipped::NotText),
            bytes => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        }
    }

    fn relative(&self, file: &str) -> Option<PathBuf> {
        let file = normalised(&self.root.join(file));
        file.strip_prefix(&self.root).or_else(|_| file.strip_prefix(&self.real_root)).ok().map(Path::to_owned)
    }
}

fn start_of(file: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would hold up the agent.
    if !file.is_file() {
        return Err(ErrorKind::InvalidInput.into());
    }
    let mut bytes = Vec::new();
    File::open(file)?.take(MAX_READ_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Resolves `..` by spelling, as hosts do before they open a file.
fn normalised(path: &Path) -> PathBuf {
    path_clean::clean(std::path::absolute(path).as_deref().unwrap_or(path))
}
