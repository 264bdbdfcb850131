//! `station-mapper` and `record-mapper`.

use std::fs::OpenOptions;
use std::io::{self, IsTerminal, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser};
use mrjoin_engine::counters::Counters;
use mrjoin_formats::text::blocks::Origin;
use mrjoin_formats::text::feed::TextInput;
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::open::TextStream;
use mrjoin_formats::text::options::{InferMode, LayoutOptions};
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_formats::text::scanner::scan_text;
use mrjoin_mapreduce::counters::report_counters;
use mrjoin_mapreduce::mapper::{DEFAULT_BUCKETS, LineFormat, Mapper, Shuffle};
use mrjoin_mapreduce::output::ThroughHadoop;
use mrjoin_mapreduce::wire::{MAX_BUCKETS, failure_line};
use mrjoin_plan::bind::BoundInput;
use mrjoin_plan::job::Job;
use mrjoin_plan::plan::Plan;
use mrjoin_plan::run::{Output, Run};
use mrjoin_plan::source::{Source, are_parts};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::strings::printable;
use mrjoin_rows::units::counted;
use mrjoin_rows::{Context, ErrorKind, Result, ensure, error};
use mrjoin_store::stdio::{Stdin, Stdout, refuse_reading};
use mrjoin_store::{
    InputFile, Location, Snapshot, allow_long_windows, cleanup, expand, memory_beside_windows,
    refuse_shared_stream,
};
use mrjoin_streaming::task::Task;

use super::flags::layout::{self, LayoutFlags};
use super::flags::{KeyFlags, OutputFlags, RejectFlags, ResourceFlags, read_job, shown};
use super::stdio::{heartbeat, note};
use super::{exit, machine, reducer};

/// Tags stations for a join: rows on stdin become `key TAB 0 TAB value` on stdout.
#[derive(Parser)]
#[command(name = "station-mapper", version, after_help = exit::CODES)]
#[command(before_help = "\
Examples:
  { station-mapper < stations.csv; record-mapper < records.csv; } | sort | join-reducer
  station-mapper --pack --delimiter ';' --key id < stations.csv")]
pub struct StationMapper {
    #[command(flatten)]
    flags: MapperFlags<false>,
}

/// Tags records for a join: rows on stdin become `key TAB 1 TAB row` on stdout.
/// With --stations it writes the joined rows at once.
#[derive(Parser)]
#[command(name = "record-mapper", version, after_help = exit::CODES)]
#[command(before_help = "\
Examples:
  { station-mapper < stations.csv; record-mapper < records.csv; } | sort | join-reducer
  zcat records.csv.gz | record-mapper --stations stations.csv --format csv")]
#[command(mut_group("shaping", |group| group.requires("stations").conflicts_with("job")))]
#[command(mut_group(layout::STATION_GROUP, |group| group.requires("stations")))]
pub struct RecordMapper {
    /// Join with these stations, with no shuffle: a file, a compressed file, a pipe or a directory
    #[arg(long, value_name = "PATH", conflicts_with = "pack")]
    stations: Option<PathBuf>,
    #[command(flatten)]
    flags: MapperFlags<true>,
    #[command(flatten)]
    output_options: OutputFlags,
}

#[derive(Args)]
struct MapperFlags<const SIDED: bool> {
    /// Send many rows in each line, hashed into N buckets; both mappers need the same N
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = DEFAULT_BUCKETS.to_string())]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_BUCKETS as i64))]
    pack: Option<u32>,
    /// Take the layout and join flags from a file that `mrjoin job` wrote
    #[arg(long, value_name = "FILE", conflicts_with_all = [layout::GROUP, "keying"])]
    job: Option<PathBuf>,
    #[command(flatten)]
    layout: LayoutFlags<SIDED>,
    #[command(flatten)]
    key_options: KeyFlags,
    #[command(flatten)]
    rejects: RejectFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

pub fn station_mapper() -> Result<()> {
    let flags = StationMapper::try_parse().unwrap_or_else(|usage| refuse(Side::Left, usage));
    telling_the_reducer(Side::Left, || Mapping::new(&flags.flags)?.map(Side::Left))
}

pub fn record_mapper() -> Result<()> {
    let RecordMapper { stations, flags, output_options } = match RecordMapper::try_parse() {
        Ok(flags) => flags,
        Err(usage)
            if std::env::args_os().any(|arg| arg.as_encoded_bytes().starts_with(b"--stations")) =>
        {
            exit::with_usage(usage)
        }
        Err(usage) => refuse(Side::Right, usage),
    };
    match stations {
        Some(stations) => Mapping::new(&flags)?.broadcast(stations, &output_options),
        None => telling_the_reducer(Side::Right, || Mapping::new(&flags)?.map(Side::Right)),
    }
}

