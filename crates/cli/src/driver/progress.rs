//! A progress bar on a terminal.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use mrjoin_store::InputFile;

/// Also how long a join may take before a bar is worth showing.
const REFRESH: Duration = Duration::from_millis(100);

/// Removes the bar when dropped.
pub struct Progress {
    drawing: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub fn start(inputs: &[InputFile], read: &Arc<AtomicU64>, writes_stdout: bool) -> Self {
        if !io::stderr().is_terminal() || (writes_stdout && io::stdout().is_terminal()) {
            return Self { drawing: None };
        }
        let (total, read) =
            (inputs.iter().map(|input| input.size).sum::<Option<u64>>(), Arc::clone(read));
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let template = match total {
                Some(_) => "{wide_bar} {bytes}/{total_bytes} read, {elapsed}",
                None => "{spinner} {bytes} read, {elapsed}",
            };
            let style = ProgressStyle::with_template(template).expect("the templates are valid");
            let bar = ProgressBar::new(total.unwrap_or(u64::MAX)).with_style(style);
            while stopped.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) {
                bar.set_position(read.load(Ordering::Relaxed));
            }
            bar.finish_and_clear();
        });
        Self { drawing: Some((stop, thread)) }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.drawing.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
