//! How many tasks to run, and the settings that make them quick.
//!
//! Each task's JVM costs seconds, in which our programs handle a gigabyte. So tasks are few and
//! long, and a job of modest size runs inside its master's JVM ("uber mode").

use mrjoin_plan::planner::Cluster;
use mrjoin_plan::query::Runner;
use mrjoin_rows::{Result, ensure, ok};
use mrjoin_streaming::settings::Settings;

use super::options::{JobOptions, TASK_MEMORY};
use super::step::Step;

const MB: u64 = 1 << 20;
pub(crate) const UBER: &str = "mapreduce.job.ubertask.enable";
const MAPS: &str = "mapreduce.job.maps";
pub(crate) const MIN_SPLIT: &str = "mapreduce.input.fileinputformat.split.minsize";
const MAX_SPLIT: &str = "mapreduce.input.fileinputformat.split.maxsize";

/// How many tasks a cluster of unknown size is asked to run at once.
const CLUSTER_SLOTS: u64 = 64;
/// Less than this is not worth another task.
const LEAST_SHARE: u64 = 32 * MB;
/// The same in the harness, where a task starts in milliseconds.
const LEAST_HARNESS_SHARE: u64 = 4 * MB;
/// Java handles this much, task after task, in the time that containers would take to start.
const ONE_JVM_BYTES: u64 = 512 * MB;
/// One task with a few threads joins this much sooner than containers could start and share it.
const LONE_TASK_BYTES: u64 = 4096 * MB;
const LONE_TASK_THREADS: usize = 4;
/// What a mapper holds for each reducer: its buckets, and a notice of the layout.
const BYTES_PER_REDUCER: usize = 1 << 10;
/// These take less than the blocks that a task holds anyway.
const FREE_REDUCERS: usize = 1024;

pub(crate) struct Tuning<'a> {
    options: &'a JobOptions,
    pub cluster: Cluster,
    is_one_machine: bool,
    may_use_uber: bool,
}

impl<'a> Tuning<'a> {
    pub(crate) fn new(options: &'a JobOptions, may_use_uber: bool) -> Self {
        let manager = ["yarn.resourcemanager.address", "yarn.resourcemanager.hostname"]
            .into_iter()
            .find_map(|name| options.setting(name));
        let is_one_machine =
            options.setting("mapreduce.framework.name").is_none_or(|name| name == "local")
                || manager
                    .is_some_and(|host| host.starts_with("localhost") || host.starts_with("127."));
        let slots = if is_one_machine { options.resources.threads as u64 } else { CLUSTER_SLOTS };
        let is_forbidden = options.settings.iter().any(|(name, value)| {
            let wants_attempts = name.ends_with(".maxattempts") || name.ends_with(".speculative");
            wants_attempts || (name == UBER && !value.trim().eq_ignore_ascii_case("true"))
        });
        let may_use_uber = may_use_uber && !is_forbidden;
        let is_hadoop = options.runner == Runner::Hadoop;
        let cluster = Cluster {
            slots,
            least_share: if is_hadoop { LEAST_SHARE } else { LEAST_HARNESS_SHARE },
            one_task_bytes: may_use_uber.then_some(LONE_TASK_BYTES),
            // The harness has no JVMs to save, and so keeps its tasks side by side.
            one_reducer_bytes: (may_use_uber && is_hadoop).then_some(ONE_JVM_BYTES),
        };
        Self { options, cluster, is_one_machine, may_use_uber }
    }

    fn fits_one_jvm(&self, bytes: u64, reducers: usize) -> bool {
        Some(bytes) <= self.cluster.one_reducer_bytes && reducers <= 1
    }

    /// The number of map tasks that the user's settings ask for.
    fn maps_asked_for(&self, bytes: u64) -> Result<Option<u64>> {
        let settings = &self.options.settings;
        let by_size =
            |name| ok(settings.number::<u64>(name)?.map(|size| bytes.div_ceil(size.max(1))));
        let maps = settings.number::<u64>(MAPS)?.max(by_size(MAX_SPLIT)?);
        Ok(maps
            .or(by_size(MIN_SPLIT)?.filter(|&maps| maps < self.cluster.tasks_for(bytes)))
            .map(|maps| maps.max(1)))
    }

    /// Up to what size one task should do a job, unless the settings ask for more tasks for `bytes`.
    pub(crate) fn one_task_bytes(&self, bytes: u64) -> Result<Option<u64>> {
        Ok(if self.maps_asked_for(bytes)?.is_none() { self.cluster.one_task_bytes } else { None })
    }

