//! Where and how a query runs.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use mrjoin_mapreduce::jobs::{Io, JobOptions};
use mrjoin_plan::plan::Strategy;
use mrjoin_plan::progress::Progress;
use mrjoin_plan::query::Runner;
use mrjoin_rows::cancel::Cancel;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::{ErrorKind, Result, ensure};
use mrjoin_store::files_on_path;
use mrjoin_warehouse::parquet::Compression;

use crate::machine;

/// How a query is run. None of this changes which rows it gives.
#[derive(Clone, Default)]
pub struct Options {
    /// What does the work.
    pub runner: Runner,
    /// How the sides of a join are brought together.
    pub strategy: Strategy,
    /// The number of parts. With it, even the local runner writes a directory.
    pub reducers: Option<NonZeroUsize>,
    /// Of a Parquet output. By default, Snappy.
    pub compression: Option<Compression>,
    /// Who reads and writes the files of Streaming jobs.
    pub io: Io,
    /// Hadoop settings for Streaming jobs, each as `NAME=VALUE`.
    pub settings: Vec<String>,
    /// The `mrjoin` program, which Streaming jobs ship as their tasks. By default, the one on `PATH`.
    pub program: Option<PathBuf>,
    /// What it may use of this machine. On Hadoop, the memory is that of each task.
    pub limits: Limits,
    /// Keep a clone of this to stop the run from another thread.
    pub cancel: Cancel,
    /// Is told of each step, possibly on another thread.
    pub on_progress: Option<OnProgress>,
}

/// A function that follows a run.
pub type OnProgress = Arc<dyn Fn(Progress) + Send + Sync>;

/// What a run may use.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// Bytes of memory, beyond which rows spill to disk. By default, half of the machine's.
    pub memory: Option<usize>,
    /// By default, one for each core.
    pub threads: Option<NonZeroUsize>,
    /// Where to spill. By default, `$TMPDIR` or `/tmp`.
    pub temp_dir: Option<PathBuf>,
}

impl Limits {
    pub(crate) fn or(&self, default: Resources) -> Resources {
        Resources {
            memory: self.memory.unwrap_or(default.memory),
            threads: self.threads.map_or(default.threads, usize::from),
            temp_dir: self.temp_dir.clone().unwrap_or(default.temp_dir),
            ..default
        }
    }
}

impl Options {
    pub(crate) fn resources(&self) -> Resources {
        let machine = Resources::new(machine::memory(), machine::threads());
        Resources { cancel: self.cancel.clone(), ..self.limits.or(machine) }
    }

    /// `None` for the local runner.
    pub(crate) fn for_jobs(&self, resources: &Resources) -> Result<Option<JobOptions>> {
        if self.runner == Runner::Local {
            ensure!(
                self.settings.is_empty() && self.io == Io::Auto,
                Usage: "-D and --io need --runner hadoop or --runner sort"
            );
            return Ok(None);
        }
        let options =
            JobOptions::new(self.runner, &self.settings, resources.clone(), self.limits.memory);
        let mut options = options.map_err(|error| error.with_kind(ErrorKind::Usage))?;
        options.reducers = self.reducers.map(usize::from).or(options.reducers);
        options.io = self.io;
        if let Some(program) = self.program.clone().or_else(|| files_on_path("mrjoin").next()) {
            options.program = program;
        }
        Ok(Some(options))
    }
}
