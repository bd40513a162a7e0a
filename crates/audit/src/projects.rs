//! Which project a session's folder belongs to. A git worktree counts as its repository.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use governor_engine::git::WorkTree;

use crate::labels::folder_name;

/// Where tools put a project's worktrees, after the project's own path. A worktree is often gone by the time of a report.
const WORKTREE_FOLDERS: [&str; 4] =
    ["/.claude/worktrees/", "/.gemini/worktrees/", "/.worktrees/", "__worktrees/"];

/// Codex keeps worktrees in its home folder, each in a folder of its own and under the name of its project.
const CODEX_WORKTREES: &str = "/.codex/worktrees/";

/// The project of each of these folders that is a worktree.
pub fn of_worktrees(folders: &BTreeSet<&str>) -> BTreeMap<String, String> {
    let mut projects = BTreeMap::new();
    for folder in folders {
        if let Some(project) = by_git(folder).or_else(|| by_path(folder, folders)) {
            projects.insert(folder.to_string(), project);
        }
    }
    projects
}

fn by_git(folder: &str) -> Option<String> {
    let tree = WorkTree::around(Path::new(folder))?;
    let mut project = tree.main_root()?;
    project.extend(Path::new(folder).strip_prefix(tree.root()).ok()?);
    project.into_os_string().into_string().ok()
}

fn by_path(folder: &str, all: &BTreeSet<&str>) -> Option<String> {
    let with_slashes = |path: &str| path.replace('\\', "/");
    let path = with_slashes(folder);
    if let Some((start, marker)) = WORKTREE_FOLDERS.iter().filter_map(|it| Some((path.find(it)?, it))).min() {
        let name = start + marker.len();
        let inside = path[name..].find('/').map_or("", |end| &folder[name + end..]);
        return Some(format!("{}{inside}", &folder[..start]));
    }
    if !path.contains(CODEX_WORKTREES) {
        return None;
    }
    let is_namesake = |other: &&&str| {
        folder_name(other) == folder_name(folder) && !with_slashes(other).contains(CODEX_WORKTREES)
    };
    match Vec::from_iter(all.iter().filter(is_namesake))[..] {
        [only] => Some(only.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worktree_that_is_gone_is_known_by_its_path() {
        let folders = [
            ("/made-up/shop", None),
            ("/made-up/shop/.claude/worktrees/fix", Some("/made-up/shop")),
            ("/made-up/shop__worktrees/fix/web", Some("/made-up/shop/web")),
            (r"D:\shop\.claude\worktrees\fix\src", Some(r"D:\shop\src")),
            ("/made-up/.codex/worktrees/1a2b/shop", Some("/made-up/shop")),
            ("/made-up/.codex/worktrees/1a2b/other", None),
        ];
        let projects = of_worktrees(&folders.iter().map(|(folder, _)| *folder).collect());
        for (folder, project) in folders {
            assert_eq!(projects.get(folder).map(String::as_str), project, "{folder}");
        }
    }
}
