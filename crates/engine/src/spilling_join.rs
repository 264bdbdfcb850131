//! The hash join, which spills to partitions when its build rows outgrow their memory.
//!
//! Build rows go into a hash table, and probe rows are joined with it as they come. If the table
//! would pass its limit, its rows move to partitions, and all later rows of both sides follow
//! them. Each partition is then joined by a smaller join of the same type, which may spill in turn.

use mrjoin_rows::Result;
use mrjoin_rows::batch::{Batch, Row};
use mrjoin_rows::bytes::{Buffer, Piece};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{JoinKind, Side};
use mrjoin_rows::stored::store;
use mrjoin_rows::template::RowTemplate;

use crate::buckets::Buckets;
use crate::counters::JoinStats;
use crate::hash_table::HashTable;
use crate::heavy_key;
use crate::matcher::Matcher;
use crate::memory::JoinBudget;
use crate::outlet::RowWriter;
use crate::partitions::{HashPartitioner, Partitions};

/// How many partitions a join on one thread spills to. It cannot tell how many rows will come.
const SERIAL_PARTITIONS: usize = 64;
/// The fewest partitions that are worth a pass over the rows.
pub(crate) const LEAST_PARTITIONS: usize = 16;
const MOST_SUBPARTITIONS: usize = 128;

/// Takes build rows and probe rows, and is then finished, after which it can be used again.
///
/// The two sides may alternate, so long as each key's build rows come before its probe rows. But a
/// table that has been probed cannot spill, since partitions would not remember which rows have
/// matched: it grows past its limit, and the caller must finish it in time.
pub struct SpillingJoin<'a> {
    pub(crate) matcher: Matcher<'a>,
    /// Empty while there are partitions.
    pub(crate) table: HashTable,
    pub(crate) partitions: Option<Partitions>,
    /// How rows are divided at a spill.
    partitioner: HashPartitioner,
    is_probed: bool,
    pub(crate) budget: JoinBudget,
    pub(crate) resources: Resources,
    /// Reused for build rows on their way into the table.
    stored: Buffer,
}

impl<'a> SpillingJoin<'a> {
    /// A join for one thread, with the left rows in its hash table.
    pub fn new(kind: JoinKind, template: &'a RowTemplate, resources: &Resources) -> Result<Self> {
        let partitioner = HashPartitioner { seed: 1, count: SERIAL_PARTITIONS };
        let budget = JoinBudget::serial(resources.memory);
        Self::with_budget(Matcher::new(kind, template, Side::Left), partitioner, budget, resources)
    }

    pub(crate) fn with_budget(
        matcher: Matcher<'a>,
        partitioner: HashPartitioner,
        budget: JoinBudget,
        resources: &Resources,
    ) -> Result<Self> {
        Ok(Self {
            matcher,
            table: HashTable::new(budget.table)?,
            partitions: None,
            partitioner,
            is_probed: false,
            budget,
            resources: resources.clone(),
            stored: Buffer::default(),
        })
    }

    /// The memory that the hash table takes.
    pub fn table_size(&self) -> usize {
        self.table.size()
    }

    /// The [`Self::table_size`] beyond which the join spills.
    pub fn table_limit(&self) -> usize {
        self.budget.table
    }

    /// Whether rows now go to partitions, and come out only in [`Self::finish`].
    pub fn is_spilled(&self) -> bool {
        self.partitions.is_some()
    }

    /// What has become of the rows so far.
    pub fn stats(&self) -> &JoinStats {
        &self.matcher.stats
    }

    /// Whether the hash table has a row with `key`.
    pub fn contains(&mut self, key: Piece) -> Result<bool> {
        self.table.index()?;
        Ok(self.table.find(key).is_some())
    }

    /// Whether a probe row has matched the build rows of `key`.
    pub fn has_matched(&self, key: Piece) -> bool {
        let is_matched = |slot| self.table.is_matched(self.table.first_row(slot));
        self.is_probed && self.table.find(key).is_some_and(is_matched)
    }

    pub fn add_build(&mut self, batch: &Batch) -> Result<()> {
        if let Some(partitions) = &mut self.partitions {
            return partitions.add(self.matcher.build, batch);
        }
        let mut stored = std::mem::take(&mut self.stored);
        stored.clear();
        batch.store_all(&mut stored);
        self.add_stored(stored.bytes(), batch.rows.len())?;
        self.stored = stored;
        Ok(())
    }

    /// Adds `rows` build rows in their stored form, after a spill if they do not fit.
    pub(crate) fn add_stored(&mut self, stored: &[u8], rows: usize) -> Result<()> {
        let size = self.table.size() + HashTable::size_of(stored.len(), rows);
        if size > self.budget.table && !self.is_probed && !self.is_spilled() {
            self.spill()?;
        }
        match &mut self.partitions {
            Some(partitions) => partitions.add_stored(self.matcher.build, stored),
            None => self.table.append(stored, rows),
        }
    }

