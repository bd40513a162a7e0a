//! Waiting for a callback in a way that a cancellation can always end.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};
use std::thread;

use parking_lot::{Condvar, Mutex};

/// The work was cancelled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

/// A signal that its clones share. It needs no async runtime.
#[derive(Debug, Clone, Default)]
pub struct Cancellation(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    cancelled: Mutex<bool>,
    /// Notified on cancellation, and whenever a callback ends.
    changed: Condvar,
}

impl Cancellation {
    /// Cancels for good. Once this has returned, nothing more is published under this signal.
    pub fn cancel(&self) {
        *self.0.cancelled.lock() = true;
        self.0.changed.notify_all();
    }

    /// Whether it has been cancelled. A callback may poll this, to stop early.
    pub fn is_cancelled(&self) -> bool {
        *self.0.cancelled.lock()
    }

    /// Runs `callback` on a thread of its own, and waits for the first of its result and cancellation.
    ///
    /// If already cancelled, it never starts. A callback that ignores the signal runs on, and its result is
    /// dropped. If it panics, so does the caller.
    pub fn wait_for<T: Send + 'static>(
        &self,
        callback: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Cancelled> {
        let (sender, receiver) = mpsc::channel();
        let signal = self.clone();
        let mut cancelled = self.0.cancelled.lock();
        if !*cancelled {
            thread::spawn(move || {
                let outcome = catch_unwind(AssertUnwindSafe(callback));
                // With the lock, the notification cannot fall between the caller's check and its wait.
                let _caller_waits = signal.0.cancelled.lock();
                let _ = sender.send(outcome);
                signal.0.changed.notify_all();
            });
        }
        while !*cancelled {
            if let Ok(outcome) = receiver.try_recv() {
                drop(cancelled);
                return Ok(outcome.unwrap_or_else(|panic| resume_unwind(panic)));
            }
            self.0.changed.wait(&mut cancelled);
        }
        Err(Cancelled)
    }

    /// Makes a cancellation wait until the guard is dropped, unless there has been one already. Hold the guard
    /// only across work that cannot block for long.
    pub(super) fn postpone(&self) -> Result<impl Sized + '_, Cancelled> {
        Some(self.0.cancelled.lock()).filter(|cancelled| !**cancelled).ok_or(Cancelled)
    }
}
