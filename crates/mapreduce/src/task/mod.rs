//! `mrjoin task`: the mapper and the reducer of the jobs that the driver submits.

mod enrich;
pub(crate) mod findings;
mod inputs;
pub(crate) mod last_words;
mod outputs;
mod setting;
pub(crate) mod spec;

use std::io::{self, BufRead, Write};
use std::path::Path;
use std::time::Instant;
use std::{fs, thread};

use mrjoin_engine::counters::{Counters, JoinStats};
use mrjoin_engine::memory::MemoryGrant;
use mrjoin_formats::format::ScanContext;
use mrjoin_formats::sinks::StreamSink;
use mrjoin_formats::text::parse::ScanSpec;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_plan::bind::BoundInput;
use mrjoin_plan::plan::{Join, Method, Operator, Stage};
use mrjoin_plan::stage::{Share, run_stage, with_encoder};
use mrjoin_rows::pipeline::run_in_order;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::{Context, Error, ErrorKind, Result};
use mrjoin_store::allow_long_windows;
use mrjoin_store::stdio::Stdout;
use mrjoin_streaming::report::Heartbeat;
use mrjoin_streaming::task::Task;

use self::inputs::{assigned_shares, stdin, streamed_share};
use self::outputs::{RejectedRows, write_part};
use self::setting::Setting;
use self::spec::SPEC_FILE;
use crate::counters::report_counters;
use crate::mapper::Mapper;
use crate::reducer::Reducer;

/// Half of it is the window of a plain `zstd --long`, for which a task's container has room.
const LEAST_MEMORY_FOR_WINDOWS: usize = 256 << 20;

/// Runs this task's share of the stage that the shipped files describe.
pub fn run() -> Result<()> {
    let task =
        Task::checked()?.context("this command runs only inside the jobs of `mrjoin join`")?;
    let spec = fs::read(SPEC_FILE).with_context(|| format!("cannot read {SPEC_FILE}"))?;
    let setting = Setting { spec: serde_json::from_slice(&spec).context(SPEC_FILE)?, task };
    if Path::new("job.xml").exists() {
        mrjoin_store::hdfs::use_job_configuration("job.xml".as_ref())?;
    }
    let started = Instant::now();
    let _heartbeat =
        Heartbeat::start(move || format!("working for {} s", started.elapsed().as_secs()));
    // The reader of a task's stdout is Hadoop, so its going is a failure.
    let blame = |error: Error| {
        if error.kind() == ErrorKind::ClosedPipe { error.with_kind(ErrorKind::Io) } else { error }
    };
    let counters = work(&setting).map_err(blame).inspect_err(|error| {
        let file = setting.spec.last_words.as_ref().and_then(|url| setting.locate(url).ok());
        last_words::leave(error, file);
    })?;
    report_counters(counters);
    Ok(())
}

fn work(setting: &Setting) -> Result<Counters> {
    let stats = map_or_reduce(setting)?;
    if setting.stage().has_findings() {
        findings::publish(setting, &stats)?;
    }
    Ok(stats.counters)
}

fn map_or_reduce(setting: &Setting) -> Result<JoinStats> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let resources = Resources::new(setting.spec.memory, setting.spec.threads.min(cores));
    allow_long_windows(resources.memory.max(LEAST_MEMORY_FOR_WINDOWS));
    let (mut rejected, mut stats) = (RejectedRows::default(), JoinStats::default());
    let rejects = if setting.stage().is_check() {
        Rejects::uncollected(u64::MAX)
    } else {
        Rejects::new(setting.spec.plan.max_bad_rows, &mut rejected)
    };
    let context = ScanContext::new(resources, &rejects);
    if !setting.task.is_map() {
        stats = write_part(setting, setting.partition()?, |part| reduce(setting, part, &context))?;
    } else if setting.spec.is_direct {
        for line in io::stdin().lock().lines() {
            let assignment = serde_json::from_str(&line?).context("the task's list")?;
            stats.absorb(map_side_by_side(
                setting,
                assigned_shares(setting, assignment)?,
                &context,
            )?);
        }
    } else {
        stats = map(setting, setting.stage(), 0, streamed_share(setting)?, &context)?;
    }
    drop(rejects);
    rejected.publish(setting)?;
    Ok(stats)
}

