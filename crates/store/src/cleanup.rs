//! A registry of what must be undone if the program is ended early, as by Ctrl-C.
//!
//! Code that makes a temporary directory or starts a child registers an action and keeps the
//! [`Guard`]. A program that handles signals calls [`undo_all`] before it exits. Nothing here
//! listens for signals, so in any other program the actions never run.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError, RwLock, RwLockWriteGuard};

use mrjoin_rows::pipeline::lock;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::Location;

/// Other threads may still be adding files to a directory, which makes its removal fail.
const REMOVAL_ATTEMPTS: usize = 20;

/// By id, which is the order in which they were registered.
static ACTIONS: Mutex<BTreeMap<u64, Box<dyn FnOnce() + Send>>> = Mutex::new(BTreeMap::new());
static NEXT_ID: AtomicU64 = AtomicU64::new(0);
/// Held for reading by [`uninterrupted`] and for writing by [`undo_all`], so they never overlap.
static STEPS: RwLock<()> = RwLock::new(());
static CHECKPOINT: OnceLock<fn()> = OnceLock::new();

thread_local! {
    /// A thread that holds `STEPS` must not stop at a checkpoint, or the clean-up would never end.
    static HOLDS_STEPS: Cell<bool> = const { Cell::new(false) };
}

/// Keeps an action registered. Dropping it forgets the action without running it.
#[must_use = "the action is forgotten when the guard is dropped"]
#[derive(Debug)]
pub struct Guard(u64);

impl Drop for Guard {
    fn drop(&mut self) {
        checkpoint();
        // The action may own other guards, so it is dropped only after the lock is released.
        let action = lock(&ACTIONS).remove(&self.0);
        drop(action);
    }
}

/// Registers an action for [`undo_all`].
pub fn on_signal(action: impl FnOnce() + Send + 'static) -> Guard {
    let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    lock(&ACTIONS).insert(id, Box::new(action));
    Guard(id)
}

/// Runs a short step that [`undo_all`] must not cut in two, such as starting a child and
/// registering the action that kills it.
pub fn uninterrupted<T>(step: impl FnOnce() -> T) -> T {
    if HOLDS_STEPS.get() {
        return step();
    }
    checkpoint();
    let _held = STEPS.read();
    HOLDS_STEPS.set(true);
    let result = step();
    HOLDS_STEPS.set(false);
    result
}

/// Runs every registered action, newest first. No [`uninterrupted`] step can start until the
/// returned lock is dropped, so hold it until the program exits.
pub fn undo_all() -> RwLockWriteGuard<'static, ()> {
    let no_more_steps = STEPS.write().unwrap_or_else(PoisonError::into_inner);
    HOLDS_STEPS.set(true);
    loop {
        // An action may register another, so the registry is unlocked while it runs.
        let Some((_, action)) = lock(&ACTIONS).pop_last() else { break };
        action();
    }
    HOLDS_STEPS.set(false);
    no_more_steps
}

/// Gives [`checkpoint`] a function to call. Only the first one is kept.
pub fn set_checkpoint(hook: fn()) {
    CHECKPOINT.get_or_init(|| hook);
}

/// Lets a program that has received a signal stop this thread. By default it does nothing.
///
/// A thread whose children or input have been ended by the signal would otherwise take that for a
/// failure or for the end of its work, and forget actions that have yet to run.
pub fn checkpoint() {
    if let Some(hook) = CHECKPOINT.get()
        && !HOLDS_STEPS.get()
    {
        hook();
    }
}

pub(crate) fn remove_on_signal(location: Location) -> Guard {
    on_signal(move || {
        for attempt in 0..=REMOVAL_ATTEMPTS {
            match location.remove() {
                Ok(()) => return,
                Err(error) if attempt == REMOVAL_ATTEMPTS => log::warn!("warning: {error}"),
                Err(_) => {}
            }
        }
    })
}

/// Ends a child that was started with `process_group(0)`, and everything that it started. `leader`
/// is its process id.
pub fn kill_group(leader: u32) {
    if let Some(group) = i32::try_from(leader).ok().and_then(Pid::from_raw) {
        // The group may have ended already.
        let _ = kill_process_group(group, Signal::KILL);
    }
}