fn refuse(side: Side, usage: clap::Error) -> ! {
    if usage.use_stderr() {
        let _ = telling_the_reducer(side, || Err(error!(Usage: "{usage}")));
    }
    exit::with_usage(usage)
}

pub fn commands() -> [clap::Command; 2] {
    [StationMapper::command(), RecordMapper::command()]
}

/// A shell hides the failure of a command inside a pipe, so the reducer is told of it.
fn telling_the_reducer(side: Side, map: impl FnOnce() -> Result<()>) -> Result<()> {
    // The line must not land in the input either.
    let feeds_itself = refuse_reading(io::stdout(), "stdout", &[InputFile::stdin()]).is_err();
    if Task::from_env().is_some() || io::stdout().is_terminal() || feeds_itself {
        return map();
    }
    let tell = move |lead: &[u8], error: &str| {
        let _ = Stdout::open()
            .map(|mut stdout| stdout.write_all(&[lead, &failure_line(side, error)].concat()));
    };
    // A signal may come in the middle of a line.
    let _guard = cleanup::try_on_signal(move || tell(b"\n", "it was stopped by a signal"));
    let run = || cleanup::install().map_err(Into::into).and_then(|()| map());
    let outcome = panic::catch_unwind(AssertUnwindSafe(run))
        .unwrap_or_else(|_| Err(error!("internal error")));
    if let Some(error) =
        outcome.as_ref().err().filter(|error| error.kind() != ErrorKind::ClosedPipe)
    {
        tell(b"", format!("{error}").lines().next().unwrap_or_default());
    }
    outcome
}

struct Mapping<'a, const SIDED: bool> {
    flags: &'a MapperFlags<SIDED>,
    job: Option<Job>,
    task: Option<Task>,
    resources: Resources,
}

impl<'a, const SIDED: bool> Mapping<'a, SIDED> {
    fn new(flags: &'a MapperFlags<SIDED>) -> Result<Self> {
        let (job, task) = (flags.job.as_deref().map(read_job).transpose()?, Task::checked()?);
        Ok(Self {
            resources: flags.resources.or(machine::filter_resources(task.is_some())),
            flags,
            job,
            task,
        })
    }

    fn options(&self, side: Side) -> LayoutOptions {
        let options = self.flags.layout.options(side, &self.flags.key_options.key_options());
        LayoutOptions { may_be_empty: self.task.is_some(), ..options }
    }

    fn open(&self, stdin: Stdin, side: Side) -> Result<(TextStream<'static>, Layout)> {
        let origin = self.task.as_ref().map_or(Origin::file("stdin"), |task| {
            let name = printable(task.input_file().unwrap_or("stdin"));
            match task.setting("textinputformat.record.delimiter") {
                Some(_) => Origin::split(name, task.split_start()),
                None => Origin::split_without_returns(name, task.split_start()),
            }
        });
        if let Some(job) = &self.job {
            let layout = job.layouts[side].clone();
            return Ok((TextStream::new(stdin, origin, layout.encoding.as_deref())?, layout));
        }
        let options = self.options(side);
        let mut input = TextStream::new(stdin, origin, options.encoding.as_deref())?;
        let layout = options.infer_layout(&mut input, InferMode::Default)?;
        Ok((input, layout))
    }

