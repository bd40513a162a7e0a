//! Work on all cores, with an outcome that does not depend on which of them was faster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::{iter, panic, thread};

/// Each thread holds a session and its texts, so this bounds memory.
const MAX_THREADS: usize = 4;

/// The items, which are handed out in order.
struct Queue {
    progress: Mutex<Progress>,
    finished: Condvar,
}

struct Progress {
    waiting: std::ops::Range<usize>,
    in_progress: BTreeSet<usize>,
}

/// One item's place in the queue. Dropping it finishes the item.
pub(crate) struct Place<'a> {
    queue: &'a Queue,
    index: usize,
}

/// Runs `work` on each item, and gives the results in order. A failure ends the handing out of items.
///
/// Each thread makes its own `worker`, and lends it to `work`.
pub(crate) fn map<T: Sync, W, R: Send, E: Send>(
    items: &[T],
    worker: impl Fn() -> W + Sync,
    work: impl Fn(&mut W, &T, &Place<'_>) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    map_until(items, worker, work, Result::is_err).into_iter().collect()
}

/// As [`map`], but the results so far are kept when one of them `is_last`.
pub(crate) fn map_until<'a, T: Sync, W, R: Send>(
    items: &'a [T],
    worker: impl Fn() -> W + Sync,
    work: impl Fn(&mut W, &'a T, &Place<'_>) -> R + Sync,
    is_last: impl Fn(&R) -> bool + Sync,
) -> Vec<R> {
    let progress = Mutex::new(Progress { waiting: 0..items.len(), in_progress: BTreeSet::new() });
    let queue = Queue { progress, finished: Condvar::new() };
    let run = || {
        let mut worker = worker();
        let take = |place: Place<'_>| {
            let result = work(&mut worker, &items[place.index], &place);
            if is_last(&result) {
                queue.progress().waiting = 0..0;
            }
            (place.index, result)
        };
        iter::from_fn(|| queue.next()).map(take).collect::<BTreeMap<_, _>>()
    };
    // One more than the cores, since a thread may be waiting for its turn.
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let threads = (cores + 1).min(MAX_THREADS).min(items.len());
    thread::scope(|scope| {
        let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(run)).collect();
        let mut results = run();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        results.into_values().collect()
    })
}

/// Runs one piece of work on this thread, in a queue of its own.
pub(crate) fn alone<R>(work: impl FnOnce(&Place<'_>) -> R) -> R {
    let progress = Mutex::new(Progress { waiting: 0..0, in_progress: BTreeSet::from([0]) });
    work(&Place { queue: &Queue { progress, finished: Condvar::new() }, index: 0 })
}

impl Queue {
    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn next(&self) -> Option<Place<'_>> {
        let mut progress = self.progress();
        let index = progress.waiting.next()?;
        progress.in_progress.insert(index);
        Some(Place { queue: self, index })
    }
}

impl Place<'_> {
    /// Returns once every earlier item is finished.
    pub(crate) fn await_turn(&self) {
        let is_behind = |progress: &mut Progress| progress.in_progress.first() != Some(&self.index);
        drop(self.queue.finished.wait_while(self.queue.progress(), is_behind));
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.queue.progress().in_progress.remove(&self.index);
        self.queue.finished.notify_all();
    }
}
