//! Shows a run's progress: a bar on a terminal, and lines about Hadoop's jobs anywhere.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::stdio::note;
use crate::{Progress, Runner};

/// How long a local run may take before a bar is worth showing.
const PATIENCE: Duration = Duration::from_millis(100);

/// Removes its bar when it is dropped.
pub struct ProgressView {
    bar: ProgressBar,
    started: Instant,
}

impl ProgressView {
    pub fn new(runner: Runner, writes_stdout: bool) -> Self {
        let has_room = match runner {
            Runner::Local => !(writes_stdout && io::stdout().is_terminal()),
            Runner::Sort | Runner::Hadoop => true,
        };
        let bar = if has_room && io::stderr().is_terminal() {
            ProgressBar::no_length()
        } else {
            ProgressBar::hidden()
        };
        Self { bar, started: Instant::now() }
    }

    pub fn show(&self, progress: Progress) {
        let say = |line: String| self.bar.suspend(|| note(line));
        match progress {
            Progress::Read { .. } if self.started.elapsed() < PATIENCE => {}
            Progress::Read { bytes, total: Some(total) } => {
                self.draw("{wide_bar} {bytes}/{total_bytes} read, {elapsed}", bytes, total)
            }
            Progress::Read { bytes, total: None } => {
                self.draw("{spinner} {bytes} read, {elapsed}", bytes, u64::MAX)
            }
            Progress::Starting { title, number, count } => {
                self.draw("{spinner} {prefix}, {elapsed}", 0, 0);
                self.bar.enable_steady_tick(PATIENCE);
                self.bar.set_prefix(format!("{number}/{count} {title}"));
            }
            Progress::Submitted(id) => say(format!("Running {id} ({})", self.bar.prefix())),
            Progress::Advanced { map, reduce } => {
                let phases = format!("map {map}% reduce {reduce}%");
                if self.bar.is_hidden() {
                    note(format!("  {phases}"));
                }
                self.bar.set_message(phases);
                // The two phases make 200 percent.
                self.draw(
                    "{prefix} {wide_bar} {msg}, {elapsed}",
                    u64::from(map) + u64::from(reduce),
                    200,
                );
            }
            Progress::Retrying(reason) => say(format!("note: starting again: {reason}")),
            _ => self.bar.finish_and_clear(),
        }
    }

    fn draw(&self, template: &str, position: u64, length: u64) {
        self.bar
            .set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
        self.bar.set_length(length);
        self.bar.set_position(position);
    }
}

impl Drop for ProgressView {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
