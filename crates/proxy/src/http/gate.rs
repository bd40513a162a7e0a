//! Keeping a burst of large requests out of memory until a processor is free for them.

use std::pin::pin;
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use hyper::Version;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// A smaller request never waits.
const LARGE_BYTES: u64 = 256 << 10;
/// Those ahead may be waiting for the journal and not for a processor, so a request goes in anyway after this long.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// A body that takes longer to arrive is waiting for its sender, and must not keep others out.
const LONGEST_RECEIPT: Duration = Duration::from_millis(500);

pub(crate) struct Gate(Arc<Semaphore>);

/// Keep it from before a request's body is read until the request is sent on.
pub(crate) type Pass = Option<OwnedSemaphorePermit>;

impl Gate {
    pub(crate) fn new() -> Self {
        Self(Semaphore::new(2 * available_parallelism().map_or(1, usize::from)).into())
    }

    pub(crate) async fn enter(&self, version: Version, body_bytes: u64) -> Pass {
        // In HTTP/2, an unread body fills a window that it shares with the requests that have a pass.
        if body_bytes < LARGE_BYTES || version == Version::HTTP_2 {
            return None;
        }
        timeout(LONGEST_WAIT, self.0.clone().acquire_owned()).await.ok()?.ok()
    }
}

/// Receives a body, and gives up the pass if that takes long.
pub(crate) async fn leave_if_slow<Body>(pass: &mut Pass, receiving: impl Future<Output = Body>) -> Body {
    let mut receiving = pin!(receiving);
    if pass.is_some() {
        match timeout(LONGEST_RECEIPT, &mut receiving).await {
            Ok(body) => return body,
            Err(_) => *pass = None,
        }
    }
    receiving.await
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run<Output>(future: impl Future<Output = Output>) -> Output {
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(future)
    }

    #[test]
    fn only_a_large_body_on_a_connection_of_its_own_needs_a_pass() {
        let gate = Gate::new();
        assert!(run(gate.enter(Version::HTTP_11, LARGE_BYTES)).is_some());
        assert!(run(gate.enter(Version::HTTP_11, LARGE_BYTES - 1)).is_none());
        assert!(run(gate.enter(Version::HTTP_2, LARGE_BYTES)).is_none());
    }

    #[test]
    fn a_sender_that_stalls_lets_the_next_request_in() {
        let gate = Gate(Semaphore::new(1).into());
        let mut pass = run(gate.enter(Version::HTTP_11, LARGE_BYTES));
        run(leave_if_slow(&mut pass, async {}));
        assert!(pass.is_some());
        let next = run(leave_if_slow(&mut pass, gate.enter(Version::HTTP_11, LARGE_BYTES)));
        assert!(pass.is_none() && next.is_some());
    }
}
