//! The counts that must add up before an output is committed, whichever runner made it.

use mrjoin_engine::counters::Counters;
use mrjoin_mapreduce::Dataset;
use mrjoin_plan::job::Job;
use mrjoin_plan::report::Report;
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::units::grouped;
use mrjoin_rows::{Result, ensure};

pub fn audit_join(job: &Job, data: &Sides<Dataset>, report: &Report) -> Result<()> {
    for side in Side::BOTH {
        let counts = report.counters.sides[side];
        data[side].check_rows(counts.read)?;
        // No task can count the matches of a side that every task has a copy of.
        if report.copied_side != Some(side) {
            let fates = [("matched", counts.matched), ("unmatched", counts.unmatched)];
            check_balance(&data[side], counts, &fates)?;
        }
    }
    check_rejected(job, report.counters)
}

pub fn audit_prepare(job: &Job, data: &Dataset, counters: Counters) -> Result<()> {
    let counts = counters.sides.right;
    data.check_rows(counts.read)?;
    check_balance(data, counts, &[("written", counters.rows_written)])?;
    check_rejected(job, counters)
}

/// `fates` are what became of the rows that were neither rejected nor skipped.
fn check_balance(data: &Dataset, counts: RowCounts, fates: &[(&str, u64)]) -> Result<()> {
    let fates = [fates, &[("rejected", counts.rejected), ("skipped", counts.skipped)]].concat();
    let shown: Vec<_> =
        fates.iter().map(|&(name, rows)| format!("{} {name}", grouped(rows))).collect();
    ensure!(
        counts.read == fates.iter().map(|(_, rows)| rows).sum::<u64>(),
        "the counts of {} do not add up: {} read, but {}. Rows were lost or repeated on the way; \
         run again, and check any program or setting that the tasks were given",
        data.name,
        grouped(counts.read),
        shown.join(", ")
    );
    Ok(())
}

/// Each task stops at the limit by itself, but the limit is for the whole job.
fn check_rejected(job: &Job, counters: Counters) -> Result<()> {
    let rejected = counters.sides.left.rejected + counters.sides.right.rejected;
    let limit = job.max_bad_rows;
    ensure!(
        rejected <= limit,
        "the tasks found {rejected} malformed rows, more than --max-bad-rows {limit}"
    );
    Ok(())
}
