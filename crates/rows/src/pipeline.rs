//! Runs tasks on several threads, with their effects in the order of a single one.
//!
//! A worker takes the next task under a lock, and a ticket with it. It works alone until it needs
//! something shared, such as the output, and then waits until every earlier ticket is done. So the
//! bytes written, and the first error, do not depend on the number of threads.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::ensure;
use crate::error::{Context, Result};

const STOPPED: u64 = u64::MAX;
/// A turn usually comes sooner than a sleeping thread could be woken.
const YIELDS_BEFORE_SLEEP: usize = 400;

/// Locks `mutex`. A panic in another worker ends the run anyway, so poisoning is ignored.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Says which ticket has its turn, and wakes the workers that wait for theirs.
#[derive(Default)]
struct Gate {
    serving: AtomicU64,
    sleepers: Mutex<()>,
    moved: Condvar,
}

impl Gate {
    fn serve(&self, ticket: u64) {
        self.serving.fetch_max(ticket, Ordering::Release);
        // With the lock held, no worker is between its last look at `serving` and its sleep.
        let _sleepers = lock(&self.sleepers);
        self.moved.notify_all();
    }
}

/// Keeps the other workers from waiting for ever on one that panicked.
struct StopOnPanic<'a>(&'a Gate);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.serve(STOPPED);
        }
    }
}

/// A task's place in the order of all tasks.
#[derive(Clone, Copy)]
pub struct Turn<'a> {
    queue: Option<(&'a Gate, u64)>,
}

impl Turn<'_> {
    /// For work that has no other threads beside it.
    pub const ALONE: Turn<'static> = Turn { queue: None };

    /// How many tasks come before this one.
    pub fn ticket(self) -> u64 {
        self.queue.map_or(0, |(_, ticket)| ticket)
    }

    /// Returns once every earlier task is done. Fails if one of them did.
    pub fn wait(self) -> Result<()> {
        let Some((gate, ticket)) = self.queue else { return Ok(()) };
        let is_early = || gate.serving.load(Ordering::Acquire) < ticket;
        for _ in 0..YIELDS_BEFORE_SLEEP {
            if !is_early() {
                break;
            }
            thread::yield_now();
        }
        drop(gate.moved.wait_while(lock(&gate.sleepers), |()| is_early()));
        ensure!(gate.serving.load(Ordering::Acquire) != STOPPED, "an earlier task failed");
        Ok(())
    }

    /// After [`Self::wait`], lets the next task have its turn before this one has ended.
    pub fn pass(self) {
        if let Some((gate, ticket)) = self.queue {
            gate.serve(ticket + 1);
        }
    }
}

/// Calls `next` until it gives no task, and `work` on each task, with one thread per worker.
pub fn run_in_order<W: Send, T>(
    workers: &mut [W],
    next: impl FnMut(&mut W) -> Result<Option<T>> + Send,
    work: impl Fn(&mut W, T, Turn) -> Result<()> + Sync,
) -> Result<()> {
    let gate = Gate::default();
    let queue = Mutex::new((next, 0));
    let serve = |worker: &mut W| -> Result<()> {
        let _guard = StopOnPanic(&gate);
        while gate.serving.load(Ordering::Acquire) != STOPPED {
            let (task, ticket) = {
                let (next, tickets) = &mut *lock(&queue);
                let Some(task) = next(worker).transpose() else { break };
                *tickets += 1;
                (task, *tickets - 1)
            };
            let turn = Turn { queue: Some((&gate, ticket)) };
            let outcome = task.and_then(|task| work(worker, task, turn));
            // Even an error waits for its turn, so that the earliest task's is the one reported.
            if turn.wait().is_err() {
                break;
            }
            gate.serve(if outcome.is_ok() { ticket + 1 } else { STOPPED });
            outcome?;
        }
        Ok(())
    };
    let Some((own, others)) = workers.split_first_mut() else { return Ok(()) };
    thread::scope(|scope| {
        let spawn = |worker| thread::Builder::new().spawn_scoped(scope, || serve(worker));
        let others: Result<Vec<_>, _> = others.iter_mut().map(spawn).collect();
        let others = others.inspect_err(|_| gate.serve(STOPPED));
        let others = others.context("cannot start a thread; lower --threads")?;
        let mut outcome = serve(own);
        for other in others {
            let theirs = other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            outcome = outcome.and(theirs);
        }
        outcome
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn effects_and_the_first_error_come_in_task_order() {
        let (mut tasks, seen) = (0..1000, Mutex::new(Vec::new()));
        let outcome = run_in_order(
            &mut [(); 5],
            |()| Ok(tasks.next()),
            |(), task, turn| {
                ensure!(task < 700, "task {task}");
                turn.wait()?;
                lock(&seen).push(task);
                Ok(())
            },
        );
        assert_eq!(outcome.unwrap_err().to_string(), "task 700");
        assert_eq!(*lock(&seen), (0..700).collect::<Vec<_>>());
    }
}
