//! `mrjoin task`: the mapper and reducer commands of the jobs that the driver submits.

mod files;
mod joins;
pub(crate) mod spec;

use std::fs;
use std::io::{self, BufRead, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use mrjoin_engine::counters::Counters;
use mrjoin_formats::text::feed::TextInput;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_plan::job::Job;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::Side;
use mrjoin_rows::{Context, Error, Result, bail, ensure, ok};
use mrjoin_store::stdio::widen;
use mrjoin_store::{InputFile, Reader, allow_long_windows};
use mrjoin_streaming::report::Heartbeat;
use mrjoin_streaming::task::Task;

use self::files::{RejectedRows, Setting, stdout};
use self::spec::{Assignment, JOB_FILE, SPEC_FILE, Work};
use crate::counters::report_counters;
use crate::mapper::{LineFormat, Mapper, Shuffle};
use crate::prepared::write_lines;
use crate::reducer::Reducer;

/// Half of it is the window of a plain `zstd --long`, for which a task's container has room.
const LEAST_MEMORY_FOR_WINDOWS: usize = 256 << 20;

/// Runs as the mapper or the reducer that the environment and the shipped files describe.
pub fn run() -> Result<()> {
    let task =
        Task::from_env().context("this command runs only inside the jobs of `mrjoin join`")?;
    let read = |name| fs::read(name).with_context(|| format!("cannot read {name}"));
    let spec = serde_json::from_slice(&read(SPEC_FILE)?).context(SPEC_FILE)?;
    let setting = Setting { spec, job: Job::from_json(&read(JOB_FILE)?)?, task };
    if Path::new("job.xml").exists() {
        mrjoin_store::hdfs::use_job_configuration("job.xml".as_ref())?;
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let resources = Resources::new(setting.spec.memory, setting.spec.threads.min(cores));
    allow_long_windows(resources.memory.max(LEAST_MEMORY_FOR_WINDOWS));
    let started = std::time::Instant::now();
    let _heartbeat =
        Heartbeat::start(move || format!("working for {} s", started.elapsed().as_secs()));

    let rejected = RejectedRows::default();
    let rejects = Rejects::new(setting.job.max_bad_rows, &rejected);
    let worker =
        Worker { setting: &setting, rejected: &rejected, rejects: &rejects, resources: &resources };
    let counters = match (setting.task.is_map(), setting.spec.is_direct) {
        (true, true) => worker.map_ranges(),
        (true, false) => worker.map_split(),
        (false, _) => worker.reduce(),
    };
    let published = counters.and_then(|counters| rejected.publish(&setting).map(|()| counters));
    published.map(report_counters).inspect_err(|error| setting.leave_last_words(error))
}

struct Worker<'a> {
    setting: &'a Setting,
    rejected: &'a RejectedRows,
    rejects: &'a Rejects<'a>,
    resources: &'a Resources,
}

fn stdin() -> Result<Reader> {
    widen(io::stdin());
    let stream = InputFile::stdin().location;
    Ok(stream.file_system.open(&stream.path, 0)?)
}

/// Returns the number of lines.
fn copy_lines(from: Reader, to: &mut dyn Write, block_size: usize) -> io::Result<u64> {
    let (mut from, mut lines) = (io::BufReader::with_capacity(block_size, from), 0);
    while let block @ [_, ..] = from.fill_buf()? {
        to.write_all(block)?;
        lines += memchr::memchr_iter(b'\n', block).count() as u64;
        let length = block.len();
        from.consume(length);
    }
    Ok(lines)
}

impl Worker<'_> {
    /// Stdin holds assignments, and the task reads the files.
    fn map_ranges(&self) -> Result<Counters> {
        let mut counters = Counters::default();
        for line in io::stdin().lock().lines() {
            let Assignment { task, ranges } =
                serde_json::from_str(&line?).context("the task's list")?;
            let feed = |side: Side| self.setting.feed(side, ranges[side].clone());
            match self.setting.spec.work {
                Work::Broadcast { held } => {
                    counters += self.broadcast(held, feed(held.other()), task, task == 0)?
                }
                Work::Alone { sizes } => counters += self.join_alone(sizes)?,
                Work::Merge { hash } => {
                    counters +=
                        self.merge_files(hash, ranges.right.iter().map(|(index, _)| *index))?;
                }
                Work::Shuffle { .. } | Work::Prepare => {
                    for side in Side::BOTH.into_iter().filter(|&side| !ranges[side].is_empty()) {
                        counters += self.map(side, feed(side))?;
                    }
                }
            }
        }
        Ok(counters)
    }

    /// Stdin holds the lines of one split.
    fn map_split(&self) -> Result<Counters> {
        let setting = self.setting;
        let feed = |side: Side, index: usize, bytes: Reader| {
            let rows = setting.rows(side, bytes, setting.origin_of_split(side, index))?;
            ok(TextInput::of_one(&setting.job.layouts[side], rows))
        };
        let index_in = |side: Side| {
            setting
                .index_of_split(side)?
                .with_context(|| format!("this split is not of the {side}"))
        };
        match setting.spec.work {
            Work::Broadcast { held } => {
                let index = index_in(held.other())?;
                if let (Side::Left, [only]) = (held, &setting.spec.files.left[..])
                    && self.suits_the_mappers()
                    && Path::new(&only.url).is_file()
                {
                    return Err(
                        self.become_mapper(Side::Right, &format!("--stations={}", only.url))
                    );
                }
                let is_first = index == 0 && setting.task.split_start() == 0;
                self.broadcast(held, feed(held.other(), index, stdin()?)?, 0, is_first)
            }
            Work::Merge { hash } => {
                self.merge_part(hash, index_in(Side::Right)?, stdin()?, self.resources)
            }
            Work::Alone { .. } => bail!("a task that joins alone reads the files itself"),
            Work::Prepare => {
                self.map(Side::Right, feed(Side::Right, index_in(Side::Right)?, stdin()?)?)
            }
            Work::Shuffle { buckets } => {
                let indexes = Side::BOTH.map(|side| setting.index_of_split(side));
                let (side, index) = match indexes {
                    [Ok(Some(station)), Ok(Some(record))] => {
                        // The same file is on both sides, and stdin can be read only once.
                        let mut copy = tempfile::tempfile()?;
                        io::copy(&mut stdin()?, &mut copy)
                            .context("cannot keep a copy of the split")?;
                        let mut counters = Counters::default();
                        for (side, index) in [(Side::Left, station), (Side::Right, record)] {
                            copy.rewind()?;
                            counters +=
                                self.map(side, feed(side, index, Box::new(copy.try_clone()?))?)?;
                        }
                        return Ok(counters);
                    }
                    [Ok(Some(index)), _] => (Side::Left, index),
                    _ => (Side::Right, index_in(Side::Right)?),
                };
                if self.suits_the_mappers() {
                    return Err(self.become_mapper(side, &format!("--pack={buckets}")));
                }
                self.map(side, feed(side, index, stdin()?)?)
            }
        }
    }

    /// The mappers know nothing of prepared parts, or of an attempt's directory for rejected rows.
    fn suits_the_mappers(&self) -> bool {
        self.setting.job.max_bad_rows == 0 && self.setting.spec.is_prepared == Default::default()
    }

    /// Returns only if this process cannot be replaced.
    fn become_mapper(&self, side: Side, flag: &str) -> Error {
        let mapper = format!("./{}-mapper", side.singular());
        let memory = self.resources.memory.to_string();
        let error =
            Command::new(&mapper).args(["--job", JOB_FILE, "--memory", &memory, flag]).exec();
        Error::from(error).context(format!("cannot run {mapper}"))
    }

    fn map(&self, side: Side, feed: TextInput) -> Result<Counters> {
        let Setting { spec, job, task } = self.setting;
        let Work::Shuffle { buckets } = spec.work else {
            return write_lines(job, feed, stdout()?, self.rejects, self.resources);
        };
        task.check_grouping(job.key_options.key_fields(true))?;
        let mapper = Mapper {
            input: mrjoin_plan::bind::BoundInput::of_job(job, side)?,
            lines: LineFormat::Packed { buckets },
            shuffle: Shuffle::Framework { reducers: task.reducers() },
        };
        let scan = |spec| {
            mrjoin_formats::text::scanner::scan_text(feed, spec, self.rejects, self.resources)
        };
        let mut counters = Counters::default();
        counters.sides[side] = mapper.run(scan, stdout()?, self.rejects.limit(), self.resources)?;
        Ok(counters)
    }

    fn reduce(&self) -> Result<Counters> {
        let Setting { spec, job, .. } = self.setting;
        ensure!(spec.is_direct, "only a direct job has this reducer");
        let mut part = self.setting.part(self.setting.partition()?)?;
        let counters = if spec.work == Work::Prepare {
            let rows_written = copy_lines(stdin()?, part.writer(), self.resources.block_size)?;
            Counters { rows_written, ..Counters::default() }
        } else {
            let reducer = Reducer {
                job: Some(job),
                output_options: job.output_options.clone(),
                is_task: true,
            };
            reducer.run(stdin()?, part.writer(), self.resources)?
        };
        part.finish()?;
        Ok(counters)
    }
}