/// Several shares divide the threads among them, since one thread must inflate each part of a merge.
fn map_side_by_side(
    setting: &Setting,
    shares: Vec<(usize, Share)>,
    context: &ScanContext,
) -> Result<JoinStats> {
    let at_once = shares.len().clamp(1, context.resources.threads);
    let (mut stage, mut context) = (setting.stage().clone(), context.clone());
    context.resources.threads /= at_once;
    stage.memory =
        MemoryGrant { join: stage.memory.join / at_once, sort: stage.memory.sort / at_once };

    let (mut shares, mut totals) = (shares.into_iter(), vec![JoinStats::default(); at_once]);
    run_in_order(
        &mut totals,
        |_| Ok(shares.next()),
        |total, (part, share), _| {
            total.absorb(map(setting, &stage, part, share, &context)?);
            Ok(())
        },
    )?;
    let mut stats = JoinStats::default();
    for total in totals {
        stats.absorb(total);
    }
    Ok(stats)
}

/// Writes lines for the shuffle, or in a map-only job the part with the number `part`.
fn map(
    setting: &Setting,
    stage: &Stage,
    part: usize,
    mut share: Share,
    context: &ScanContext,
) -> Result<JoinStats> {
    let (plan, header) = (&setting.spec.plan, stage.header()?);
    let run = |share, output: &mut (dyn Write + Send)| {
        Ok(run_stage(plan, stage, share, &mut StreamSink::part(output, &header), context)?.join)
    };
    if let Some(shuffle) = stage.lookup_shuffle() {
        return enrich::map(setting, shuffle, share, context);
    }
    if let Operator::Prepare(_) = stage.operator {
        return run(share, &mut Stdout::open());
    }
    let Some(join @ &Join { method: Method::Shuffle { buckets, .. }, .. }) = stage.join() else {
        return write_part(setting, part, |output| run(share, output));
    };

    setting.task.check_grouping(join.job.key_options.key_fields(true))?;
    let mut stats = JoinStats::default();
    for (side, input) in stage.inputs() {
        let Some(splits) = share.splits.remove(&input) else { continue };
        let mapper = Mapper {
            input: BoundInput::of_job(&join.job, side)?,
            buckets: Some(buckets),
            reducers: Some(setting.task.reducers()),
        };
        let scan = |spec: ScanSpec| plan.inputs[input].format.get().scan(splits, spec, context);
        stats.counters.sides[side] =
            mapper.run(scan, Stdout::open(), context.rejects.limit(), &context.resources)?;
    }
    Ok(stats)
}

fn reduce(
    setting: &Setting,
    part: &mut (dyn Write + Send),
    context: &ScanContext,
) -> Result<JoinStats> {
    let resources = &context.resources;
    if let Some(shuffle) = setting.stage().lookup_shuffle() {
        return enrich::reduce(setting, shuffle, part, context);
    }
    if let Some(Join { job, .. }) = setting.stage().join() {
        let reducer =
            Reducer { job: Some(job), output_options: job.output_options.clone(), is_task: true };
        let mut part = StreamSink::part(part, &setting.stage().header()?);
        return with_encoder(&setting.spec.plan, setting.stage(), &mut part, resources, |sink| {
            reducer.run_into(stdin()?, |_| sink, resources)
        });
    }
    // The sorted lines of a prepared part need only be counted.
    let mut lines = io::BufReader::with_capacity(resources.block_size, stdin()?);
    let mut stats = JoinStats::default();
    while let block @ [_, ..] = lines.fill_buf()? {
        part.write_all(block)?;
        stats.counters.rows_written += memchr::memchr_iter(b'\n', block).count() as u64;
        let length = block.len();
        lines.consume(length);
    }
    Ok(stats)
}
