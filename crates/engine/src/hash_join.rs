//! Feeds a [`SpillingJoin`] from scanners, on many threads.
//!
//! Each thread decodes a block, and stores, partitions or probes its rows on its own. Only then does
//! it wait for its turn to hand over the result, so the bytes written do not depend on the number of
//! threads.

use mrjoin_rows::sink::Sink;
use std::sync::{Mutex, OnceLock};

use mrjoin_rows::Result;
use mrjoin_rows::batch::Batch;
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::pipeline::{Turn, lock, run_in_order};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::{Scanners, scan_in_parallel};
use mrjoin_rows::side::{JoinKind, Side};
use mrjoin_rows::template::RowTemplate;

use crate::counters::JoinStats;
use crate::deferred_probe::DeferredProbe;
use crate::matcher::Matcher;
use crate::memory::{self, JoinBudget};
use crate::outlet::{Destination, OutputBuffer, RowWriter};
use crate::partitions::{HashPartitioner, Partitions};
use crate::scatter::Scatter;
use crate::sort::SortSpec;
use crate::spilling_join::{LEAST_PARTITIONS, SpillingJoin};

/// A partition's hash table of this size stays in a core's own cache.
const PARTITION_BYTES: u64 = 512 << 10;
/// The number of partitions for a build side of unknown size.
const DEFAULT_PARTITIONS: u64 = 256;
const MOST_PARTITIONS: u64 = 1024;
/// How much of a key a sample keeps.
const SAMPLED_KEY_BYTES: usize = 256;

/// Which join to do, and how.
#[derive(Clone, Copy)]
pub struct JoinSpec<'a> {
    pub kind: JoinKind,
    pub template: &'a RowTemplate,
    /// The side that goes into the hash table.
    pub build: Side,
    /// A guess at the hash table's size, where the size of that side is known.
    pub expected_bytes: Option<u64>,
    /// Whether to partition both sides from the start.
    pub partitioned: bool,
}

/// A join whose build side has been read.
pub struct HashJoin<'a> {
    /// Its matcher's stats collect those of all threads.
    join: SpillingJoin<'a>,
}

impl<'a> HashJoin<'a> {
    /// Reads the build side.
    pub fn build(spec: JoinSpec<'a>, rows: Scanners, resources: &Resources) -> Result<Self> {
        let resources = Resources { threads: memory::join_threads(resources), ..resources.clone() };
        let wanted =
            spec.expected_bytes.map_or(DEFAULT_PARTITIONS, |bytes| bytes / PARTITION_BYTES);
        let count = (wanted.min(MOST_PARTITIONS) as usize)
            .min(memory::most_partitions(resources.memory))
            .max(LEAST_PARTITIONS);
        let mut join = SpillingJoin::with_budget(
            Matcher::new(spec.kind, spec.template, spec.build),
            HashPartitioner { seed: 1, count },
            JoinBudget::parallel(resources.memory),
            &resources,
        )?;
        if spec.partitioned {
            join.spill()?;
        }
        load(&mut join, spec.build, rows)?;
        join.table.index()?;
        Ok(Self { join })
    }

    /// Whether rows come out only once the whole probe side has been read.
    pub fn is_partitioned(&self) -> bool {
        self.join.is_spilled()
    }

    /// The beginnings of about `count` of the build side's keys, from all over it.
    pub fn sample_keys(&self, count: usize) -> Result<Vec<Vec<u8>>> {
        let beginning = |key: &[u8]| key[..key.len().min(SAMPLED_KEY_BYTES)].to_vec();
        let Some(partitions) = &self.join.partitions else {
            return Ok(self.join.table.keys().take(count).map(beginning).collect());
        };
        // Partitions go by a hash, so the first few are a fair sample.
        let (buckets, mut keys) = (&partitions.sides[self.join.matcher.build], Vec::new());
        for bucket in 0..buckets.count() {
            // If rows have about 64 bytes, one partition gives no more than `count` keys.
            let stride = 1 + buckets.len(bucket) / (count * 64);
            buckets.each_batch(bucket, |batch| {
                for row in batch.rows.iter().step_by(stride) {
                    keys.push(beginning(batch.key(row).bytes()));
                }
                Ok(())
            })?;
            if keys.len() >= count {
                break;
            }
        }
        Ok(keys)
    }

    /// Joins the whole of the probe side.
    pub fn probe(mut self, rows: Scanners, destination: &Destination) -> Result<JoinStats> {
        let side = self.join.matcher.build.other();
        if self.is_partitioned() {
            load(&mut self.join, side, rows)?;
            return self.finish(destination);
        }
        let mut matchers = self.matchers();
        let counts = self.scan_to(rows, destination, &mut matchers, |matcher, batch, out| {
            matcher.probe(&self.join.table, batch, out, |_| {})
        })?;
        self.join.matcher.stats.counters.sides[side] += counts;
        for matcher in matchers {
            self.join.matcher.stats.absorb(matcher.stats);
        }
        self.finish(destination)
    }

