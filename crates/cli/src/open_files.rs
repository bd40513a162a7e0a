//! The limit on open files.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Each live session holds two sockets and two files of the journal, and a shell may allow only 256 in all.
pub(crate) fn allow_many_files() {
    // macOS refuses a higher limit than this.
    const WANTED: u64 = 10_240;
    let limit = getrlimit(Resource::Nofile);
    let current = limit.current.map(|current| current.max(limit.maximum.unwrap_or(WANTED).min(WANTED)));
    _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
}
