//! Output for the user.

use std::io::Write;
use std::sync::Arc;

use mrjoin_rows::units::size;
use mrjoin_rows::{Context, Result};
use mrjoin_store::stdio::{Stdin, Stdout};
use mrjoin_streaming::report::Heartbeat;

/// Writes a line to stderr. A signal may have ended its reader, and `eprintln!` would then panic.
pub fn note(line: impl std::fmt::Display) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Prints the messages of our own crates as they are.
pub fn install_logger() {
    struct Logger;
    impl log::Log for Logger {
        fn enabled(&self, metadata: &log::Metadata) -> bool {
            metadata.target().starts_with("mrjoin")
        }
        fn log(&self, record: &log::Record) {
            if self.enabled(record.metadata()) {
                note(record.args());
            }
        }
        fn flush(&self) {}
    }
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(log::LevelFilter::Info);
    }
}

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
