//! Where hosts keep their files. `variable` looks up an environment variable.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::opencode;

/// The folder with a host's settings for one user, if the host is `pi`, `claude-code` or `codex`.
pub fn config_folder(
    host: &str,
    home: &Path,
    variable: impl Fn(&str) -> Option<OsString>,
) -> Option<PathBuf> {
    let (name, usual) = match host {
        "pi" => ("PI_CODING_AGENT_DIR", ".pi/agent"),
        "claude-code" => ("CLAUDE_CONFIG_DIR", ".claude"),
        "codex" => ("CODEX_HOME", ".codex"),
        _ => return None,
    };
    Some(named(variable(name), home).unwrap_or_else(|| home.join(usual)))
}

/// The folders in which pi, Claude Code and Codex keep transcripts, each with the host's name. They need
/// not exist.
pub fn transcript_folders(
    home: &Path,
    variable: impl Fn(&str) -> Option<OsString>,
) -> Vec<(&'static str, PathBuf)> {
    let usual = |host, name| Some((host, config_folder(host, home, &variable)?.join(name)));
    let pi = named(variable("PI_CODING_AGENT_SESSION_DIR"), home).map(|folder| ("pi", folder));
    let others =
        [usual("claude-code", "projects"), usual("codex", "sessions"), usual("codex", "archived_sessions")];
    [pi.or_else(|| usual("pi", "sessions"))].into_iter().chain(others).flatten().collect()
}

/// The files and folders that exist and hold any host's sessions, each with the host's name. OpenCode and
/// Gemini CLI keep much else beside theirs, so their folders are searched here.
pub fn transcript_paths(
    home: &Path,
    variable: impl Fn(&str) -> Option<OsString>,
) -> Vec<(&'static str, PathBuf)> {
    let entries = |folder: PathBuf| {
        let mut paths: Vec<_> =
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.sort();
        paths.into_iter()
    };
    let data = named(variable("XDG_DATA_HOME"), home).unwrap_or_else(|| home.join(".local/share"));
    let is_database = |path: &PathBuf| {
        path.file_name().is_some_and(|name| opencode::is_database_name(&name.to_string_lossy()))
    };
    let opencode = entries(data.join("opencode")).filter(is_database).map(|path| ("opencode", path));
    let gemini_home = named(variable("GEMINI_CLI_HOME"), home).unwrap_or_else(|| home.to_owned());
    let gemini =
        entries(gemini_home.join(".gemini/tmp")).map(|project| ("gemini-cli", project.join("chats")));
    let all = transcript_folders(home, &variable).into_iter().chain(opencode).chain(gemini);
    all.filter(|(_, path)| path.exists()).collect()
}

fn named(value: Option<OsString>, home: &Path) -> Option<PathBuf> {
    let path = PathBuf::from(value.filter(|value| !value.is_empty())?);
    Some(path.strip_prefix("~").map_or_else(|_| path.clone(), |rest| home.join(rest)))
}
