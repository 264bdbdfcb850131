//! How the tasks of a cluster share a join.

use mrjoin_engine::memory::{MemoryGrant, table_limit};
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::units::size;
use mrjoin_rows::{Result, bail, ensure};

use super::capacity::{Capacity, Choice, Cluster};
use super::hash::choose_build;
use super::merge;
use crate::checks::Checks;
use crate::job::Job;
use crate::open::Table;
use crate::plan::{Build, MAX_BUCKETS, Method, Strategy};

/// The hash table of a bucket of this size stays in cache.
const BUCKET_BYTES: u64 = 1 << 20;

pub(super) fn choose(
    job: &Job,
    checks: &Checks,
    tables: Sides<&Table>,
    strategy: Strategy,
    capacity: &Capacity,
    cluster: &Cluster,
) -> Result<Choice> {
    let needs_one_part = job.sorted && !capacity.writes_directory;
    ensure!(
        !needs_one_part || capacity.parts.is_none_or(|count| count == 1),
        "--sorted orders each part, and stdout would get several; name a directory with -o"
    );
    let planner = Planner { job, checks, tables, capacity, cluster, needs_one_part };
    // `--reducers` promises that many parts, with each key in one, as the local runner writes them.
    let promised_parts = capacity.parts.filter(|_| capacity.writes_directory);
    let shuffle_instead = || {
        planner.shuffle(format!(
            "--reducers asks for parts that the tasks of a {strategy} cannot write"
        ))
    };
    match strategy {
        Strategy::Auto if capacity.parts.is_some() => {
            Ok(planner.shuffle("--reducers asks for reducers"))
        }
        Strategy::Auto => Ok(planner.cheapest()),
        Strategy::Reduce => Ok(planner.shuffle("--strategy asks for it")),
        Strategy::Broadcast if promised_parts.is_some() => Ok(shuffle_instead()),
        Strategy::Broadcast => match planner.broadcast(Side::Left) {
            Ok(choice) => {
                Ok(Choice::new(choice.method, format!("--strategy asks for it; {}", choice.reason)))
            }
            Err(obstacle) => bail!("cannot broadcast: {obstacle}; use --strategy reduce or auto"),
        },
        Strategy::Merge => {
            let choice = merge::choose(job, tables, planner.wanted_parts())?;
            if promised_parts.is_some_and(|count| !choice.merges_into(count)) {
                return Ok(shuffle_instead());
            }
            ensure!(
                !needs_one_part || choice.merges_into(1),
                "--sorted orders each part of a merge, and stdout would get several; name a directory with -o"
            );
            Ok(choice)
        }
    }
}

/// A method in which each row is read by one task only.
pub(super) fn without_copies(
    job: &Job,
    tables: Sides<&Table>,
    capacity: &Capacity,
    cluster: &Cluster,
) -> Method {
    let planner = Planner {
        job,
        checks: &Checks::default(),
        tables,
        capacity,
        cluster,
        needs_one_part: false,
    };
    planner.one_task().unwrap_or_else(|| planner.shuffle("")).method
}

/// Fails if tasks that each have a copy of `side`, and a share of the other, cannot do the join.
pub fn check_broadcast(job: &Job, side: Side) -> Result<()> {
    let how = job.output_options.how;
    ensure!(
        !how.ever_keeps_alone(side),
        "--how {how} needs to know whether a {} matches anywhere, which a task with a copy of the {side} cannot",
        side.singular()
    );
    ensure!(
        job.key_options.order_by.is_none(),
        "--order-by needs all the records of a key in one task"
    );
    Ok(())
}

struct Planner<'a> {
    job: &'a Job,
    checks: &'a Checks,
    tables: Sides<&'a Table>,
    capacity: &'a Capacity,
    cluster: &'a Cluster,
    /// Whether one task must write all rows, as they are sorted and go to one stream.
    needs_one_part: bool,
}

impl Planner<'_> {
    fn wanted_parts(&self) -> Option<usize> {
        self.capacity.parts.or(self.needs_one_part.then_some(1))
    }

    fn bytes(&self, side: Side) -> u64 {
        self.tables[side].input.bytes()
    }

    /// The first that works of: a merge of prepared sides, a broadcast, one task, and a shuffle.
    fn cheapest(&self) -> Choice {
        if let Some(choice) = merge::if_prepared(self.job, self.tables)
            && (!self.needs_one_part || choice.merges_into(1))
        {
            return choice;
        }
        let obstacle = match self.broadcast(Side::Left) {
            Ok(choice) => return choice,
            Err(obstacle) => obstacle,
        };
        if self.bytes(Side::Right) < self.bytes(Side::Left)
            && let Ok(choice) = self.broadcast(Side::Right)
        {
            return choice;
        }
        self.one_task().unwrap_or_else(|| self.shuffle(obstacle.to_string()))
    }

    fn broadcast(&self, side: Side) -> Result<Choice> {
        check_broadcast(self.job, side)?;
        ensure!(
            self.checks.max_unmatched[side].is_none(),
            "--max-unmatched needs the count of unmatched {side}, which no task with a copy of them has"
        );
        ensure!(!self.needs_one_part, "--sorted to stdout needs all the rows in one task");
        let needed = self.tables[side].input.table_bytes().unwrap_or(0);
        let limit =
            table_limit(MemoryGrant::new(self.capacity.memory, self.job.sorted).join) as u64;
        let room = format!("the {} that a task's look-up table may take", size(limit));
        ensure!(
            needed <= limit,
            "the {side} need about {}, more than {room} (see --memory)",
            size(needed)
        );
        let build = Build { side, expected_bytes: None, partitioned: false };
        Ok(Choice::new(
            Method::Broadcast(build),
            format!("the {side} need about {} of {room}", size(needed)),
        ))
    }

    /// A task that sees every row can do any join, and up to some size it is done before a shuffle.
    fn one_task(&self) -> Option<Choice> {
        let sizes = Sides::new(|side| self.tables[side].input.table_bytes());
        let memory = MemoryGrant::beside_files(self.capacity.memory, self.job.is_ordered());
        let (build, reason) = choose_build(self.job, sizes, Strategy::Auto, memory);
        // Rows that are partitioned or sorted are written and read once more.
        let passes = 1 + u64::from(build.partitioned || self.job.is_ordered());
        let bytes = self.bytes(Side::Left) + self.bytes(Side::Right);
        let reason =
            format!("one task joins {} sooner than a shuffle would; {reason}", size(bytes));
        (bytes * passes <= self.cluster.one_task_bytes?)
            .then(|| Choice::new(Method::Hash(build), reason))
    }

    fn shuffle(&self, reason: impl Into<String>) -> Choice {
        let bytes = self.bytes(Side::Left) + self.bytes(Side::Right);
        let reducers = self.wanted_parts().unwrap_or(self.cluster.reducers_for(bytes));
        let table_bytes = self.tables.left.input.table_bytes().unwrap_or(0);
        let buckets = ((table_bytes / BUCKET_BYTES).clamp(64, 4096) as usize)
            .max(reducers * 16)
            .min(MAX_BUCKETS);
        Choice::new(Method::Shuffle { reducers, buckets }, reason)
    }
}
