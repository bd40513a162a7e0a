//! A thread for each live session, so that no session waits for another's work. Each takes its jobs in order.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use governor_core::SessionId;
use governor_engine::Engine;
use governor_engine::sync::Edits;
use parking_lot::Mutex;

use crate::governing::{Governor, Shared};

/// A thread ends after this long without a job. The session's next request starts another from the journal.
const IDLE_TIME: Duration = Duration::from_secs(600);
/// Past this many threads, those that are idle end at once, so that a burst of short sessions holds no memory or files.
const MANY_THREADS: usize = 256;
/// How often an idle thread checks whether to end.
const IDLE_CHECK: Duration = Duration::from_secs(1);

pub(super) type Job = Box<dyn FnOnce(&mut Governor) + Send>;

/// The edits of a session's latest request, for when its thread does not answer in time.
pub(super) type EarlierEdits = Arc<Mutex<Option<Arc<Edits>>>>;

struct SessionThread {
    jobs: Sender<Job>,
    earlier_edits: EarlierEdits,
    handle: JoinHandle<()>,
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
        Arc::new(Self {
            shared: shared.into(),
            engine: engine.into(),
            running: Mutex::new(Some(HashMap::new())),
        })
    }

    /// Queues a job for a session. If no thread can take it, the job is dropped.
    pub(super) fn send(self: &Arc<Self>, id: &SessionId, job: Job) -> Option<EarlierEdits> {
        let mut running = self.running.lock();
        let running = running.as_mut()?;
        if !running.contains_key(id) {
            let ((jobs, queue), earlier_edits) = (mpsc::channel(), EarlierEdits::default());
            let (threads, own_id, edits) = (self.clone(), id.clone(), earlier_edits.clone());
            let handle = thread::Builder::new().spawn(move || threads.work(&own_id, &queue, &edits)).ok()?;
            running.insert(id.clone(), SessionThread { jobs, earlier_edits, handle });
        }
        running[id].jobs.send(job).ok().map(|()| running[id].earlier_edits.clone())
    }

    fn work(&self, id: &SessionId, queue: &Receiver<Job>, earlier_edits: &EarlierEdits) {
        let engine = self.engine.lock().for_another_thread();
        let engine = engine
            .inspect_err(|cause| self.shared.warn_once(format!("session {id} is not governed: {cause}")));
        let Ok(mut governor) = engine.map(|engine| Governor::new(id.clone(), engine, self.shared.clone()))
        else {
            // The next request tries again.
            return drop(self.running.lock().as_mut().map(|running| running.remove(id)));
        };
        loop {
            *earlier_edits.lock() = governor.earlier_edits();
            let Some(job) = self.next_job(id, queue, &governor) else { return governor.stop() };
            // After a panic, the connection that waits for this job forwards its request with the earlier edits.
            _ = catch_unwind(AssertUnwindSafe(|| job(&mut governor)));
        }
    }

    fn next_job(&self, id: &SessionId, queue: &Receiver<Job>, governor: &Governor) -> Option<Job> {
        let mut idle_for = Duration::ZERO;
        loop {
            match queue.recv_timeout(IDLE_CHECK) {
                Err(RecvTimeoutError::Timeout) => idle_for += IDLE_CHECK,
                job => return job.ok(),
            }
            let mut running = self.running.lock();
            let is_due = |running: &&mut HashMap<_, _>| idle_for >= IDLE_TIME || running.len() > MANY_THREADS;
            if let Some(running) = running.as_mut().filter(is_due).filter(|_| governor.is_idle()) {
                // Jobs are sent under the same lock, so none can come after this look at the queue.
                return queue.try_recv().inspect_err(|_| drop(running.remove(id))).ok();
            }
        }
    }

    /// Lets every thread do the jobs that it has, and journal what is left.
    pub(super) fn stop(&self) {
        let running = self.running.lock().take().unwrap_or_default();
        let handles: Vec<_> = running.into_values().map(|thread| thread.handle).collect();
        handles.into_iter().for_each(|handle| _ = handle.join());
    }
}
