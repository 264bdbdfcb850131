//! What a filter finds around it: a job file, a Hadoop task, and the machine.

use std::fs::{self, OpenOptions};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use mrjoin_engine::counters::Counters;
use mrjoin_formats::options::OutputOptions;
use mrjoin_formats::sinks::StreamSink;
use mrjoin_formats::text::blocks::Origin;
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::open::TextStream;
use mrjoin_formats::text::options::InferMode;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_mapreduce::counters::report_counters;
use mrjoin_mapreduce::output::ThroughHadoop;
use mrjoin_plan::enrich::job::EnrichJob;
use mrjoin_plan::job::Job;
use mrjoin_plan::job_file::JobFile;
use mrjoin_plan::planner::check_broadcast;
use mrjoin_plan::query::with_order;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::sink::Sink;
use mrjoin_rows::strings::printable;
use mrjoin_rows::units::{counted, size};
use mrjoin_rows::{Context, Result, bail, ensure};
use mrjoin_store::InputFile;
use mrjoin_store::stdio::{Stdin, Stdout, refuse_reading};
use mrjoin_streaming::report::Heartbeat;
use mrjoin_streaming::task::Task;

use super::options::MapOptions;
use crate::machine;
use crate::options::Limits;

pub(super) struct Filter {
    /// A job file gives one of these two.
    pub job: Option<Job>,
    pub enrichment: Option<Box<EnrichJob>>,
    pub task: Option<Task>,
    pub resources: Resources,
}

impl Filter {
    pub fn new(job_file: Option<&Path>, limits: &Limits) -> Result<Self> {
        let read = |path: &Path| {
            let job = fs::read(path).map_err(Into::into).and_then(|json| JobFile::from_json(&json));
            job.with_context(|| format!("--job {}", shown(path)))
        };
        let (job, enrichment) = match job_file.map(read).transpose()? {
            Some(JobFile::Join(job)) => (Some(*job), None),
            Some(JobFile::Enrich(job)) => (None, Some(job)),
            None => (None, None),
        };
        let task = Task::checked()?;
        Ok(Self {
            resources: limits.or(machine::filter_resources(task.is_some())),
            job,
            enrichment,
            task,
        })
    }

    /// Tells Hadoop that the task is alive, since it kills one that stays silent.
    pub fn heartbeat(&self, stdin: &Stdin) -> Option<Heartbeat> {
        self.task.as_ref()?;
        let bytes_read = Arc::clone(&stdin.progress);
        Some(Heartbeat::start(move || format!("{} read", size(bytes_read.load(Ordering::Relaxed)))))
    }

    /// The layout that a job file gives `side`.
    pub fn layout(&self, side: Side) -> Option<&Layout> {
        let of_enrichment = self.enrichment.as_ref().map(|job| &job.tables[table_of(side)].layout);
        self.job.as_ref().map(|job| &job.layouts[side]).or(of_enrichment)
    }

    /// The rows on stdin, and their layout.
    pub fn open_rows(
        &self,
        stdin: Stdin,
        side: Side,
        options: &MapOptions,
    ) -> Result<(TextStream<'static>, Layout)> {
        let origin = self.task.as_ref().map_or(Origin::file("stdin"), |task| {
            let name = printable(task.input_file().unwrap_or("stdin"));
            match task.setting("textinputformat.record.delimiter") {
                Some(_) => Origin::split(name, task.split_start()),
                None => Origin::split_without_returns(name, task.split_start()),
            }
        });
        if let Some(layout) = self.layout(side).cloned() {
            return Ok((TextStream::new(stdin, origin, layout.encoding.as_deref())?, layout));
        }
        let mut options = with_order(&options.layouts[side], side, &options.key_options);
        options.may_be_empty = self.task.is_some();
        let mut rows = TextStream::new(stdin, origin, options.encoding.as_deref())?;
        let layout = options.infer_layout(&mut rows, InferMode::Default)?;
        Ok((rows, layout))
    }

    /// `files` are those that the mapper reads beside stdin.
    pub fn rejects(&self, options: &MapOptions, files: &[InputFile]) -> Result<Rejects<'static>> {
        let of_job = self.job.as_ref().map(|job| job.max_bad_rows);
        let of_job = of_job.or(self.enrichment.as_ref().map(|job| job.max_bad_rows));
        let limit = options.max_bad_rows.or(of_job).unwrap_or(0);
        let Some(path) = &options.rejects else { return Ok(Rejects::uncollected(limit)) };
        ensure!(
            self.task.is_none(),
            "--rejects would be lost with the task's directory; `mrjoin join --runner hadoop` keeps rejected rows"
        );
        // Both mappers of a pipe may name one file, so neither may empty it.
        let file = OpenOptions::new().append(true).create(true).open(path);
        let file = file.with_context(|| format!("cannot write --rejects {}", shown(path)))?;
        refuse_reading(&file, "--rejects", &[files, &[InputFile::stdin()]].concat())?;
        Ok(Rejects::new(limit, file))
    }

    /// Where the finished rows go.
    pub fn sink(&self, header: &[u8], options: &OutputOptions) -> Result<Box<dyn Sink>> {
        Ok(match &self.task {
            Some(task) => Box::new(StreamSink::part(
                ThroughHadoop::new(Stdout::open(), task, options)?,
                header,
            )),
            None => Box::new(StreamSink::whole(Stdout::open(), header)),
        })
    }

    /// Whether this process accounts for the rows that every task has a copy of.
    pub fn is_first(&self) -> bool {
        self.task
            .as_ref()
            .and_then(|task| task.setting("mapreduce.task.partition"))
            .is_none_or(|it| it == "0")
    }

    /// Fails if a task that sees one split of the records cannot do its share of `job`.
    pub fn check_broadcast_task(&self, job: &Job, task: &Task, options: &MapOptions) -> Result<()> {
        if let Err(obstacle) = check_broadcast(job, Side::Left) {
            bail!(
                "cannot broadcast: {obstacle}; use station-mapper, record-mapper and join-reducer"
            );
        }
        let lacks_names = self.job.is_none()
            && task.split_start() > 0
            && options.layouts.right.header == Some(true);
        ensure!(
            !(lacks_names && job.output_options.format.is_table()),
            "this split has no header to name its columns; write the job file with `mrjoin job` and pass --job"
        );
        Ok(())
    }

    /// Reports a mapper's counts to Hadoop, and returns a note on its rejected rows.
    pub fn conclude(&self, counters: Counters, rejects: &Rejects) -> Vec<String> {
        if self.task.is_some() {
            report_counters(counters);
        }
        let Some(first) = rejects.first() else { return Vec::new() };
        let rows = counters.sides.left.rejected + counters.sides.right.rejected;
        vec![format!("{} rejected; the first: {first}", counted(rows, "row"))]
    }

    /// In a task, Hadoop's counters say the same for the whole job.
    pub fn note_unmatched(&self, counters: Counters) -> Vec<String> {
        let Sides { left, right } = counters.sides;
        if self.task.is_some() || left.unmatched + right.unmatched == 0 {
            return Vec::new();
        }
        vec![format!(
            "unmatched: {} without a station, {} without a record; {} written",
            counted(right.unmatched, "record"),
            counted(left.unmatched, "station"),
            counted(counters.rows_written, "row")
        )]
    }
}

/// The table of an enrichment that the mapper of `side` reads.
pub(super) fn table_of(side: Side) -> usize {
    usize::from(side == Side::Left)
}

fn shown(path: &Path) -> String {
    printable(path.as_os_str().as_encoded_bytes())
}
