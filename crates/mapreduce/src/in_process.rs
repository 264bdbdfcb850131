//! Preparing and merging under the local runner.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use mrjoin_engine::counters::Counters;
use mrjoin_engine::counters::JoinStats;
use mrjoin_engine::outlet::Destination;
use mrjoin_engine::sort::SortSpec;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_plan::bind::visit_sample;
use mrjoin_plan::job::Job;
use mrjoin_plan::report::Report;
use mrjoin_plan::run::{Output, Producer, Rows, Run};
use mrjoin_plan::source::Source;
use mrjoin_rows::Result;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_store::{Location, ScratchDir};

use crate::dataset::Dataset;
use crate::merge::{Merger, Part, absorb};
use crate::plan::as_prepared;
use crate::prepared::{Manifest, Placement, keying_job, write_parts};
use crate::strategy::Pairing;

const SAMPLED_KEYS: usize = 8192;

/// Writes the parts and the manifest of one side of `job` into `directory`. The counts are given
/// as those of the records.
pub fn prepare(
    job: &Job,
    side: Side,
    source: Source,
    partitions: usize,
    directory: &Location,
    rejects: &Rejects,
    resources: &Resources,
) -> Result<Counters> {
    let expected_bytes = source.estimate().map_or(1 << 28, |it| it.bytes);
    let manifest = Manifest::new(&job.layouts[side], &job.key_options, partitions, expected_bytes)?;
    let job = keying_job(&job.layouts[side], &job.key_options, job.max_bad_rows)?;
    let arrangement = SortSpec {
        sample: sample_keys(&job, Side::Right, &source)?,
        expected_bytes,
        ..SortSpec::default()
    };
    let counters = write_parts(
        &job,
        source.into_feed(resources),
        arrangement,
        partitions,
        directory,
        rejects,
        resources,
    )?;
    manifest.write(directory, counters.sides.right)?;
    Ok(counters)
}

fn sample_keys(job: &Job, side: Side, source: &Source) -> Result<Vec<Vec<u8>>> {
    let mut keys = Vec::new();
    for piece in source.spread_sample()? {
        visit_sample(job, side, &piece, |key, _| keys.push(key.to_vec()))?;
    }
    let stride = keys.len() / SAMPLED_KEYS + 1;
    Ok(keys.into_iter().step_by(stride).collect())
}

/// Merges part with part, after preparing in a temporary directory any side that needs it.
pub fn merge(
    run: &Run,
    sources: Sides<Source>,
    mut data: Sides<Dataset>,
    pairing: Pairing,
    progress: &Arc<AtomicU64>,
    output: Output,
) -> Result<Report> {
    let Run { job, rejects, resources, .. } = *run;
    let sample = sample_keys(job, Side::Left, &sources.left)?;
    let (mut scratch, mut first_passes) = (Vec::new(), Vec::new());
    for (side, source) in [(Side::Left, sources.left), (Side::Right, sources.right)] {
        if pairing.needs_preparing[side] {
            let directory = ScratchDir::create(&Location::local(&resources.temp_dir))?;
            let counters = prepare(
                job,
                side,
                source,
                pairing.partitions,
                directory.location(),
                rejects,
                resources,
            )?;
            first_passes.push((side, counters.sides.right));
            data[side] =
                as_prepared(job, side, &data[side], pairing.partitions, directory.location())?;
            scratch.push(directory);
        }
    }
    let merger = Merger {
        job,
        rejects,
        resources: &Resources { memory: run.plan.join_memory, ..resources.clone() },
    };
    let produce = Box::new(|destination: &Destination| {
        let mut findings = JoinStats::default();
        for partition in 0..pairing.partitions {
            let parts = Sides::try_new(|side| {
                let input = &data[side].inputs[partition];
                let contents = input.open_counted(Arc::clone(progress))?;
                Ok(Part {
                    contents,
                    name: input.location.to_string(),
                    is_prepared: data[side].manifest.is_some(),
                })
            })?;
            let placement =
                Placement { hash: pairing.hash, partition, partitions: pairing.partitions };
            absorb(
                &mut findings,
                merger.join(parts, placement, &mut |engine, right| {
                    engine.complete(right, destination)
                })?,
            );
        }
        for (side, counts) in first_passes {
            findings.counters.sides[side].continue_from(counts);
        }
        Ok(findings)
    });
    let mut report =
        run.write(Rows { sample, producer: Producer::Function(produce) }, "merge", output)?;
    report.knows_duplicate_keys = true;
    Ok(report)
}
