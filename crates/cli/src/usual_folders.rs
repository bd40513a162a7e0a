//! The places where hosts keep their sessions.

use std::path::PathBuf;

use crate::failure::Outcome;

pub(crate) const NO_SESSIONS: &str =
    "the hosts have no sessions in their usual folders: name a transcript, folder or session";

/// The places where hosts keep sessions on this machine, each with its host.
pub(crate) fn usual_folders() -> Outcome<Vec<(&'static str, PathBuf)>> {
    Ok(governor_hosts::transcript_paths(&crate::hosts::environment()?))
}
