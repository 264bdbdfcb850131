//! Sets up one attempt at a task: its directories, its environment and its log.

use std::ffi::OsString;
use std::fs;
use std::path::{self, Path};

use mrjoin_rows::{Context, Result, error, ok};
use mrjoin_store::{Location, OutputDir, ScratchDir};

use super::job::JobConfig;
use super::options::Options;
use super::order::Order;
use super::output::commit_side_files;
use super::paths;
use super::process::Processes;
use super::program::{Program, TaskContext};
use super::shipping::ShippedFiles;
use super::spills::Spills;
use super::splits::InputSplit;
use super::task_log::TaskLog;
use crate::counters::HadoopCounters;
use crate::report::write_to_stderr;
use crate::settings::{INPUT_FORMAT, REDUCERS, Settings, names, variable_name};

/// Linux refuses to start a program with a variable of 128 KiB, as a long list of inputs can be.
const LONGEST_VALUE: usize = 100_000;

/// What all the tasks of a job share. Dropping it removes the job's files.
pub struct JobContext<'a> {
    pub job: &'a JobConfig,
    pub options: &'a Options,
    pub processes: &'a Processes,
    pub mapper: Program,
    pub combiner: Option<Program>,
    pub reducer: Option<Program>,
    pub spills: Spills,
    pub output: OutputDir,
    scratch: ScratchDir,
    shipped: ShippedFiles,
    /// The middle of the job's id and of its tasks' ids.
    id: String,
    settings: Settings,
    /// How many characters of a setting tasks see. A negative number means all.
    truncate_at: i64,
}

impl<'a> JobContext<'a> {
    /// Ships the job's files, finds its programs and begins its output.
    pub fn new(
        job: &'a JobConfig,
        options: &'a Options,
        processes: &'a Processes,
        maps: usize,
    ) -> Result<Self> {
        let temp_dir = path::absolute(&options.temp_dir).context("bad temporary directory")?;
        let scratch = ScratchDir::create(&Location::local(temp_dir))?;
        let folder = &scratch.location().path;
        let shipped = ShippedFiles::gather(&job.args, folder, options.links_programs, processes)?;
        let program = |option, command: &Option<String>| {
            command.as_ref().map(|command| shipped.program(option, command)).transpose()
        };
        Ok(Self {
            job,
            options,
            processes,
            mapper: program("-mapper", &job.args.mapper)?.context("-mapper is required")?,
            combiner: program("-combiner", &job.args.combiner)?,
            reducer: program("-reducer", &job.args.reducer)?,
            output: OutputDir::create(&Location::local(&job.output), false)?,
            spills: Spills::create(folder)?,
            scratch,
            shipped,
            id: format!("local{}_0001", std::process::id()),
            settings: job_settings(job, maps)?,
            truncate_at: job.args.settings.number("stream.jobconf.truncate.limit")?.unwrap_or(-1),
        })
    }

    pub fn scratch(&self) -> &Path {
        &self.scratch.location().path
    }

    /// Whether spills hold each record's key, as they must if the sort key does not give it back.
    pub fn carries_keys(&self) -> bool {
        self.job.order != Order::Bytes || self.combiner.is_some()
    }

    /// Runs `work` as map task `number` if there is a split, and as reduce task `number` if not.
    pub fn attempt(
        &self,
        number: usize,
        split: Option<&InputSplit>,
        work: impl FnOnce(&mut TaskContext) -> Result<()>,
    ) -> Result<HadoopCounters> {
        let (letter, title) = match split {
            Some(split) => ('m', format!("map task {number} ({split})")),
            None => ('r', format!("reduce task {number}")),
        };
        let id = format!("{}_{letter}_{number:06}", self.id);
        let root = self.scratch().join(&id);
        let (directory, temp_dir) = (root.join("work"), root.join("tmp"));
        let side_files = self.output.scratch().path.join(format!("attempt_{id}_0"));
        let mut environment = self.environment(&id, number, split, &side_files);
        environment.push(("PWD".into(), directory.clone().into()));
        environment.push(("TMPDIR".into(), temp_dir.clone().into()));

        let (processes, rules, log) = (self.processes, &self.job.program_rules, TaskLog::default());
        let mut task = TaskContext { processes, rules, directory: &directory, environment, log };
        let run = || {
            // Not `create_dir_all`, which would bring back a directory that a signal has removed.
            for path in [&root, &directory, &temp_dir, &side_files] {
                fs::create_dir(path).with_context(|| format!("cannot create {path:?}"))?;
            }
            self.shipped.link_into(&directory).context("cannot link the shipped files")?;
            work(&mut task)?;
            commit_side_files(&side_files, &self.output.draft().path)
                .context("cannot commit the files in mapreduce.task.output.dir")?;
            // This only frees space early. Whatever stays is removed, or reported, at the job's end.
            let _ = fs::remove_dir_all(&root);
            ok(())
        };
        let result = run();
        let tail = task.log.tail();
        match result {
            Err(error) if tail.is_empty() => return Err(error!("{title} failed: {error}")),
            Err(error) => return Err(error!("{title} failed: {error}; its stderr ends:{tail}")),
            Ok(()) if !self.options.quiet && !tail.is_empty() => {
                write_to_stderr(&format!("{title}:{tail}\n"))
            }
            Ok(()) => {}
        }
        Ok(task.log.counters)
    }

    /// A task's variables. Of two with the same name, the later one wins.
    fn environment(
        &self,
        id: &str,
        number: usize,
        split: Option<&InputSplit>,
        side_files: &Path,
    ) -> Vec<(String, OsString)> {
        let mut own = Settings::default();
        own.set("mapreduce.job.id", format!("job_{}", self.id));
        own.set("mapreduce.task.id", format!("task_{id}"));
        own.set("mapreduce.task.attempt.id", format!("attempt_{id}_0"));
        own.set("mapreduce.task.partition", number);
        own.set("mapreduce.task.ismap", split.is_some());
        own.set("mapreduce.task.output.dir", paths::qualified(side_files));
        if let Some(split) = split {
            own.set("mapreduce.map.input.file", paths::qualified(&split.input.location.path));
            own.set("mapreduce.map.input.start", split.start);
            own.set("mapreduce.map.input.length", split.length);
        }
        // Hadoop repeats only the task's own settings under their deprecated names.
        let own = own.iter().flat_map(|(name, value)| names(name).map(move |name| (name, value)));
        let limit = self.truncate_at.try_into().unwrap_or(usize::MAX);
        let settings = self
            .settings
            .iter()
            .chain(own)
            .map(|(name, value)| (variable_name(name), value.chars().take(limit).collect()));
        let variables = settings.chain(self.job.args.environment.iter().cloned());
        variables.map(|(name, value)| (name, value.into())).collect()
    }
}

/// The given settings, with those that Hadoop's client adds when it submits a job.
fn job_settings(job: &JobConfig, maps: usize) -> Result<Settings> {
    let mut settings = job.args.settings.clone();
    settings.set("mapreduce.job.maps", maps);
    settings.set(REDUCERS, job.reducers);
    settings.set(INPUT_FORMAT, job.input_format.class());
    settings.set("mapreduce.output.fileoutputformat.outputdir", paths::qualified(&job.output));
    let escaped = |input: &String| {
        Ok(paths::qualified(&paths::local(input)?).replace('\\', r"\\").replace(',', r"\,"))
    };
    let inputs = job.args.inputs.iter().map(escaped).collect::<Result<Vec<_>>>()?.join(",");
    if inputs.len() <= LONGEST_VALUE {
        settings.set("mapreduce.input.fileinputformat.inputdir", inputs);
    }
    Ok(settings)
}
