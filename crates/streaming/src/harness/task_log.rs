//! A program's stderr: counters to add up, and a log of which only the end is kept.

use std::collections::{BTreeSet, VecDeque};
use std::io::Read;

use mrjoin_rows::strings::printable;
use mrjoin_rows::{Result, ensure};

use super::lines::{LineBlocks, LineEnd, LongLines};
use crate::counters::HadoopCounters;

const TAIL_LINES: usize = 20;
/// The rest of a longer line is dropped.
const LINE_BYTES: usize = 4096;
const MAX_GROUPS: usize = 50;

#[derive(Clone, Debug)]
pub struct LogRules {
    pub reporter_prefix: String,
    pub max_counters: usize,
}

#[derive(Default)]
pub struct TaskLog {
    pub counters: HadoopCounters,
    tail: VecDeque<String>,
}

impl LogRules {
    pub fn check_limits(&self, counters: &HadoopCounters) -> Result<()> {
        let groups: BTreeSet<_> = counters.user().map(|(group, ..)| group).collect();
        ensure!(
            counters.user().count() <= self.max_counters && groups.len() <= MAX_GROUPS,
            "too many counters: Hadoop allows {} in {MAX_GROUPS} groups, so do not name them \
             after data",
            self.max_counters
        );
        Ok(())
    }
}

impl TaskLog {
    pub fn read(&mut self, stderr: impl Read, rules: &LogRules) -> Result<()> {
        let mut blocks =
            LineBlocks::with_size(stderr, LineEnd::Any, LongLines::InPieces, LINE_BYTES);
        let mut in_long_line = false;
        while let Some(block) = blocks.next()? {
            let known = self.counters.len();
            for (line, end) in LineEnd::Any.lines(block) {
                if !in_long_line {
                    self.add(&String::from_utf8_lossy(line), rules);
                }
                in_long_line = end == 0;
            }
            if self.counters.len() > known {
                rules.check_limits(&self.counters)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, line: &str, rules: &LogRules) {
        let Some(report) = line.strip_prefix(&rules.reporter_prefix) else {
            return self.note(line);
        };
        let counted = report.strip_prefix("counter:").is_some_and(|r| self.counters.add_report(r));
        if !counted && !report.starts_with("status:") {
            self.note(&format!("Hadoop cannot parse this, and drops it: {line}"));
        }
    }

    pub fn note(&mut self, line: &str) {
        if self.tail.len() == TAIL_LINES {
            self.tail.pop_front();
        }
        self.tail.push_back(line.into());
    }

    /// The last lines, each indented on a new line so that none can pass for a report of ours.
    pub fn tail(&self) -> String {
        self.tail.iter().map(|line| format!("\n  {}", printable(line))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(stderr: &str) -> Result<TaskLog> {
        let rules = LogRules { reporter_prefix: "reporter:".into(), max_counters: 2 };
        let mut log = TaskLog::default();
        log.read(stderr.as_bytes(), &rules).map(|()| log)
    }

    #[test]
    fn only_the_start_of_a_line_can_report() {
        let long = "x".repeat(LINE_BYTES);
        let log =
            read(&format!("{long}reporter:counter:g,n,9\nok\rreporter:counter:g,n,1")).unwrap();
        assert_eq!(log.counters.get("g", "n"), Some(1));
        assert_eq!(log.tail(), format!("\n  {long}\n  ok"));
    }

    #[test]
    fn counters_named_after_data_hit_the_limit() {
        let lines = ["a", "b", "c"].map(|name| format!("reporter:counter:g,{name},1\n"));
        assert!(read(&lines[..2].concat()).is_ok());
        assert!(read(&lines.concat()).is_err());
    }
}
