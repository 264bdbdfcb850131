//! Output for the user.

use std::io::Write;
use std::sync::Arc;

use mrjoin_rows::units::size;
use mrjoin_rows::{Context, Result};
use mrjoin_store::stdio::{Stdin, Stdout};
use mrjoin_streaming::report::Heartbeat;

pub use mrjoin_store::cleanup::note;

pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    Stdout::open()?.write_all(text.as_ref()).context("cannot write to stdout")
}

/// Tells Hadoop that the task is alive, since it kills one that stays silent.
pub fn heartbeat(stdin: &Stdin) -> Heartbeat {
    let progress = Arc::clone(&stdin.progress);
    Heartbeat::start(move || {
        format!("{} read", size(progress.load(std::sync::atomic::Ordering::Relaxed)))
    })
}
