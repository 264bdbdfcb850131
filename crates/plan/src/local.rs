//! The local runner: every stage of a plan in this process.

use std::collections::BTreeMap;

use mrjoin_formats::format::ScanContext;
use mrjoin_formats::prepared::part_files;
use mrjoin_formats::sinks::PartsSink;
use mrjoin_formats::split::Split;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_rows::Result;
use mrjoin_rows::sink::{Discard, Sink};
use mrjoin_store::{Codec, Location, PartFile, ScratchDir};

use crate::audit::audit_stage;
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
    let mut files: Vec<_> = tables.iter().map(|table| table.source.files.clone()).collect();
    files.resize(plan.inputs.len(), Vec::new());
    let mut unread: BTreeMap<_, _> =
        tables.into_iter().map(|table| table.source).enumerate().collect();
    let (mut directories, mut all_stats) = (Vec::new(), Vec::new());

    for (stage, sample) in plan.stages.iter().zip(samples) {
        let mut share = Share { sample, ..Share::default() };
        // A merge reads each part's keys, which the rows that inference saw have lost.
        let is_merge = matches!(stage.method(), Some(Method::Merge { .. }));
        for (_, input) in stage.inputs() {
            // Parquet that is put together from columns reads its look-up tables twice.
            let reopens = is_merge
                || (stage.writes_parquet() && files[input].iter().all(|file| file.size.is_some()));
            let splits = match unread.remove(&input) {
                Some(source) if !reopens => source.into_splits(),
                _ => files[input].iter().map(Split::whole).collect(),
            };
            share.splits.insert(input, splits);
        }
        let stats = match (&stage.operator, stage.output) {
            (Operator::Prepare(prepare), Some(output)) => {
                let directory = ScratchDir::create(&Location::local(&context.resources.temp_dir))?;
                files[output] =
                    part_files(directory.location(), prepare.manifest.partitions, Codec::Gzip);
                directories.push(directory);
                let create = |part: usize| PartFile::create(&files[output][part].location);
                run_stage(
                    plan,
                    stage,
                    share,
                    &mut PartsSink::new(files[output].len(), b"", create),
                    context,
                )?
            }
            (Operator::CheckUnique(..), _) => {
                let rejects = Rejects::uncollected(u64::MAX);
                let context = ScanContext::new(context.resources.clone(), &rejects);
                run_stage(plan, stage, share, &mut Discard, &context)?
            }
            _ => run_stage(plan, stage, share, sink, context)?,
        };
        audit_stage(plan, stage, &stats)?;
        all_stats.push(stats);
    }
    Ok(all_stats)
}

/// Keys that help the sorter of `stage`, if it has one.
fn sample(plan: &Plan, stage: &Stage, tables: &[Table], has_parts: bool) -> Result<Vec<Vec<u8>>> {
    let mut keys = Vec::new();
    let (input, key_options) = match &stage.operator {
        Operator::Prepare(prepare) => (prepare.input, &prepare.key_options),
        Operator::CheckUnique(..) | Operator::Enrich(_) => return Ok(keys),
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
