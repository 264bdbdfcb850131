//! Runs a query from its first byte to the commit of its outputs.

use std::io::{self, Seek};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use mrjoin_formats::format::ScanContext;
use mrjoin_formats::sinks::{PartsSink, StreamSink};
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_mapreduce::jobs::{Finished, run_jobs};
use mrjoin_plan::audit::audit;
use mrjoin_plan::enrich::audit::note_misses;
use mrjoin_plan::enrich::query::Lookup;
use mrjoin_plan::hints::{check_spelling, hints};
use mrjoin_plan::local::run_locally;
use mrjoin_plan::open::{OpenQuery, Table};
use mrjoin_plan::plan::{Join, Operator, Plan};
use mrjoin_plan::progress::Progress;
use mrjoin_plan::query::{Operation, Query};
use mrjoin_plan::repeats::note_repeats;
use mrjoin_plan::report::Report;
use mrjoin_plan::stage::StageStats;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::{Context, Result};
use mrjoin_store::{Access, Codec, OutputDir, codec_of_parts, part_name};

use crate::options::Options;
use crate::outputs::{Output, Outputs, Place};
use crate::planned::Planned;

/// How often the local runner reports its progress.
const TICK: Duration = Duration::from_millis(100);

/// Runs `query`, and writes its rows to `output`.
///
/// Files and directories appear only once they are complete and the counts of the rows add up. A
/// stream may have been given some rows when a run fails.
pub fn run(query: &Query, output: Output, options: &Options) -> Result<Report> {
    let Planned { query: open, plan, resources, output: location, submission } =
        Planned::new(query, output.rows.path(), Access::Write, options)?;
    let files = open.files().concat();
    let mut outputs = Outputs::create(output, location.as_ref(), &plan, options, &files)?;
    let OpenQuery { tables, snapshot, bytes_read, spools: _spools, .. } = open;
    let heads: Vec<_> = tables.iter().map(|table| table.source.head().to_vec()).collect();
    let tell = |progress: Progress| options.on_progress.iter().for_each(|tell| tell(progress));

    // Unmatched rows are counted only at the end, and a stream cannot take back what it was given.
    let must_wait = submission.is_none() && location.is_none() && plan.last().limits_unmatched();
    let waiting = must_wait.then(|| tempfile::tempfile_in(&resources.temp_dir)).transpose();
    let mut waiting = waiting
        .context("cannot keep the rows until they are checked; choose another --temp-dir")?;

    let mut notes = Vec::new();
    let (stats, finished) = if let Some(submission) = &submission {
        drop(tables);
        let draft = outputs.rows.directory().map(OutputDir::draft);
        let (stats, finished) = snapshot.check_after(run_jobs(submission, &plan, draft, &tell))?;
        tell(Progress::JobsDone);
        (stats, Some(finished))
    } else {
        let (rows, rejects) = outputs.writers()?;
        let place = waiting.as_mut().map_or(rows.place(), |file| Place::Stream(file));
        let rejects = Rejects::new(plan.max_bad_rows, rejects);
        let context = ScanContext { resources, rejects: &rejects, bytes_read };
        let total = files.iter().map(|file| file.size).sum();
        let tick =
            || tell(Progress::Read { bytes: context.bytes_read.load(Ordering::Relaxed), total });
        let stats = ticking(&tick, || write_locally(&plan, tables, place, options, &context));
        notes.extend(rejects.first().map(|first| format!("note: the first rejected row: {first}")));
        (snapshot.check_after(stats)?, None)
    };

    let total = audit(&plan, stats)?;
    if let Some(join @ Join { job, .. }) = plan.last().join() {
        notes.extend(note_repeats(join, &total.join.counters));
        let heads = Sides { left: &heads[0][..], right: &heads[1][..] };
        if !has_key_types(query) {
            check_spelling(job, heads, &total.join)?;
        }
        notes.extend(hints(job, heads, &total.join)?);
    }
    if let (Some(enrich), Operation::Enrich(main, options)) =
        (plan.last().enrich(), &query.operation)
    {
        let has_types = |lookup: &Lookup| {
            [&**main, &lookup.input].iter().any(|it| it.layout.key_kinds.is_some())
        };
        let has_types: Vec<_> = options.lookups.iter().map(has_types).collect();
        notes.extend(note_misses(&enrich.job, &heads, &total.join, &has_types)?);
    }
    let report = Report::new(&plan, &total, notes);
    if let (Some(mut rows), Place::Stream(stream)) = (waiting, outputs.rows.place()) {
        rows.rewind()
            .and_then(|()| io::copy(&mut rows, stream))
            .context("cannot write the output")?;
    }
    if let Some(finished) = finished {
        deliver(&finished, &plan, &report, &mut outputs)?;
    }
    if let (Operator::Prepare(prepare), Some(directory)) =
        (&plan.last().operator, outputs.rows.directory())
    {
        prepare.manifest.clone().write(directory.draft(), report.inputs[0].counts)?;
    }
    options.cancel.check()?;
    // This comes last, since nothing may fail once an earlier output has been replaced.
    outputs.commit(&report.to_json())?;
    Ok(report)
}

/// Whether the user has said how keys match.
fn has_key_types(query: &Query) -> bool {
    let Operation::Join(inputs, _) = &query.operation else { return false };
    Side::BOTH.iter().any(|&side| inputs[side].layout.key_kinds.is_some())
}

fn write_locally(
    plan: &Plan,
    tables: Vec<Table>,
    place: Place,
    options: &Options,
    context: &ScanContext,
) -> Result<Vec<StageStats>> {
    let header = plan.last().header()?;
    let directory = match place {
        Place::Stream(stream) => {
            return run_locally(plan, tables, &mut StreamSink::whole(stream, &header), context);
        }
        Place::Directory(directory) => directory,
    };
    let (parts, codec) = match &plan.last().operator {
        Operator::Prepare(prepare) => (prepare.manifest.partitions, Codec::Gzip),
        _ => (options.reducers.map_or(1, usize::from), codec_of_parts(directory.destination())),
    };
    let create =
        |part| directory.create_file(&(part_name(part) + plan.last().part_extension(codec)));
    run_locally(plan, tables, &mut PartsSink::new(parts, &header, create), context)
}

/// Brings what the jobs wrote to where the user wants it.
fn deliver(finished: &Finished, plan: &Plan, report: &Report, outputs: &mut Outputs) -> Result<()> {
    let (rows, mut rejects) = outputs.writers()?;
    if report.inputs.iter().any(|input| input.counts.rejected > 0) {
        finished.deliver_rejects(&mut rejects)?;
    }
    match rows.place() {
        Place::Stream(stream) => finished.deliver_table(&plan.last().header()?, stream),
        Place::Directory(directory) => finished.deliver_parts(directory.draft()),
    }
}

/// Calls `tick` on another thread now and then while `work` runs, and once more after it.
fn ticking<T>(tick: &(dyn Fn() + Sync), work: impl FnOnce() -> T) -> T {
    let (working, ended) = mpsc::channel::<()>();
    let outcome = thread::scope(|scope| {
        // The work matters more than news of it, so it goes on if no thread can be started.
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                tick();
            }
        });
        let _working = working;
        work()
    });
    tick();
    outcome
}
