//! The counts that must add up before an output is committed, whichever runner made it.

use std::iter::once;

use mrjoin_engine::enrich::LookupStats;
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::side::Side;
use mrjoin_rows::units::grouped;
use mrjoin_rows::{Context, Result, ensure};

use crate::checks::{check_unique, check_unmatched};
use crate::enrich::audit::check_lookups;
use crate::enrich::job::EnrichJob;
use crate::plan::{Operator, Plan, PlanInput, Prepare, Stage};
use crate::stage::StageStats;

/// Fails if `stage` has found what keeps the later stages from running.
pub fn audit_stage(plan: &Plan, stage: &Stage, stats: &StageStats) -> Result<()> {
    let Operator::CheckUnique(side, join) = &stage.operator else { return Ok(()) };
    let (input, counts) = (&plan.inputs[join.inputs.left], &stats.join.counters.sides.left);
    check_balance(input, counts, &[("checked", counts.unmatched)])?;
    check_unique(*side, &input.name, &stats.join)
}

/// Checks what each stage of `plan` found, and returns the totals of the whole plan.
pub fn audit(plan: &Plan, mut stages: Vec<StageStats>) -> Result<StageStats> {
    if let Some(enrich) = plan.last().enrich() {
        return audit_enrichment(plan, &enrich.job, stages);
    }
    let mut total = stages.pop().context("the plan has no stage")?;
    let counters = &mut total.join.counters;
    let mut rejected = 0;
    for (side, input) in plan.last().inputs() {
        let counts = &mut counters.sides[side];
        if let Some((stage, _)) = plan.maker_of(input) {
            counts.continue_from(stages[stage].join.counters.sides[Prepare::SIDE]);
        }
        let input = &plan.inputs[plan.origin_of(input)];
        check_manifest(input, counts)?;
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
    check_rejected(plan, rejected)?;
    if let Some(join) = plan.last().join() {
        for side in Side::BOTH {
            if let Some(limit) = join.max_unmatched[side] {
                check_unmatched(side, &plan.inputs[join.inputs[side]].name, limit, &total.join)?;
            }
        }
    }
    Ok(total)
}

fn audit_enrichment(plan: &Plan, job: &EnrichJob, stages: Vec<StageStats>) -> Result<StageStats> {
    let mut total = StageStats::default();
    total.join.lookups.resize(job.lookups.len(), LookupStats::default());
    stages.into_iter().for_each(|stage| total.join.absorb(stage.join));
    let (main, lookups) = (total.join.counters.sides.right, &total.join.lookups);
    let tables = lookups.iter().map(|lookup| (lookup.table, lookup.arrived));
    let mut rejected = 0;
    for (input, (counts, used)) in plan
        .inputs
        .iter()
        .zip(once((main, lookups[0].matched + lookups[0].unmatched)).chain(tables))
    {
        check_manifest(input, &counts)?;
        check_balance(input, &counts, &[("used", used)])?;
        rejected += counts.rejected;
    }
    check_rejected(plan, rejected)?;
    check_lookups(job, &total.join)?;
    Ok(total)
}

fn check_manifest(input: &PlanInput, counts: &RowCounts) -> Result<()> {
    if let Some(manifest) = input.format.manifest() {
        ensure!(
            counts.read == manifest.rows,
            "{} holds {} rows, but its manifest says {}: a part is truncated or was changed",
            input.name,
            counts.read,
            manifest.rows
        );
    }
    Ok(())
}

fn check_rejected(plan: &Plan, rejected: u64) -> Result<()> {
    // Each task stops at the limit by itself, but the limit is for the whole job.
    let limit = plan.max_bad_rows;
    ensure!(
        rejected <= limit,
        "the tasks found {rejected} malformed rows, more than --max-bad-rows {limit}"
    );
    Ok(())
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
