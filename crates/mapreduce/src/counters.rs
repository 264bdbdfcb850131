//! A join's counts as Hadoop counters.

use mrjoin_engine::counters::Counters;
use mrjoin_rows::side::Sides;

const GROUP: &str = "mrjoin";

fn named(counters: &mut Counters) -> [(&'static str, &mut u64); 14] {
    let Sides { left, right } = &mut counters.sides;
    [
        ("Stations read", &mut left.read),
        ("Stations matched", &mut left.matched),
        ("Stations unmatched", &mut left.unmatched),
        ("Stations filtered", &mut left.filtered),
        ("Stations rejected", &mut left.rejected),
        ("Stations skipped", &mut left.skipped),
        ("Records read", &mut right.read),
        ("Records matched", &mut right.matched),
        ("Records unmatched", &mut right.unmatched),
        ("Records filtered", &mut right.filtered),
        ("Records rejected", &mut right.rejected),
        ("Records skipped", &mut right.skipped),
        ("Duplicate station keys", &mut counters.duplicate_keys),
        ("Rows written", &mut counters.rows_written),
    ]
}

/// Sends a task's counts to Hadoop.
pub fn report_counters(mut counters: Counters) {
    for (name, count) in named(&mut counters) {
        if *count > 0 {
            mrjoin_streaming::report::counter(GROUP, name, *count);
        }
    }
}

/// The sums of what the tasks of a job have reported.
pub(crate) fn read_counters(totals: &mrjoin_streaming::counters::HadoopCounters) -> Counters {
    let mut counters = Counters::default();
    for (name, count) in named(&mut counters) {
        *count = totals.get(GROUP, name).unwrap_or(0).unsigned_abs();
    }
    counters
}
