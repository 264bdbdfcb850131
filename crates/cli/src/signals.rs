//! What happens when SIGINT, SIGTERM or SIGHUP arrives.
//!
//! One thread runs the actions that are registered in [`cleanup`], and exits with 128 plus the
//! signal's number. Every other thread stops at its next checkpoint, so that it cannot exit first,
//! with an error of its own, on seeing its children die.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;
use std::{fs, io, process, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::cleanup::{self, Guard};

/// An unreachable cluster must not make the program impossible to interrupt.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(60);
/// Long enough for a reader that is only busy to make room in its pipe.
const BLOCKED_ACTION_TIMEOUT: Duration = Duration::from_millis(500);

/// Set by the handler itself, so it is true even before the signal thread has woken.
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Starts to listen for signals. Call it once, early in `main`.
pub fn install() -> io::Result<()> {
    cleanup::set_checkpoint(wait_if_interrupted);
    let mut wanted = vec![SIGINT, SIGTERM];
    if !is_ignored(SIGHUP) {
        wanted.push(SIGHUP);
    }
    for &signal in &wanted {
        signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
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

/// Never returns once a signal has arrived. Call it before reporting an error or exiting, since
/// the error may be an effect of the clean-up.
pub fn wait_if_interrupted() {
    while INTERRUPTED.load(Ordering::SeqCst) {
        thread::park();
    }
}

/// Registers an action that can block for ever, as a write to a full pipe does. The exit waits for
/// it only briefly.
pub fn try_on_signal(action: impl FnOnce() + Send + 'static) -> Guard {
    cleanup::on_signal(move || {
        let (done, finished) = mpsc::channel();
        let attempt = thread::Builder::new().spawn(move || {
            action();
            done.send(())
        });
        if attempt.is_ok() {
            let _ = finished.recv_timeout(BLOCKED_ACTION_TIMEOUT);
        }
    })
}

/// Whether the parent asked for the signal to be ignored, as `nohup` does.
fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

fn undo_and_exit(code: i32) -> ! {
    thread::spawn(move || {
        thread::sleep(CLEANUP_TIMEOUT);
        process::exit(code);
    });
    let _no_more_steps = cleanup::undo_all();
    process::exit(code)
}