    fn rejects(&self, stations: &[InputFile]) -> Result<Rejects<'static>> {
        let limit = self
            .flags
            .rejects
            .max_bad_rows
            .or(self.job.as_ref().map(|job| job.max_bad_rows))
            .unwrap_or(0);
        let Some(path) = &self.flags.rejects.rejects else {
            return Ok(Rejects::uncollected(limit));
        };
        ensure!(
            self.task.is_none(),
            "--rejects would be lost with the task's directory; `mrjoin join --runner hadoop` keeps rejected rows"
        );
        // Both mappers of a pipe may name one file, so neither may empty it.
        let file = OpenOptions::new().append(true).create(true).open(path);
        let file = file.with_context(|| format!("cannot write --rejects {}", shown(path)))?;
        refuse_reading(&file, "--rejects", &[stations, &[InputFile::stdin()]].concat())?;
        Ok(Rejects::new(limit, file))
    }

    fn map(&self, side: Side) -> Result<()> {
        let key_options = self
            .job
            .as_ref()
            .map_or(self.flags.key_options.key_options(), |job| job.key_options.clone());
        let key_fields = key_options.key_fields(self.flags.pack.is_some());
        self.task.iter().try_for_each(|task| task.check_grouping(key_fields))?;
        let (stdin, rejects) = (Stdin::open()?, self.rejects(&[])?);
        let _heartbeat = self.task.as_ref().map(|_| heartbeat(&stdin));
        let (input, layout) = self.open(stdin, side)?;
        let mapper = Mapper {
            input: match &self.job {
                Some(job) => BoundInput::of_job(job, side)?,
                None => BoundInput::new(side, &layout, &key_options)?,
            },
            lines: match self.flags.pack {
                Some(count) => LineFormat::Packed { buckets: count as usize },
                None => LineFormat::Plain,
            },
            shuffle: match &self.task {
                Some(task) => Shuffle::Framework { reducers: task.reducers() },
                None => Shuffle::Pipe,
            },
        };
        let scan =
            |spec| scan_text(TextInput::of_one(&layout, input), spec, &rejects, &self.resources);
        let mut counters = Counters::default();
        counters.sides[side] =
            mapper.run(scan, Stdout::open()?, rejects.limit(), &self.resources)?;
        self.report(side, counters, &rejects);
        Ok(())
    }

    fn report(&self, side: Side, counters: Counters, rejects: &Rejects) {
        if self.task.is_some() {
            report_counters(counters);
        }
        if let Some(first) = rejects.first() {
            let rows = counters.sides.left.rejected + counters.sides.right.rejected;
            note(format!(
                "{}-mapper: {} rejected; the first: {first}",
                side.singular(),
                counted(rows, "row")
            ));
        }
    }

    fn broadcast(&self, stations: PathBuf, output_options: &OutputFlags) -> Result<()> {
        let (stdin, location) = (Stdin::open()?, Location::local(stations));
        ensure!(
            !location.is_standard_stream(),
            "stdin holds the records; give --stations a file or a named pipe"
        );
        let _heartbeat = self.task.as_ref().map(|_| heartbeat(&stdin));
        let (inputs, progress) = (expand(&location)?, stdin.progress.clone());
        refuse_shared_stream(inputs.iter().chain([&InputFile::stdin()]))?;
        let (snapshot, rejects) = (Snapshot::take(&inputs)?, self.rejects(&inputs)?);
        let memory = self.flags.resources.memory.unwrap_or_else(|| {
            if self.task.is_some() { self.resources.memory } else { machine::memory() }
        });
        allow_long_windows(memory);
        let stations = match &self.job {
            Some(job) => Source::with_layout(inputs, &job.layouts.left, progress)?,
            None => {
                let options = self.options(Side::Left);
                let may_be_empty = are_parts(&location, &inputs);
                Source::open(
                    inputs,
                    &LayoutOptions { may_be_empty, ..options },
                    InferMode::Default,
                    progress,
                )?
            }
        };
        let (records, layout) = self.open(stdin, Side::Right)?;
        let layouts = Sides { left: stations.layout.clone(), right: layout.clone() };
        let job = self.job.clone().map_or_else(
            || {
                Job::new(
                    layouts,
                    self.flags.key_options.key_options(),
                    output_options.output_options(),
                )
            },
            Ok,
        )?;
        job.check_key_types()?;
        let estimates = Sides { left: stations.estimate(), right: None };
        let plan =
            Plan::new(&job, estimates, None, job.is_ordered(), memory_beside_windows(memory));
        let run = Run {
            job: &job,
            plan: &plan,
            heads: Sides::default(),
            rejects: &rejects,
            resources: &self.resources,
        };
        let feeds = Sides {
            left: stations.into_feed(&self.resources),
            right: TextInput::of_one(&layout, records),
        };
        let Some(task) = &self.task else {
            let counters =
                snapshot.vouch_for(run.join(feeds, Output::Whole(&mut Stdout::open()?)))?.counters;
            self.report(Side::Right, counters, &rejects);
            reducer::note_unmatched("record-mapper", counters);
            return Ok(());
        };
        self.check_fits_a_task(&job, task)?;
        let mut output = ThroughHadoop::new(Stdout::open()?, task, &job.output_options)?;
        let mut counters = snapshot.vouch_for(run.join(feeds, Output::Part(&mut output)))?.counters;
        // Every task reads all stations, and none can know whether one matched elsewhere.
        (counters.sides.left.matched, counters.sides.left.unmatched) = (0, 0);
        if task.setting("mapreduce.task.partition").is_some_and(|partition| partition != "0") {
            (counters.sides.left, counters.duplicate_keys) = Default::default();
        }
        self.report(Side::Right, counters, &rejects);
        Ok(())
    }

    fn check_fits_a_task(&self, job: &Job, task: &Task) -> Result<()> {
        let how = job.output_options.how;
        ensure!(
            !how.ever_keeps_alone(Side::Left),
            "--how {how} cannot be a broadcast join: a task cannot know whether a station matches in \
             another task. Use station-mapper, record-mapper and join-reducer"
        );
        ensure!(
            job.key_options.order_by.is_none(),
            "--order-by needs a shuffle; use station-mapper, record-mapper and join-reducer"
        );
        let lacks_names = self.job.is_none()
            && task.split_start() > 0
            && self.options(Side::Right).header == Some(true);
        ensure!(
            !(lacks_names && job.output_options.format.is_table()),
            "this split has no header to name its columns; write the job file with `mrjoin job` and pass --job"
        );
        Ok(())
    }
}
