//! Where hosts keep their transcripts.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The folders in which pi, Claude Code and Codex keep transcripts, each with the host's name.
///
/// `variable` looks up an environment variable. The folders need not exist.
pub fn transcript_folders(
    home: &Path,
    variable: impl Fn(&str) -> Option<OsString>,
) -> Vec<(&'static str, PathBuf)> {
    let folder = |name: &str| {
        let path = PathBuf::from(variable(name).filter(|value| !value.is_empty())?);
        Some(path.strip_prefix("~").map_or_else(|_| path.clone(), |rest| home.join(rest)))
    };
    let pi = folder("PI_CODING_AGENT_DIR").unwrap_or_else(|| home.join(".pi").join("agent"));
    let claude_code = folder("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude"));
    let codex = folder("CODEX_HOME").unwrap_or_else(|| home.join(".codex"));
    vec![
        ("pi", folder("PI_CODING_AGENT_SESSION_DIR").unwrap_or_else(|| pi.join("sessions"))),
        ("claude-code", claude_code.join("projects")),
        ("codex", codex.join("sessions")),
        ("codex", codex.join("archived_sessions")),
    ]
}
