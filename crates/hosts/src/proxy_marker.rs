//! Telling whether a base URL leads to a governor's proxy, so that no session is governed twice.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::environment::Environment;

/// `governor run` sets this to its proxy's address.
pub(crate) const VARIABLE: &str = "GOVERNOR_PROXIED";

/// A locked file beside the journal, which says that a proxy listens on a port. The lock ends with its process,
/// so a marker that a crash left behind says nothing.
#[derive(Debug)]
pub struct ProxyMarker {
    path: PathBuf,
    _lock: File,
}

impl ProxyMarker {
    /// Marks `port` until the marker is dropped.
    pub fn new(journal: &Path, port: u16) -> io::Result<Self> {
        let path = path_for(journal, port);
        let file = File::create(&path)?;
        file.lock()?;
        Ok(Self { path, _lock: file })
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