    /// [`Self::probe`], with the rows going to `write` as `sort` says. The sorter has `resources`
    /// of its own.
    pub fn probe_sorted(
        mut self,
        rows: Scanners,
        sort: SortSpec,
        resources: &Resources,
        sink: &mut dyn Sink,
    ) -> Result<JoinStats> {
        // It is faster to sort the probe rows and join them afterwards. But that cannot put a build
        // row without a partner in its place: it is known only after the last probe row.
        let Matcher { kind, build, .. } = self.join.matcher;
        if self.is_partitioned() || !kind.gives_pairs() || kind.ever_keeps_alone(build) {
            return sort.arrange(resources, |sorter| self.probe(rows, sorter), sink);
        }
        let table = &self.join.table;
        let workers = || -> Vec<_> {
            let deferred = |matcher| DeferredProbe::new(matcher, table);
            self.matchers().into_iter().map(deferred).collect()
        };
        let (mut before, mut after) = (workers(), workers());
        let defer =
            |sorter: &Destination| self.scan_to(rows, sorter, &mut before, DeferredProbe::defer);
        let counts = sort.arrange_through(&mut after, resources, defer, sink)?;
        self.join.matcher.stats.counters.sides[build.other()] += counts;
        for worker in before.into_iter().chain(after) {
            self.join.matcher.stats.absorb(worker.matcher.stats);
        }
        // No rows are left to write, but the build rows have yet to be counted.
        self.finish(&Destination::calling(|_| Ok(())))
    }

    /// One for each thread.
    fn matchers(&self) -> Vec<Matcher<'a>> {
        (0..self.join.resources.threads).map(|_| self.join.matcher.fork()).collect()
    }

    fn output_buffer(&self) -> OutputBuffer {
        OutputBuffer::new(memory::join_output(&self.join.resources), &self.join.resources.cancel)
    }

    /// Calls `take` on each batch of `rows`, with one of `workers` and a writer to `destination`.
    fn scan_to<W: Send>(
        &self,
        rows: Scanners,
        destination: &Destination,
        workers: &mut [W],
        take: impl Fn(&mut W, &Batch, &mut RowWriter) -> Result<()> + Sync,
    ) -> Result<RowCounts> {
        let (limit, cancel) =
            (memory::join_output(&self.join.resources), &self.join.resources.cancel);
        destination.scan(rows, workers, limit, cancel, |worker, scanner, out| {
            scanner.decode(out.turn, &mut |batch| take(worker, batch, out))
        })
    }

    /// Writes the rows that had to wait for the whole of the probe side.
    fn finish(mut self, destination: &Destination) -> Result<JoinStats> {
        if let Some(partitions) = self.join.partitions.take() {
            self.join_partitions(&partitions, destination)?;
        } else {
            let mut buffer = self.output_buffer();
            let mut out = RowWriter::new(destination, &mut buffer, Turn::ALONE);
            self.join.finish(&mut out)?;
            out.flush()?;
        }
        Ok(self.join.matcher.stats)
    }

    /// Joins the partitions side by side, and writes their rows in the partitions' order.
    fn join_partitions(
        &mut self,
        partitions: &Partitions,
        destination: &Destination,
    ) -> Result<()> {
        let largest = partitions.sides[self.join.matcher.build].largest();
        let mut workers = Vec::new();
        for _ in 0..self.join.budget.partition_threads(largest, &self.join.resources) {
            workers.push((self.join.for_partitions()?, self.output_buffer()));
        }
        let mut waiting = 0..partitions.count();
        run_in_order(
            &mut workers,
            |_| Ok(waiting.next()),
            |(join, buffer), partition, turn| {
                let mut out = RowWriter::new(destination, buffer, turn);
                join.join_partition(partitions, partition, &mut out)?;
                out.flush()
            },
        )?;
        for (join, _) in workers {
            self.join.matcher.stats.absorb(join.matcher.stats);
        }
        Ok(())
    }
}

/// Reads rows that `join` only keeps: the build side, or the probe side after a spill.
fn load(join: &mut SpillingJoin, side: Side, rows: Scanners) -> Result<()> {
    // The threads learn of a spill from this, without taking the lock. One that learns too late has
    // stored its block for the table, and the join partitions those rows itself.
    let spilled = match &join.partitions {
        Some(partitions) => OnceLock::from(partitions.partitioner),
        None => OnceLock::new(),
    };
    let Resources { threads, cancel, .. } = join.resources.clone();
    let join = Mutex::new(join);
    let mut workers: Vec<_> = (0..threads).map(|_| (Buffer::default(), Scatter::new(0))).collect();
    let counts =
        scan_in_parallel(rows, &mut workers, &cancel, |(stored, scatter), scanner, turn| {
            if let Some(partitioner) = spilled.get() {
                scatter.set_count(partitioner.count);
                scanner.decode(turn, &mut |batch| {
                    partitioner.store(batch, scatter);
                    Ok(())
                })?;
                turn.wait()?;
                let join = &mut *lock(&join);
                return join.partitions.as_mut().expect("it has spilled").sides[side]
                    .gather(scatter);
            }
            let mut rows = 0;
            stored.clear();
            scanner.decode(turn, &mut |batch| {
                batch.store_all(stored);
                rows += batch.rows.len();
                Ok(())
            })?;
            turn.wait()?;
            let join = &mut *lock(&join);
            join.add_stored(stored.bytes(), rows)?;
            if let Some(partitions) = &join.partitions {
                spilled.get_or_init(|| partitions.partitioner);
            }
            Ok(())
        })?;
    lock(&join).matcher.stats.counters.sides[side] += counts;
    Ok(())
}
