//! The mappers and the reducer: filters from stdin to stdout, for a pipe or a `hadoop jar` of one's own.
//!
//! Inside a Hadoop task they read its settings from the environment, and report their counters on
//! stderr, as Streaming's protocol has it. Each returns the notes that it has for a person.

mod enrich;
mod options;
mod surroundings;

pub use options::MapOptions;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use mrjoin_engine::counters::Counters;
use mrjoin_formats::format::{Format, ScanContext};
use mrjoin_formats::options::OutputFormat;
use mrjoin_formats::source::are_parts;
use mrjoin_formats::split::Split;
use mrjoin_formats::text::format::TextFormat;
use mrjoin_formats::text::input::TextInput;
use mrjoin_formats::text::options::{InferMode, LayoutOptions};
use mrjoin_formats::text::parse::ScanSpec;
use mrjoin_formats::text::scanner::scan_text;
use mrjoin_mapreduce::counters::report_counters;
use mrjoin_mapreduce::mapper::Mapper;
use mrjoin_mapreduce::output::ThroughHadoop;
use mrjoin_mapreduce::reducer::Reducer;
use mrjoin_mapreduce::wire::failure_line;
use mrjoin_plan::bind::{BoundInput, BoundJob};
use mrjoin_plan::checks::Checks;
use mrjoin_plan::job::Job;
use mrjoin_plan::query::JoinOptions;
use mrjoin_plan::selection::Selection;
use mrjoin_plan::stage::{EnrichStage, HashStage, Share};
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::{Result, ensure};
use mrjoin_store::stdio::{Stdin, refuse_reading};
use mrjoin_store::{
    InputFile, Location, Snapshot, allow_long_windows, expand, memory_beside_windows,
    refuse_shared_stream,
};
use mrjoin_streaming::task::Task;

use self::surroundings::Filter;
use crate::machine;
use crate::options::Limits;

pub use mrjoin_mapreduce::mapper::DEFAULT_BUCKETS;
pub use mrjoin_plan::plan::MAX_BUCKETS;
pub use mrjoin_store::stdio::{Stdout, close_stdout};

/// Turns the rows of `side` into shuffle lines, packed into `buckets` if there is such a number.
pub fn map(side: Side, buckets: Option<usize>, options: &MapOptions) -> Result<Vec<String>> {
    let filter = Filter::new(options.job_file.as_deref(), &options.limits)?;
    let key_options = filter.job.as_ref().map_or(&options.key_options, |job| &job.key_options);
    if let Some(task) = &filter.task {
        task.check_grouping(key_options.key_fields(buckets.is_some()))?;
    }
    let (stdin, rejects) = (Stdin::open()?, filter.rejects(options, &[])?);
    let _heartbeat = filter.heartbeat(&stdin);
    let (rows, layout) = filter.open_rows(stdin, side, options)?;

    if let Some(job) = &filter.enrichment {
        let context = ScanContext::new(filter.resources.clone(), &rejects);
        return enrich::map(&filter, job, (side, rows), buckets, &context);
    }
    let mapper = Mapper {
        input: match &filter.job {
            Some(job) => BoundInput::of_job(job, side)?,
            None => BoundInput::new(side, &layout, key_options)?,
        },
        buckets,
        reducers: filter.task.as_ref().map(Task::reducers),
    };
    let scan = |spec: ScanSpec| {
        scan_text(TextInput::of_one(&layout, rows), spec, &rejects, &filter.resources)
    };
    let mut counters = Counters::default();
    counters.sides[side] = mapper.run(scan, Stdout::open(), rejects.limit(), &filter.resources)?;
    Ok(filter.conclude(counters, &rejects))
}

