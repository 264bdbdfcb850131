//! What must be undone if SIGINT, SIGTERM or SIGHUP ends the program.
//!
//! Code registers an action and keeps the [`Guard`]. On a signal one thread runs the registered
//! actions, newest first, and exits with 128 plus the signal's number. Any other thread stops when
//! it next drops a guard, so that it cannot exit first on seeing its children die.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, RwLock, mpsc};
use std::time::Duration;
use std::{fs, process, thread};

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::Location;

/// An unreachable cluster must not make the program impossible to interrupt.
const PATIENCE: Duration = Duration::from_secs(60);
/// Long enough for a reader that is only busy to make room in its pipe.
const MOMENT: Duration = Duration::from_millis(500);

type Actions = BTreeMap<u64, Box<dyn FnOnce() + Send>>;

static ACTIONS: Mutex<Actions> = Mutex::new(BTreeMap::new());
static NEXT_ID: AtomicU64 = AtomicU64::new(0);
/// Held for reading by [`uninterrupted`], and for writing from a signal until the exit.
static STEPS: RwLock<()> = RwLock::new(());
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

thread_local! {
    /// Set while this thread holds `STEPS`, when it must never wait for the exit.
    static MUST_GO_ON: Cell<bool> = const { Cell::new(false) };
}

fn actions() -> MutexGuard<'static, Actions> {
    ACTIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts to listen for signals. Call it once, early in `main`.
pub fn install() -> io::Result<()> {
    let hangup = (!is_ignored(SIGHUP)).then_some(SIGHUP);
    let wanted: Vec<i32> = [SIGINT, SIGTERM].into_iter().chain(hangup).collect();
    for &signal in &wanted {
        signal_hook::flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize)?;
    }
    // With a handler, a write beyond `ulimit -f` fails like any other, and is cleaned up after.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    let mut signals = Signals::new(wanted)?;
    thread::Builder::new().name("signals".into()).spawn(move || {
        if let Some(signal) = signals.forever().next() {
            undo_and_exit(128 + signal);
        }
    })?;
    Ok(())
}

/// Whether the parent asked for the signal to be ignored, as `nohup` does.
fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

fn undo_and_exit(code: i32) -> ! {
    MUST_GO_ON.set(true);
    thread::spawn(move || {
        thread::sleep(PATIENCE);
        process::exit(code);
    });
    let _no_more_steps = STEPS.write();
    loop {
        let Some((_, action)) = actions().pop_last() else { process::exit(code) };
        action();
    }
}

/// Never returns once a signal has arrived. Call it before reporting an error or exiting, since
/// the error may be an effect of the clean-up.
pub fn wait_if_interrupted() {
    while RECEIVED.load(Ordering::SeqCst) != 0 && !MUST_GO_ON.get() {
        thread::park();
    }
}

/// Runs a short step that a signal must not cut in two.
pub fn uninterrupted<T>(step: impl FnOnce() -> T) -> T {
    if MUST_GO_ON.get() {
        return step();
    }
    let _held = STEPS.read();
    MUST_GO_ON.set(true);
    let result = step();
    MUST_GO_ON.set(false);
    result
}

/// Keeps an action registered. Dropping it forgets the action without running it.
#[must_use = "the action is forgotten when the guard is dropped"]
#[derive(Debug)]
pub struct Guard(u64);

impl Drop for Guard {
    fn drop(&mut self) {
        wait_if_interrupted();
        let action = actions().remove(&self.0);
        drop(action);
    }
}

pub fn on_signal(action: impl FnOnce() + Send + 'static) -> Guard {
    let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    actions().insert(id, Box::new(action));
    Guard(id)
}

/// For an action that can block for ever, as a write to a full pipe does. The exit waits for it
/// only a moment.
pub fn try_on_signal(action: impl FnOnce() + Send + 'static) -> Guard {
    on_signal(move || {
        let (done, finished) = mpsc::channel();
        let attempt = thread::Builder::new().spawn(move || {
            action();
            done.send(())
        });
        if attempt.is_ok() {
            let _ = finished.recv_timeout(MOMENT);
        }
    })
}

pub fn remove_on_signal(location: Location) -> Guard {
    on_signal(move || {
        // Other threads may still be adding files, which makes a removal fail.
        if let Err(error) =
            (0..20).fold(location.remove(), |last, _| last.or_else(|_| location.remove()))
        {
            note(format!("warning: {error}"));
        }
    })
}

/// For a child that was started with `process_group(0)`; `leader` is its process id.
pub fn kill_group_on_signal(leader: u32) -> Guard {
    on_signal(move || kill_group(leader))
}

/// Ends a child that leads a process group, and everything that it started.
pub fn kill_group(leader: u32) {
    if let Some(group) = i32::try_from(leader).ok().and_then(Pid::from_raw) {
        // The group may have ended already.
        let _ = kill_process_group(group, Signal::KILL);
    }
}

/// Writes a line to stderr. The signal may have ended its reader too, and `eprintln!` would then
/// panic with the clean-up half done.
pub fn note(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
