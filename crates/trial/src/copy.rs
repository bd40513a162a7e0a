//! A copy of the user's folder, through which nothing can write to the original.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use walkdir::WalkDir;

use crate::{Error, in_file};

/// Copies all of `from`, which is a canonical path, but what is in the folders `skipped`.
pub(crate) fn copy_folder(from: &Path, to: &Path, skipped: &[&Path]) -> Result<(), Error> {
    for entry in WalkDir::new(from).into_iter().filter_entry(|entry| !skipped.contains(&entry.path())) {
        let entry =
            entry.map_err(|error| Error::File(error.path().unwrap_or(from).to_owned(), error.into()))?;
        let source = entry.path();
        let kind = entry.file_type();
        let target = to.join(source.strip_prefix(from).unwrap_or(source));
        let copied = if kind.is_dir() {
            fs::create_dir_all(&target)
        } else if kind.is_symlink() {
            copy_link(source, &target, from, to)
        } else if kind.is_file() && !leads_to_other_repository(source, from) {
            copy_file(source, &target)
        } else {
            Ok(())
        };
        copied.map_err(in_file(source))?;
    }
    Ok(())
}

/// The time is kept, so that a build tool does not build everything again.
fn copy_file(source: &Path, target: &Path) -> io::Result<()> {
    fs::copy(source, target)?;
    File::open(target)?.set_modified(source.metadata()?.modified()?)
}

/// A link into the folder leads into the copy, and any other leads where it did.
fn copy_link(link: &Path, target: &Path, from: &Path, to: &Path) -> io::Result<()> {
    let written = fs::read_link(link)?;
    let leads_to = link.canonicalize().unwrap_or_else(|_| written.clone());
    match leads_to.strip_prefix(from) {
        Ok(_) if written.is_relative() && !written.starts_with("..") => symlink(written, target),
        Ok(inside) => symlink(to.join(inside), target),
        Err(_) => symlink(leads_to, target),
    }
}

/// In a Git worktree, `.git` is a file that names the real repository. A commit in the copy would go there.
fn leads_to_other_repository(file: &Path, from: &Path) -> bool {
    let is_outside = |text: String| {
        let named = Path::new(text.trim_start_matches("gitdir:").trim());
        named.is_absolute()
            || !file.with_file_name(named).canonicalize().is_ok_and(|path| path.starts_with(from))
    };
    file.ends_with(".git") && fs::read_to_string(file).is_ok_and(is_outside)
}
