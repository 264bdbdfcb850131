//! Counters and status, which a task reports through `reporter:` lines on stderr.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use mrjoin_rows::strings::printable;

/// Adds `amount` to a counter. Commas, which the protocol cannot carry, become semicolons.
pub fn counter(group: &str, name: &str, amount: u64) {
    write_to_stderr(&counter_line(group, name, amount));
}

fn counter_line(group: &str, name: &str, amount: u64) -> String {
    let [group, name] = [group, name].map(|text| printable(text).replace(',', ";"));
    format!("reporter:counter:{group},{name},{amount}\n")
}

/// Uses one write, so that the lines of two threads do not mix. Unlike `eprint!`, it does not panic
/// if stderr has been closed.
pub(crate) fn write_to_stderr(line: &str) {
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Reports a status at once and then every ten seconds until dropped, so that Hadoop does not
/// take a busy, silent task for a hung one.
#[must_use = "dropping a heartbeat stops it"]
pub struct Heartbeat {
    _stop_on_drop: mpsc::Sender<()>,
}

impl Heartbeat {
    pub fn start(status: impl Fn() -> String + Send + 'static) -> Self {
        let beat = move || write_to_stderr(&format!("reporter:status:{}\n", printable(status())));
        beat();
        Self::every(Duration::from_secs(10), beat)
    }

    fn every(interval: Duration, beat: impl Fn() + Send + 'static) -> Self {
        let (sender, stop) = mpsc::channel();
        thread::spawn(move || {
            while stop.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                beat();
            }
        });
        Self { _stop_on_drop: sender }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_forge_a_line_or_a_field() {
        assert_eq!(
            counter_line("a,b", "x\nreporter:status:\r\x1b[2J北", 7),
            "reporter:counter:a;b,x\\nreporter:status:\\r\\u{1b}[2J北,7\n"
        );
    }

    #[test]
    fn a_heartbeat_repeats_until_dropped() {
        let (sender, beats) = mpsc::channel();
        let heartbeat =
            Heartbeat::every(Duration::from_millis(1), move || sender.send(()).unwrap());
        assert_eq!(beats.iter().take(3).count(), 3);
        drop(heartbeat);
        assert!(beats.iter().take(1000).count() < 1000);
    }
}
