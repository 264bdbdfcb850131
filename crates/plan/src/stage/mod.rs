//! Runs one stage of a plan, or one task's share of it. Every runner ends here.

mod assembled;
mod enrich;
mod hash;
mod merge;
mod numbered;
mod parquet;
mod prepare;
mod share;

pub use enrich::{EnrichStage, Work};
pub use hash::HashStage;
pub use parquet::with_encoder;
pub use share::{Share, StageStats, place};

use mrjoin_formats::format::ScanContext;
use mrjoin_formats::prepared::Placement;
use mrjoin_rows::Result;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::sink::Sink;

use self::share::output_bytes;
use crate::plan::{Build, Method, Operator, Plan, Stage};

/// Writes the rows that `stage` makes of `share` to `sink`, and finishes that.
pub fn run_stage(
    plan: &Plan,
    stage: &Stage,
    mut share: Share,
    sink: &mut dyn Sink,
    context: &ScanContext,
) -> Result<StageStats> {
    // The mappers of a shuffle write lines for their reducers.
    if stage.lookup_shuffle().is_some() {
        return write_rows(plan, stage, share, sink, context);
    }
    if let Some(stats) = assembled::run(plan, stage, &mut share, sink, context)? {
        return Ok(stats);
    }
    with_encoder(plan, stage, sink, &context.resources, |sink| {
        write_rows(plan, stage, share, sink, context)
    })
}

fn write_rows(
    plan: &Plan,
    stage: &Stage,
    mut share: Share,
    sink: &mut dyn Sink,
    context: &ScanContext,
) -> Result<StageStats> {
    let stats = match &stage.operator {
        Operator::Prepare(prepare) => {
            prepare::run(plan, prepare, stage.memory, share, sink, context)?
        }
        Operator::Enrich(enrich) => {
            let work = enrich.shuffle.map_or(Work::All, |shuffle| Work::Map(shuffle.lookup));
            let stage = EnrichStage::of_plan(plan, enrich, stage.memory.join, share.tasks);
            StageStats { join: stage.run(work, share, sink, context)?, was_partitioned: false }
        }
        Operator::Join(join) | Operator::CheckUnique(_, join) => match join.method {
            Method::Merge { partitions, hash } => {
                let placement = Placement { hash, partition: share.first_partition, partitions };
                merge::run(plan, join, placement, stage.memory, share, sink, context)?
            }
            method => {
                let mut splits = std::mem::take(&mut share.splits);
                let expected_bytes = output_bytes(plan, join) / share.tasks;
                let build = match method {
                    Method::Hash(build) | Method::Broadcast(build) => build,
                    // Within one process, a shuffle is the hash join's own partitioning.
                    _ => Build { side: Side::Left, expected_bytes: None, partitioned: true },
                };
                let is_broadcast = method.copied_side().is_some();
                let stage = HashStage {
                    job: &join.job,
                    build,
                    is_broadcast,
                    memory: stage.memory,
                    expected_bytes,
                };
                let formats = Sides::new(|side| plan.inputs[join.inputs[side]].format.get());
                let splits =
                    Sides::new(|side| splits.remove(&join.inputs[side]).unwrap_or_default());
                stage.run(formats, splits, share, sink, context)?
            }
        },
    };
    sink.finish()?;
    Ok(stats)
}
