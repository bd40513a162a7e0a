//! Keeping a burst of large requests out of memory until a processor is free for them.

use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// A smaller request never waits.
const LARGE_BYTES: u64 = 256 << 10;
/// Those ahead may be waiting for the journal and not for a processor, so a request goes in anyway after this long.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Gate(Arc<Semaphore>);

/// Keep it from before a request's body is read until the request is sent on.
pub(crate) type Pass = Option<OwnedSemaphorePermit>;

impl Gate {
    pub(crate) fn new() -> Self {
        Self(Semaphore::new(2 * available_parallelism().map_or(1, usize::from)).into())
    }

    pub(crate) async fn enter(&self, body_bytes: u64) -> Pass {
        if body_bytes < LARGE_BYTES {
            return None;
        }
        timeout(LONGEST_WAIT, self.0.clone().acquire_owned()).await.ok()?.ok()
    }
}
