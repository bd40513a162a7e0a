//! Where hosts keep their files. `variable` looks up an environment variable, and the folders need not exist.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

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

/// The folders in which pi, Claude Code and Codex keep transcripts, each with the host's name.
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

fn named(value: Option<OsString>, home: &Path) -> Option<PathBuf> {
    let path = PathBuf::from(value.filter(|value| !value.is_empty())?);
    Some(path.strip_prefix("~").map_or_else(|_| path.clone(), |rest| home.join(rest)))
}
