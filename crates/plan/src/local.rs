//! The local runner: every stage of a plan in this process.

use std::collections::BTreeMap;

use mrjoin_formats::format::ScanContext;
use mrjoin_formats::prepared::{part_file, part_files};
use mrjoin_formats::sinks::PartsSink;
use mrjoin_formats::split::Split;
use mrjoin_rows::Result;
use mrjoin_rows::sink::Sink;
use mrjoin_store::{Location, PartFile, ScratchDir};

use crate::bind::visit_sample;
use crate::open::Table;
use crate::plan::{Method, Operator, Plan, Stage};
use crate::sample::visit_spread_keys;
use crate::stage::{Share, StageStats, run_stage};

const SAMPLED_KEYS: usize = 8192;

/// Runs `plan` on `tables`, which are its first inputs, and returns what each stage found.
pub fn run_locally(
    plan: &Plan,
    tables: Vec<Table>,
    sink: &mut dyn Sink,
    context: &ScanContext,
) -> Result<Vec<StageStats>> {
    // A stage uses up the tables that it reads, so all samples are taken before the first.
    let samples =
        plan.stages.iter().map(|stage| sample(plan, stage, &tables, sink.parts().is_some()));
    let samples = samples.collect::<Result<Vec<_>>>()?;
    let mut sources: BTreeMap<_, _> =
        tables.into_iter().map(|table| table.source).enumerate().collect();
    let (mut written, mut stats) = (BTreeMap::<usize, (ScratchDir, usize)>::new(), Vec::new());

    for (stage, sample) in plan.stages.iter().zip(samples) {
        let mut share = Share { sample, ..Share::default() };
        for (_, input) in stage.inputs() {
            let splits = match (sources.remove(&input), stage.method()) {
                // A merge reads each part's keys, which the rows that inference saw have lost.
                (Some(source), Some(Method::Merge { .. })) => {
                    source.files.iter().map(Split::whole).collect()
                }
                (Some(source), _) => source.into_splits(),
                (None, _) => {
                    let (directory, partitions) = &written[&input];
                    part_files(directory.location(), *partitions).iter().map(Split::whole).collect()
                }
            };
            share.splits.insert(input, splits);
        }
        let (Some(output), Operator::Prepare(prepare)) = (stage.output, &stage.operator) else {
            stats.push(run_stage(plan, stage, share, sink, context)?);
            continue;
        };
        let directory = ScratchDir::create(&Location::local(&context.resources.temp_dir))?;
        let partitions = prepare.manifest.partitions;
        let create = |part| PartFile::create(&directory.location().join(part_file(part)));
        stats.push(run_stage(
            plan,
            stage,
            share,
            &mut PartsSink::new(partitions, b"", create),
            context,
        )?);
        written.insert(output, (directory, partitions));
    }
    Ok(stats)
}

/// Keys that help the sorter of `stage`, if it has one.
fn sample(plan: &Plan, stage: &Stage, tables: &[Table], has_parts: bool) -> Result<Vec<Vec<u8>>> {
    let mut keys = Vec::new();
    let (input, key_options) = match &stage.operator {
        Operator::Prepare(prepare) => (prepare.input, &prepare.key_options),
        Operator::Join(join) if !has_parts && !join.job.is_ordered() => return Ok(keys),
        Operator::Join(join) if matches!(join.method, Method::Merge { .. }) => {
            (join.inputs.left, &join.job.key_options)
        }
        Operator::Join(join) => {
            // A hash join samples its build side itself. The other's first rows show the heavy keys.
            let side = join.method.build_side().other();
            visit_sample(&join.job, side, tables[join.inputs[side]].source.head(), |key, _| {
                if keys.len() < SAMPLED_KEYS / 4 && !key.is_empty() {
                    keys.push(key.to_vec());
                }
            })?;
            return Ok(keys);
        }
    };
    visit_spread_keys(&tables[plan.origin_of(input)], key_options, &mut |key| {
        keys.push(key.to_vec())
    })?;
    let stride = keys.len() / SAMPLED_KEYS + 1;
    Ok(keys.into_iter().step_by(stride).collect())
}
