//! A thread for each live session, so that no session waits for another's work. Each takes its jobs in order.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use governor_core::SessionId;
use governor_engine::Engine;
use governor_engine::sync::Overlay;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::exchange::Sending;
use crate::governing::{Governor, Job};
use crate::shared::Shared;

/// A thread ends after this long without a job. The session's next request starts another from the journal.
const IDLE_TIME: Duration = Duration::from_secs(600);
/// Past this many threads, those that are idle end at once, so that a burst of short sessions holds no memory or files.
const MANY_THREADS: usize = 256;
/// How often an idle thread checks whether to end.
const IDLE_CHECK: Duration = Duration::from_secs(1);
/// When the proxy stops, it waits this long for the threads to journal what is left.
const STOP_DEADLINE: Duration = Duration::from_secs(5);

/// A job, and where its answer goes if somebody waits for one.
type Order = (Job, Option<oneshot::Sender<Option<Sending>>>);
/// The overlay of a session's latest request, for when its thread does not answer in time.
type LastOverlay = Arc<Mutex<Option<Arc<Overlay>>>>;

struct SessionThread {
    orders: Sender<Order>,
    last_overlay: LastOverlay,
    /// It is disconnected when the thread ends.
    ended: Receiver<()>,
}

pub(super) struct Threads {
    pub shared: Arc<Shared>,
    /// Each thread's engine is made from this one.
    pub engine: Mutex<Engine>,
    /// `None` once the proxy has stopped.
    running: Mutex<Option<HashMap<SessionId, SessionThread>>>,
}

impl Threads {
    pub(super) fn new(engine: Engine, shared: Shared) -> Arc<Self> {
        let engine = engine.starting_despite_bad_policy().into();
        Arc::new(Self { shared: shared.into(), engine, running: Mutex::new(Some(HashMap::new())) })
    }

    /// Queues a job for a session. If no thread can take it, the job is dropped.
    pub(super) fn send(
        self: &Arc<Self>,
        id: &SessionId,
        job: Job,
        answer: Option<oneshot::Sender<Option<Sending>>>,
    ) {
        let mut running = self.running.lock();
        let Some(running) = running.as_mut() else { return };
        if !running.contains_key(id) {
            let Some(thread) = self.spawn(id) else { return };
            running.insert(id.clone(), thread);
        }
        _ = running[id].orders.send((job, answer));
    }

    /// The overlay of a session's latest request, if that is known.
    pub(super) fn last_overlay(&self, id: &SessionId) -> Option<Arc<Overlay>> {
        self.running.lock().as_ref()?.get(id)?.last_overlay.lock().clone()
    }

    /// Lets every thread do the jobs that it has, and journal what is left.
    pub(super) fn stop(&self) {
        let running = self.running.lock().take().unwrap_or_default();
        let endings: Vec<_> = running.into_values().map(|thread| thread.ended).collect();
        let began = std::time::Instant::now();
        for ended in endings {
            if ended.recv_timeout(STOP_DEADLINE.saturating_sub(began.elapsed()))
                == Err(RecvTimeoutError::Timeout)
            {
                self.shared.warn_once("the last requests of a session could not be recorded in time".into());
            }
        }
    }

    fn spawn(self: &Arc<Self>, id: &SessionId) -> Option<SessionThread> {
        let (orders, queue) = mpsc::channel();
        let (alive, ended) = mpsc::channel::<()>();
        let last_overlay = LastOverlay::default();
        let threads = self.clone();
        let id = id.clone();
        let overlay = last_overlay.clone();
        let work = move || {
            threads.work(&id, &queue, &overlay);
            drop(alive);
        };
        thread::Builder::new().spawn(work).ok()?;
        Some(SessionThread { orders, last_overlay, ended })
    }

    fn work(&self, id: &SessionId, queue: &Receiver<Order>, last_overlay: &LastOverlay) {
        let engine = self.engine.lock().for_another_thread();
        let mut governor = match engine {
            Ok(engine) => Governor::new(id.clone(), engine, self.shared.clone()),
            Err(cause) => {
                self.shared.warn_once(format!("session {id} is not governed: {cause}"));
                // The next request tries again.
                return drop(self.running.lock().as_mut().map(|running| running.remove(id)));
            }
        };
        *last_overlay.lock() = governor.last_overlay();
        while let Some((job, answer)) = self.next_order(id, queue, &governor) {
            // After a panic, the connection that waits for this job forwards its request with the earlier edits.
            let sending = catch_unwind(AssertUnwindSafe(|| governor.work(job))).unwrap_or_default();
            // If nobody waits any more, the request has gone with the earlier overlay, and the next job says so.
            if answer.is_none_or(|answer| answer.send(sending).is_ok()) {
                *last_overlay.lock() = governor.last_overlay();
            }
        }
        governor.stop();
    }

    fn next_order(&self, id: &SessionId, queue: &Receiver<Order>, governor: &Governor) -> Option<Order> {
        let mut idle_for = Duration::ZERO;
        loop {
            match queue.recv_timeout(IDLE_CHECK) {
                Err(RecvTimeoutError::Timeout) => idle_for += IDLE_CHECK,
                order => return order.ok(),
            }
            if let Some(running) = self.running.lock().as_mut()
                && (idle_for >= IDLE_TIME || running.len() > MANY_THREADS)
                && governor.is_idle()
            {
                // Jobs are sent under the same lock, so none can come after this look at the queue.
                return queue.try_recv().inspect_err(|_| drop(running.remove(id))).ok();
            }
        }
    }
}