    /// Moves the table's rows to partitions, and gives back its memory.
    pub(crate) fn spill(&mut self) -> Result<()> {
        let memory = self.budget.partitions_per_side();
        let mut partitions = Partitions::new(self.partitioner, memory, &self.resources)?;
        partitions.add_stored(self.matcher.build, self.table.stored())?;
        self.table = HashTable::new(self.budget.table)?;
        self.partitions = Some(partitions);
        Ok(())
    }

    /// Joins probe rows, and calls `on_miss` with those that the hash table has no key for. After a
    /// spill it only sets the rows aside.
    pub fn add_probe(
        &mut self,
        batch: &Batch,
        out: &mut RowWriter,
        on_miss: impl FnMut(&Row),
    ) -> Result<()> {
        if let Some(partitions) = &mut self.partitions {
            return partitions.add(self.matcher.build.other(), batch);
        }
        self.table.index()?;
        self.is_probed = true;
        self.matcher.probe(&self.table, batch, out, on_miss)
    }

    /// Writes the rows that had to wait for the end of both sides, and empties the join.
    pub fn finish(&mut self, out: &mut RowWriter) -> Result<()> {
        if let Some(partitions) = self.partitions.take() {
            let mut smaller = self.for_partitions()?;
            for partition in 0..partitions.count() {
                smaller.join_partition(&partitions, partition, out)?;
            }
            self.matcher.stats.absorb(smaller.matcher.stats);
            return Ok(());
        }
        self.table.index()?;
        self.matcher.finish(&self.table, None, out)?;
        self.table.clear();
        self.is_probed = false;
        Ok(())
    }

    /// [`Self::finish`] for every key but `key`, of which more rows may come. The key must not be
    /// empty, and the join must not have spilled.
    pub fn finish_except(&mut self, key: Piece, out: &mut RowWriter) -> Result<()> {
        debug_assert!(!key.is_empty() && !self.is_spilled());
        self.table.index()?;
        self.matcher.finish(&self.table, Some(key), out)?;

        // A table cannot drop single rows, so the key's rows are copied into an emptied one.
        let (mut kept, mut rows) = (Buffer::default(), 0);
        if let Some(slot) = self.table.find(key) {
            for at in self.table.rows_of(slot) {
                let row = self.table.row(at);
                store(row.key, Some(row.label), row.order, [row.value], [()], &mut kept);
                rows += 1;
            }
        }
        self.is_probed = self.has_matched(key);
        self.table.clear();
        self.add_stored(kept.bytes(), rows)?;
        if self.is_probed {
            self.table.index()?;
            self.table.mark(self.table.find(key).expect("its rows were just added"));
        }
        Ok(())
    }

    /// A join for [`Self::join_partition`] to be called on, with this one's partitions.
    pub(crate) fn for_partitions(&self) -> Result<Self> {
        let depth = self.partitioner.seed;
        let partitioner = HashPartitioner { seed: depth + 1, count: LEAST_PARTITIONS };
        let budget = self.budget.for_partition(depth, self.resources.block_size);
        Self::with_budget(self.matcher.fork(), partitioner, budget, &self.resources)
    }

    /// Joins both sides of one partition of a larger join.
    pub(crate) fn join_partition(
        &mut self,
        partitions: &Partitions,
        partition: usize,
        out: &mut RowWriter,
    ) -> Result<()> {
        self.resources.cancel.check()?;
        let build = &partitions.sides[self.matcher.build];
        let probe = &partitions.sides[self.matcher.build.other()];
        // All the rows are at hand, so a spill can be foreseen, and given enough partitions. Most
        // partitions would fit however short their rows were, and need no closer look.
        if HashTable::largest_size_of(build.len(partition)) > self.budget.table {
            let (size, only_key) = survey(build, partition)?;
            if size > self.budget.table {
                if let Some(key) = only_key {
                    let key = Piece::new(&key);
                    return heavy_key::join(key, partitions, partition, &mut self.matcher, out);
                }
                let half_full = size / self.budget.table * 2;
                self.partitioner.count = half_full.clamp(LEAST_PARTITIONS, MOST_SUBPARTITIONS);
                self.spill()?;
            }
        }
        build.each_batch(partition, |batch| self.add_build(batch))?;
        probe.each_batch(partition, |batch| self.add_probe(batch, out, |_| {}))?;
        self.finish(out)
    }
}

/// The size of a hash table of a bucket's rows, and their key if they all have the same.
fn survey(buckets: &Buckets, bucket: usize) -> Result<(usize, Option<Vec<u8>>)> {
    let (mut rows, mut only_key) = (0, None);
    buckets.each_row(bucket, |batch, row| {
        let key = batch.key(row).bytes();
        if rows == 0 {
            only_key = Some(key.to_vec());
        }
        only_key.take_if(|only_key| only_key != key);
        rows += 1;
        Ok(())
    })?;
    Ok((HashTable::size_of(buckets.len(bucket), rows), only_key))
}
