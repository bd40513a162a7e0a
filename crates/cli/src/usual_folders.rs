//! The places where hosts keep their sessions.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use crate::escape::{inline, tell};
use crate::failure::{Failure, Outcome};

pub(crate) const NO_SESSIONS: &str =
    "the hosts have no sessions in their usual folders: name a transcript, folder or session";

/// The places where hosts keep sessions on this machine, each with its host.
pub(crate) fn usual_folders() -> Outcome<Vec<(&'static str, PathBuf)>> {
    Ok(governor_hosts::transcript_paths(&crate::hosts::environment()?))
}

/// These paths, if the user wants them imported. A script is only told of them.
pub(crate) fn offer(paths: Vec<(&str, PathBuf)>) -> Outcome<Vec<PathBuf>> {
    if paths.is_empty() {
        return Err(Failure::input(NO_SESSIONS));
    }
    tell("The hosts keep their sessions here:");
    for (host, path) in &paths {
        tell(format_args!("  {host:<12} {}", inline(&path.to_string_lossy())));
    }
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        tell(
            "To audit any of them: governor audit FOLDER\nFor the cost of them all: governor audit --by day",
        );
        return Ok(Vec::new());
    }
    tell("Import them into the journal and audit them? [y/N]");
    let answer = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    let wanted = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    Ok(paths.into_iter().filter(|_| wanted).map(|(_, path)| path).collect())
}
