//! What other processes can learn of a running proxy: that a base URL leads to it, so that no session is governed twice,
//! and which session its agent is in.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use governor_core::SessionId;
use parking_lot::Mutex;

use crate::environment::Environment;

/// `governor run` sets this to its proxy's address.
pub(crate) const VARIABLE: &str = "GOVERNOR_PROXIED";

/// `governor run` sets this to its proxy's port. Unlike [`VARIABLE`], it reaches the agent's shell.
pub(crate) const RUN_VARIABLE: &str = "GOVERNOR_RUN";

/// A locked file beside the journal, which says that a proxy listens on a port. The lock ends with its process,
/// so a marker that a crash left behind says nothing.
#[derive(Debug)]
pub struct ProxyMarker {
    path: PathBuf,
    _lock: File,
    /// The session that the file names.
    session: Mutex<SessionId>,
}

impl ProxyMarker {
    /// Marks `port` until the marker is dropped.
    pub fn new(journal: &Path, port: u16) -> io::Result<Self> {
        let path = path_for(journal, port);
        let file = File::create(&path)?;
        file.lock()?;
        Ok(Self { path, _lock: file, session: Mutex::default() })
    }

    /// The variable by which the programs that an agent starts find the proxy on `port`.
    pub fn variable_for(port: u16) -> (String, String) {
        (RUN_VARIABLE.to_owned(), port.to_string())
    }

    /// Notes the session of the agent's latest request.
    pub fn note_session(&self, id: &SessionId) {
        let mut noted = self.session.lock();
        // If this fails, `last` is refused in the agent's shell.
        if *noted != *id && fs::write(&self.path, id.as_str()).is_ok() {
            noted.clone_from(id);
        }
    }

    /// The session of the latest request by the agent in whose shell this process runs.
    pub(crate) fn session_of_run(environment: &Environment, journal: &Path) -> Option<SessionId> {
        let port = environment.variable(RUN_VARIABLE)?.parse().ok()?;
        Some(fs::read_to_string(path_for(journal, port)).unwrap_or_default().into())
    }

    /// Whether a governor's proxy answers at `url`.
    pub fn covers(url: &str, environment: &Environment, journal: Option<&Path>) -> bool {
        let port = |url: &str| {
            let rest = ["http://127.0.0.1:", "http://localhost:"]
                .iter()
                .find_map(|start| url.strip_prefix(start))?;
            rest.split('/').next()?.parse::<u16>().ok()
        };
        let is_marked = |port| {
            let file = journal.and_then(|journal| File::open(path_for(journal, port)).ok());
            file.is_some_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
        };
        let of_run = environment.variable(VARIABLE).and_then(|url| port(&url));
        port(url).is_some_and(|port| of_run == Some(port) || is_marked(port))
    }
}

impl Drop for ProxyMarker {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

fn path_for(journal: &Path, port: u16) -> PathBuf {
    governor_engine::beside(journal, &format!("-proxy-{port}"))
}
