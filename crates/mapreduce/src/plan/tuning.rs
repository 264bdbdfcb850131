//! How many tasks to run, and the settings that make them quick.
//!
//! Each task's JVM costs seconds, in which our programs handle a gigabyte. So tasks are few and
//! long, and a job of modest size runs inside its master's JVM ("uber mode").

use mrjoin_rows::{Result, ensure, ok};
use mrjoin_streaming::settings::Settings;

use super::step::Step;
use crate::options::{Options, Runner};
use crate::wire::MAX_BUCKETS;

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
/// More than this makes a retry too dear.
const GREATEST_SHARE: u64 = 2048 * MB;
/// Java handles this much, task after task, in the time that containers would take to start.
const ONE_JVM_BYTES: u64 = 512 * MB;
/// One task with a few threads joins this much sooner than containers could start and share it.
const LONE_TASK_BYTES: u64 = 4096 * MB;
const LONE_TASK_THREADS: usize = 4;
/// A bucket's look-up table stays in cache.
const BUCKET_BYTES: u64 = MB;
/// What a mapper holds for each reducer: its buckets, and a notice of the layout.
const BYTES_PER_REDUCER: usize = 1 << 10;
/// These take less than the blocks that a task holds anyway.
const FREE_REDUCERS: usize = 1024;

pub(crate) struct Tuning<'a> {
    options: &'a Options,
    slots: u64,
    is_one_machine: bool,
    may_use_uber: bool,
}

impl<'a> Tuning<'a> {
    pub(crate) fn new(options: &'a Options, may_use_uber: bool) -> Self {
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
        Self { options, slots, is_one_machine, may_use_uber: may_use_uber && !is_forbidden }
    }

    /// The harness has no JVMs to save, and so keeps its tasks side by side.
    fn fits_one_jvm(&self, bytes: u64, reducers: usize) -> bool {
        self.may_use_uber
            && self.options.runner == Runner::Hadoop
            && bytes <= ONE_JVM_BYTES
            && reducers <= 1
    }

    fn least_share(&self) -> u64 {
        if self.options.runner == Runner::Hadoop { LEAST_SHARE } else { LEAST_HARNESS_SHARE }
    }

    fn shares(&self, bytes: u64) -> u64 {
        bytes
            .div_ceil(self.least_share())
            .min(self.slots)
            .max(bytes.div_ceil(GREATEST_SHARE))
            .max(1)
    }

    /// The number of map tasks that the user's settings ask for.
    fn maps_asked_for(&self, bytes: u64) -> Result<Option<u64>> {
        let settings = &self.options.settings;
        let by_size =
            |name| ok(settings.number::<u64>(name)?.map(|size| bytes.div_ceil(size.max(1))));
        let maps = settings.number::<u64>(MAPS)?.max(by_size(MAX_SPLIT)?);
        Ok(maps
            .or(by_size(MIN_SPLIT)?.filter(|&maps| maps < self.shares(bytes)))
            .map(|maps| maps.max(1)))
    }

    /// Whether one task that handles `bytes` is sooner done than many, and the user allows it.
    pub(crate) fn suits_one_task(&self, bytes: u64) -> Result<bool> {
        Ok(bytes <= LONE_TASK_BYTES && self.may_use_uber && self.maps_asked_for(bytes)?.is_none())
    }

    pub(crate) fn lone_threads(&self) -> usize {
        LONE_TASK_THREADS.min(self.slots as usize)
    }

    /// How many tasks share `bytes` that they read themselves, and each one's threads.
    pub(crate) fn direct_maps(&self, bytes: u64, reducers: usize) -> Result<(u64, usize)> {
        let is_lone =
            self.fits_one_jvm(bytes, reducers) || (reducers == 0 && self.suits_one_task(bytes)?);
        Ok(match self.maps_asked_for(bytes)? {
            Some(maps) => (maps, 1),
            None if is_lone => (1, self.lone_threads()),
            None => (self.shares(bytes), 1),
        })
    }

    /// Sets the size of Java's splits, and returns about how many there will be.
    pub(crate) fn split(&self, bytes: u64, least: u64, step: &mut Step) -> Result<u64> {
        let shares = if self.fits_one_jvm(bytes, step.reducers) { 1 } else { self.shares(bytes) };
        let settings = &mut step.settings;
        let asked_for = self.maps_asked_for(bytes)?;
        let maps = asked_for.unwrap_or(shares);
        settings.set(MAPS, maps);
        // Hadoop would otherwise cut at every block.
        let least = least.max(if asked_for.is_some() {
            1
        } else {
            bytes.div_ceil(maps).max(self.least_share())
        });
        settings.set(MIN_SPLIT, least.max(self.options.settings.number(MIN_SPLIT)?.unwrap_or(0)));
        Ok(maps)
    }

    pub(crate) fn reducers(&self, bytes: u64) -> usize {
        let reducers =
            if self.fits_one_jvm(bytes, 1) { 1 } else { self.shares(bytes / 2) as usize };
        // The partitioner multiplies by 31, so with a multiple of it only a key's last byte counts.
        self.options.reducers.unwrap_or(reducers + usize::from(reducers.is_multiple_of(31)))
    }

    pub(crate) fn check_reducers(&self, reducers: usize) -> Result<()> {
        let most = (self.options.task_memory / BYTES_PER_REDUCER).max(FREE_REDUCERS);
        ensure!(
            reducers <= most,
            "a task's memory has room for {most} reducers, not {reducers}; lower --reducers or raise --memory"
        );
        Ok(())
    }

    pub(crate) fn buckets(&self, station_table_bytes: u64, reducers: usize) -> usize {
        ((station_table_bytes / BUCKET_BYTES).clamp(64, 4096) as usize)
            .max(reducers * 16)
            .min(MAX_BUCKETS)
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
        let extra_memory = (self.options.task_memory as u64 / MB).saturating_sub(160);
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
