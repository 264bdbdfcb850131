//! Sets up one attempt at a task: its directories, its environment and its log.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use mrjoin_rows::{Context, Result, error, ok};
use mrjoin_store::OutputDir;

use super::job::JobConfig;
use super::output::commit_side_files;
use super::paths;
use super::process::Processes;
use super::program::TaskContext;
use super::shipping::ShippedFiles;
use super::splits::Split;
use super::task_log::TaskLog;
use crate::counters::Counters;
use crate::report::write_to_stderr;
use crate::settings::{INPUT_FORMAT, REDUCERS, Settings, names, variable_name};

/// Linux refuses to start a program with a variable of 128 KiB, as a long list of inputs can be.
const LONGEST_VALUE: usize = 100_000;

/// What all the tasks of a job share.
pub struct JobContext<'a> {
    job: &'a JobConfig,
    pub scratch: &'a Path,
    pub output: &'a OutputDir,
    pub processes: &'a Processes,
    shipped: &'a ShippedFiles,
    /// The middle of the job's id and of its tasks' ids.
    id: String,
    settings: Settings,
    truncate_at: usize,
    quiet: bool,
}

impl<'a> JobContext<'a> {
    pub fn new(
        job: &'a JobConfig,
        maps: usize,
        scratch: &'a Path,
        shipped: &'a ShippedFiles,
        output: &'a OutputDir,
        processes: &'a Processes,
        quiet: bool,
    ) -> Result<Self> {
        let id = format!("local{}_0001", std::process::id());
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
        let limit = settings.number::<i64>("stream.jobconf.truncate.limit")?;
        let truncate_at = limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX);
        Ok(Self { job, scratch, output, processes, shipped, id, settings, truncate_at, quiet })
    }

    /// Runs `work` as map task `number` if there is a split, and as reduce task `number` if not.
    pub fn attempt(
        &self,
        number: usize,
        split: Option<&Split>,
        work: impl FnOnce(&TaskContext, &mut TaskLog) -> Result<()>,
    ) -> Result<Counters> {
        let (letter, title) = match split {
            Some(split) => ('m', format!("map task {number} ({split})")),
            None => ('r', format!("reduce task {number}")),
        };
        let id = format!("{}_{letter}_{number:06}", self.id);
        let root = self.scratch.join(&id);
        let (directory, temp_dir) = (root.join("work"), root.join("tmp"));
        let side_files = self.output.scratch().path.join(format!("attempt_{id}_0"));
        let mut environment = self.environment(&id, number, split, &side_files);
        environment.push(("PWD".into(), directory.clone().into()));
        environment.push(("TMPDIR".into(), temp_dir.clone().into()));

        let mut log = TaskLog::default();
        let run = || {
            // Not `create_dir_all`, which would bring back a directory that a signal has removed.
            for path in [&root, &directory, &temp_dir, &side_files] {
                fs::create_dir(path).with_context(|| format!("cannot create {path:?}"))?;
            }
            self.shipped.link_into(&directory).context("cannot link the shipped files")?;
            let (processes, rules) = (self.processes, &self.job.program_rules);
            let (directory, environment) = (&directory, &environment);
            work(&TaskContext { processes, rules, directory, environment }, &mut log)?;
            commit_side_files(&side_files, &self.output.draft().path)
                .context("cannot commit the files in mapreduce.task.output.dir")?;
            // This only frees space early. Whatever stays is removed, or reported, at the job's end.
            let _ = fs::remove_dir_all(&root);
            ok(())
        };
        let result = run();
        let tail = log.tail();
        match result {
            Err(error) if tail.is_empty() => return Err(error!("{title} failed: {error}")),
            Err(error) => return Err(error!("{title} failed: {error}; its stderr ends:{tail}")),
            Ok(()) if !self.quiet && !tail.is_empty() => {
                write_to_stderr(&format!("{title}:{tail}\n"))
            }
            Ok(()) => {}
        }
        Ok(log.counters)
    }

    /// A task's variables. Of two with the same name, the later one wins.
    fn environment(
        &self,
        id: &str,
        number: usize,
        split: Option<&Split>,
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
        let settings = self.settings.iter().chain(own).map(|(name, value)| {
            (variable_name(name), value.chars().take(self.truncate_at).collect())
        });
        let variables = settings.chain(self.job.args.environment.iter().cloned());
        variables.map(|(name, value)| (name, value.into())).collect()
    }
}
