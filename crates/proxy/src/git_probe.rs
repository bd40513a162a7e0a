//! Asking git about a command's folder while its first request is under way, so that nothing waits for that.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use governor_engine::git::GitStatus;
use parking_lot::Mutex;

/// If git takes this much longer than the first reply, the agent may have changed files by then.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct GitProbe {
    answer: OnceLock<Mutex<Receiver<Option<GitStatus>>>>,
    status: OnceLock<Option<GitStatus>>,
}

impl GitProbe {
    /// Only the first call counts. By then the user has told the host to trust the folder.
    pub(crate) fn start(&self, folder: &str) {
        self.answer.get_or_init(|| {
            let (sender, answer) = mpsc::channel();
            let folder = PathBuf::from(folder);
            _ = thread::Builder::new().spawn(move || sender.send(GitStatus::of(&folder)));
            Mutex::new(answer)
        });
    }

    /// What git has said, unless it was too slow.
    pub(crate) fn status(&self) -> Option<GitStatus> {
        let answer = self.answer.get()?;
        self.status.get_or_init(|| answer.lock().recv_timeout(PATIENCE).ok()?).clone()
    }
}
