//! What git says about a folder.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

/// The files that are read here have one line.
const MAX_FILE_BYTES: u64 = 4_096;

/// Which files a work tree has.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitStatus {
    /// The commit that is checked out.
    pub commit: String,
    /// No file differs from that commit, and none is new.
    pub clean: bool,
}

impl GitStatus {
    /// Asks git, which can take seconds in a large repository. `None` if the folder has no commit, or git is lacking.
    pub fn of(folder: &Path) -> Option<Self> {
        WorkTree::around(folder)?;
        let mut git = Command::new("git");
        // It must not take the lock that the agent's own git needs, or start a monitor of the files.
        git.args([
            "--no-optional-locks",
            "-c",
            "core.fsmonitor=false",
            "status",
            "--porcelain=v2",
            "--branch",
            "--untracked-files=normal",
        ]);
        let output = git.current_dir(folder).stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?;
        let status = String::from_utf8_lossy(&output.stdout);
        let commit = status.lines().find_map(|line| line.strip_prefix("# branch.oid "))?;
        let is_commit = output.status.success() && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        let clean = status.lines().all(|line| line.starts_with('#'));
        is_commit.then(|| Self { commit: commit.to_owned(), clean })
    }
}

/// The work tree that holds a folder. It only reads git's own files, so it is quick enough for every request.
pub struct WorkTree {
    root: PathBuf,
    /// Where git keeps its `HEAD`.
    git_folder: PathBuf,
}

impl WorkTree {
    /// `None` if the folder is in no repository on this machine.
    pub fn around(folder: &Path) -> Option<Self> {
        let mut folders = folder.ancestors().filter(|folder| folder.is_absolute());
        let root = folders.find(|folder| folder.join(".git").exists())?;
        let dot_git = root.join(".git");
        // In a linked worktree or a submodule, `.git` is a file that names the real folder.
        let git_folder = match first_line(&dot_git) {
            Some(line) => root.join(line.strip_prefix("gitdir: ")?),
            None => dot_git,
        };
        Some(Self { root: root.to_owned(), git_folder })
    }

    /// Its top folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The branch that is checked out, or `HEAD` if that is detached.
    pub fn branch(&self) -> Option<String> {
        let head = first_line(&self.git_folder.join("HEAD"))?;
        match head.strip_prefix("ref: refs/heads/") {
            // A repository with a reftable has this placeholder, and keeps the real name in a binary file.
            Some(".invalid") => None,
            branch => Some(branch.unwrap_or("HEAD").to_owned()),
        }
    }

    /// If it is a linked worktree, the top folder of the main one, or else the bare repository.
    pub fn main_root(&self) -> Option<PathBuf> {
        let common = path_clean::clean(self.git_folder.join(first_line(&self.git_folder.join("commondir"))?));
        let is_hidden = common.file_name()?.as_encoded_bytes().starts_with(b".");
        if is_hidden { common.parent().map(Path::to_owned) } else { Some(common) }
    }
}

fn first_line(path: &Path) -> Option<String> {
    // Opening a pipe would wait for ever.
    if !path.is_file() {
        return None;
    }
    let mut text = String::new();
    File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_string(&mut text).ok()?;
    Some(text.lines().next()?.trim().to_owned())
}
