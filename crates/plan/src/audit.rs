//! The counts that must add up before an output is committed, whichever runner made it.

use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::units::grouped;
use mrjoin_rows::{Context, Result, ensure};

use crate::plan::{Plan, PlanInput, Prepare};
use crate::stage::StageStats;

/// Checks what each stage of `plan` found, and returns the totals of the whole plan.
pub fn audit(plan: &Plan, mut stages: Vec<StageStats>) -> Result<StageStats> {
    let mut total = stages.pop().context("the plan has no stage")?;
    let counters = &mut total.join.counters;
    let mut rejected = 0;
    for (side, input) in plan.last().inputs() {
        let counts = &mut counters.sides[side];
        if let Some((stage, _)) = plan.maker_of(input) {
            counts.continue_from(stages[stage].join.counters.sides[Prepare::SIDE]);
        }
        let input = &plan.inputs[plan.origin_of(input)];
        if let Some(manifest) = input.format.manifest() {
            ensure!(
                counts.read == manifest.rows,
                "{} holds {} rows, but its manifest says {}: a part is truncated or was changed",
                input.name,
                counts.read,
                manifest.rows
            );
        }
        match plan.last().method() {
            None => check_balance(input, counts, &[("written", counters.rows_written)])?,
            Some(method) if method.copied_side() == Some(side) => {}
            Some(_) => check_balance(
                input,
                counts,
                &[("matched", counts.matched), ("unmatched", counts.unmatched)],
            )?,
        }
        rejected += counts.rejected;
    }
    // Each task stops at the limit by itself, but the limit is for the whole job.
    let limit = plan.max_bad_rows;
    ensure!(
        rejected <= limit,
        "the tasks found {rejected} malformed rows, more than --max-bad-rows {limit}"
    );
    Ok(total)
}

/// `fates` are what became of the rows that were not filtered, rejected or skipped.
fn check_balance(input: &PlanInput, counts: &RowCounts, fates: &[(&str, u64)]) -> Result<()> {
    let mut fates = fates.to_vec();
    if counts.filtered > 0 {
        fates.push(("filtered", counts.filtered));
    }
    fates.extend([("rejected", counts.rejected), ("skipped", counts.skipped)]);
    let shown: Vec<_> =
        fates.iter().map(|&(name, rows)| format!("{} {name}", grouped(rows))).collect();
    ensure!(
        counts.read == fates.iter().map(|(_, rows)| rows).sum::<u64>(),
        "the counts of {} do not add up: {} read, but {}. Rows were lost or repeated on the way; \
         run again, and check any program or setting that the tasks were given",
        input.name,
        grouped(counts.read),
        shown.join(", ")
    );
    Ok(())
}