/// Joins the records on stdin with the `stations` at a local path, with no shuffle.
pub fn broadcast(stations: &Path, join: &JoinOptions, options: &MapOptions) -> Result<Vec<String>> {
    check_is_for_filters(join)?;
    let filter = Filter::new(options.job_file.as_deref(), &options.limits)?;
    let (stdin, location) = (Stdin::open()?, Location::local(stations));
    ensure!(
        !location.is_standard_stream(),
        "stdin holds the records; give --stations a file or a named pipe"
    );
    let _heartbeat = filter.heartbeat(&stdin);
    let (files, bytes_read) = (expand(&location)?, stdin.progress.clone());
    refuse_shared_stream(files.iter().chain([&InputFile::stdin()]))?;
    let (snapshot, rejects) = (Snapshot::take(&files)?, filter.rejects(options, &files)?);
    // Outside a task there is no container to fit, and no other mapper beside this one.
    let memory = match filter.task {
        Some(_) => filter.resources.memory,
        None => options.limits.memory.unwrap_or_else(machine::memory),
    };
    allow_long_windows(memory);

    let mut text = TextFormat::default();
    let stations = match filter.layout(Side::Left) {
        Some(layout) => text.open_as(layout, files, &bytes_read)?,
        None => {
            let layout = LayoutOptions {
                may_be_empty: are_parts(&location, &files),
                ..options.layouts.left.clone()
            };
            text.infer_as(InferMode::Default, files, &layout, &bytes_read)?
        }
    };
    let (records, layout) = filter.open_rows(stdin, Side::Right, options)?;
    let context =
        ScanContext { resources: filter.resources.clone(), rejects: &rejects, bytes_read };
    if let Some(job) = &filter.enrichment {
        let stage = EnrichStage::of_job(job, &text, memory_beside_windows(memory));
        let splits = [vec![Split::Peeked(records)], stations.into_splits()];
        return snapshot.check_after(enrich::broadcast(&filter, &stage, splits, &context));
    }
    let job = match &filter.job {
        Some(job) => job.clone(),
        None => {
            let layouts = Sides { left: stations.layout.clone(), right: layout };
            Job::new(layouts, options.key_options.clone(), join.resolve(OutputFormat::Text))?
        }
    };
    job.check_key_types()?;

    let mut stage =
        HashStage::past_a_stream(&job, stations.estimate(), memory_beside_windows(memory));
    if let Some(task) = &filter.task {
        filter.check_broadcast_task(&job, task, options)?;
        stage.is_broadcast = true;
    }
    let share = Share { is_first: filter.is_first(), ..Share::default() };
    let mut sink = filter.sink(BoundJob::new(&job)?.header(), &job.output_options)?;
    let scans = Sides { left: stations.into_splits(), right: vec![Split::Peeked(records)] };
    let stats = stage.run(Sides::new(|_| &text as &dyn Format), scans, share, &mut *sink, &context);
    let counters = snapshot.check_after(stats)?.join.counters;
    sink.finish()?;
    Ok([filter.conclude(counters, &rejects), filter.note_unmatched(counters)].concat())
}

/// Joins the sorted lines of both mappers. A `job_file` takes the place of `join`.
pub fn reduce(job_file: Option<&Path>, join: &JoinOptions, limits: &Limits) -> Result<Vec<String>> {
    check_is_for_filters(join)?;
    let filter = Filter::new(job_file, limits)?;
    if let Some(job) = &filter.enrichment {
        return enrich::reduce(&filter, job);
    }
    let job = filter.job.as_ref();
    let output_options =
        job.map_or(join.resolve(OutputFormat::Text), |job| job.output_options.clone());
    let (stdin, mut stdout) = (Stdin::open()?, Stdout::open());
    let reducer = Reducer { job, output_options, is_task: filter.task.is_some() };
    let Some(task) = &filter.task else {
        return Ok(
            filter.note_unmatched(reducer.run(stdin, &mut stdout, &filter.resources)?.counters)
        );
    };
    // Only the mappers know whether their lines have a third key field, and they check for it.
    let may_have_third = job.is_none_or(|job| job.key_options.order_by.is_some());
    let has_third = may_have_third && task.setting("stream.num.map.output.key.fields") == Some("3");
    task.check_grouping(2 + usize::from(has_third))?;
    let _heartbeat = filter.heartbeat(&stdin);
    let mut stdout = ThroughHadoop::new(stdout, task, &reducer.output_options)?;
    report_counters(reducer.run(stdin, &mut stdout, &filter.resources)?.counters);
    Ok(Vec::new())
}

/// Whether a mapper's stdout may lead to a reducer with nothing that watches the mapper. A shell
/// hides the failure of a command inside a pipe, so such a mapper must [`tell_reducer`].
pub fn is_unwatched() -> bool {
    // The line must not land in the input either.
    let feeds_itself = refuse_reading(io::stdout(), "stdout", &[InputFile::stdin()]).is_err();
    Task::from_env().is_none() && !io::stdout().is_terminal() && !feeds_itself
}

/// Writes the line that makes the reducer fail with the first line of `error`. `may_be_mid_line`
/// if the mapper has been stopped wherever it was.
pub fn tell_reducer(side: Side, error: &str, may_be_mid_line: bool) -> Result<()> {
    let mut line = failure_line(side, error.lines().next().unwrap_or_default());
    if may_be_mid_line {
        line.insert(0, b'\n');
    }
    Ok(Stdout::open().write_all(&line)?)
}

fn check_is_for_filters(join: &JoinOptions) -> Result<()> {
    ensure!(join.format != Some(OutputFormat::Parquet), Usage: "{WRITES_LINES}");
    ensure!(join.conditions.is_empty() && join.selection == Selection::default(), Usage: "conditions and a selection reach the filters only through a job file");
    ensure!(join.checks == Checks::default(), Usage: "only a whole query can have checks");
    Ok(())
}

pub(crate) const WRITES_LINES: &str = "the mappers and the reducer write only lines; for Parquet, run `mrjoin join` or `mrjoin enrich`";