    pub(crate) fn lone_threads(&self) -> usize {
        LONE_TASK_THREADS.min(self.cluster.slots as usize)
    }

    /// How many tasks share `bytes` that they read themselves, and each one's threads.
    pub(crate) fn direct_maps(&self, bytes: u64, reducers: usize) -> Result<(u64, usize)> {
        let is_lone = self.fits_one_jvm(bytes, reducers)
            || (reducers == 0 && Some(bytes) <= self.cluster.one_task_bytes);
        Ok(match self.maps_asked_for(bytes)? {
            Some(maps) => (maps, 1),
            None if is_lone => (1, self.lone_threads()),
            None => (self.cluster.tasks_for(bytes), 1),
        })
    }

    /// Sets the size of Java's splits, and returns about how many there will be.
    pub(crate) fn split(&self, bytes: u64, least: u64, step: &mut Step) -> Result<u64> {
        let shares =
            if self.fits_one_jvm(bytes, step.reducers) { 1 } else { self.cluster.tasks_for(bytes) };
        let settings = &mut step.settings;
        let asked_for = self.maps_asked_for(bytes)?;
        let maps = asked_for.unwrap_or(shares);
        settings.set(MAPS, maps);
        // Hadoop would otherwise cut at every block.
        let least = least.max(if asked_for.is_some() {
            1
        } else {
            bytes.div_ceil(maps).max(self.cluster.least_share)
        });
        settings.set(MIN_SPLIT, least.max(self.options.settings.number(MIN_SPLIT)?.unwrap_or(0)));
        Ok(maps)
    }

    pub(crate) fn check_reducers(&self, reducers: usize) -> Result<()> {
        let most = (self.options.task_memory / BYTES_PER_REDUCER).max(FREE_REDUCERS);
        ensure!(
            reducers <= most,
            "a task's memory has room for {most} reducers, not {reducers}; lower --reducers or raise --memory"
        );
        Ok(())
    }

    /// Adds the settings that bear only on speed, and then the user's own.
    pub(crate) fn finish(&self, job: JobSize, settings: &mut Settings) {
        // Hadoop itself checks the number of tasks and their memory.
        let is_lone = job.is_direct && job.maps == 1 && job.reducers == 0 && self.may_use_uber;
        settings.set(UBER, is_lone || self.fits_one_jvm(job.bytes, job.reducers));
        settings.set("mapreduce.job.ubertask.maxbytes", ONE_JVM_BYTES);
        if self.is_one_machine {
            // A second attempt could only compete with the first for the same cores.
            settings.set("mapreduce.map.speculative", false);
            settings.set("mapreduce.reduce.speculative", false);
        }
        let container = |phase| {
            self.options
                .setting(&format!("mapreduce.{phase}.memory.mb"))
                .and_then(|it| it.parse::<u64>().ok())
        };
        if job.reducers > 0 {
            // A map whose output fits the buffer writes it once, and merges nothing.
            let wanted = job.bytes / job.maps / MB * 5 / 4 + 16;
            settings.set(
                "mapreduce.task.io.sort.mb",
                wanted.min(container("map").unwrap_or(1024) * 2 / 5).min(2047),
            );
            settings.set("mapreduce.map.sort.spill.percent", 0.95);
            settings.set("mapreduce.task.io.sort.factor", 100);
            // What a reducer has fetched into memory need not pass through its disk.
            settings.set("mapreduce.reduce.input.buffer.percent", 0.7);
            // A reducer that starts early only keeps a map from its slot.
            settings.set("mapreduce.job.reduce.slowstart.completedmaps", 1);
        }
        let extra_memory = self.options.task_memory.saturating_sub(TASK_MEMORY) as u64 / MB;
        if extra_memory > 0 && self.options.runner == Runner::Hadoop {
            for phase in ["map", "reduce"] {
                settings.set(
                    &format!("mapreduce.{phase}.memory.mb"),
                    container(phase).unwrap_or(1024) + extra_memory,
                );
            }
        }
        settings.set("io.file.buffer.size", 128 << 10);
        // Every setting is put in a task's environment, where a long list of inputs would not fit.
        settings.set("stream.jobconf.truncate.limit", 20_000);
        for (name, value) in
            self.options.settings.iter().filter(|(name, _)| ![MAPS, MIN_SPLIT].contains(name))
        {
            settings.set(name, value);
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct JobSize {
    pub bytes: u64,
    pub maps: u64,
    pub reducers: usize,
    pub is_direct: bool,
}
