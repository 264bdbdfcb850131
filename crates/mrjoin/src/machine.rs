//! What this machine, or the container on it, has to offer.

use mrjoin_mapreduce::jobs::TASK_MEMORY;
use mrjoin_rows::resources::Resources;
use rustix::process::{Resource, getrlimit};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::cgroup;

/// A filter is limited by its reading and writing beyond this.
const FILTER_THREADS: usize = 4;

pub fn threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Half of the memory, or of the lowest limit on it. It ignores what is free at the moment, so that
/// every run makes the same plan.
pub fn memory() -> usize {
    let ram = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let total = System::new_with_specifics(ram).map(|system| system.total_memory());
    // Memory is reserved before it is used, which `ulimit -v` counts.
    let address_space =
        [Resource::As, Resource::Data].map(|limit| getrlimit(limit).current.map(|bytes| bytes / 2));
    let limits = [total.ok(), cgroup::memory_limit()].into_iter().chain(address_space);
    (limits.flatten().filter(|&bytes| bytes > 0).min().unwrap_or(1 << 30) / 2) as usize
}

/// For a mapper or a reducer. A task has one core; a filter in a pipe may use a few.
pub fn filter_resources(is_task: bool) -> Resources {
    Resources::new(TASK_MEMORY, if is_task { 1 } else { threads().min(FILTER_THREADS) })
}
