//! Finding programs on the PATH, where the governor's own wrappers may come first.

use std::env;
use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::environment::Environment;

/// A file that marks a folder of wrappers, which is passed over in the search for a real host.
pub(crate) const MARK: &str = ".governor-wrappers";

/// The first program of this name on the PATH that is not a wrapper.
pub fn real_program(environment: &Environment, name: &OsStr) -> Option<PathBuf> {
    programs_named(environment, name).find(|program| !is_wrapper(program))
}

pub(crate) fn programs_named(environment: &Environment, name: &OsStr) -> impl Iterator<Item = PathBuf> {
    let path = environment.variables.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    let files: Vec<_> = env::split_paths(&path).map(|folder| folder.join(name)).collect();
    files.into_iter().filter(|file| is_executable(file))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// Whether this is a wrapper, or a link to one.
pub(crate) fn is_wrapper(program: &Path) -> bool {
    program.canonicalize().is_ok_and(|program| program.with_file_name(MARK).exists())
}
