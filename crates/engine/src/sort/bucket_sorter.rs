//! Writes the rows of one of a sorter's buckets, in order.
//!
//! A bucket that fits in memory is sorted as one run. A larger one is divided into ranges, and each
//! of those is treated in the same way. Rows keep their order when they are divided, so the sort is
//! stable.

use mrjoin_rows::Result;
use mrjoin_rows::batch::BATCH_ROWS;
use mrjoin_rows::resources::Resources;

use super::consumer::Consumer;
use super::pivots::Pivots;
use super::ranges::{Ranges, common_len};
use super::run::{Field, Run};
use crate::buckets::Buckets;
use crate::memory::SortBudget;
use crate::outlet::RowWriter;
use crate::scatter::{PartitionFn, Scatter};

pub struct BucketSorter<'a, 'd> {
    pub run: &'a mut Run,
    pub budget: SortBudget,
    /// How many threads share the budget.
    pub threads: usize,
    pub resources: &'a Resources,
    pub consumer: &'a mut dyn Consumer,
    pub out: RowWriter<'a, 'd>,
}

impl BucketSorter<'_, '_> {
    /// Writes a bucket's rows in the order they came.
    pub fn copy(&mut self, buckets: &Buckets, bucket: usize) -> Result<()> {
        buckets.each_batch(bucket, |batch| {
            self.consumer.take(batch, &mut self.out)?;
            self.out.flush_beyond(self.resources.block_size)
        })
    }

    /// Sorts a bucket whose keys agree in their first `depth` bytes.
    pub fn sort(&mut self, buckets: &Buckets, bucket: usize, depth: usize) -> Result<()> {
        let level = Level { field: Field::Key, depth, is_stalled: false, divisions: 0 };
        self.sort_from(buckets, bucket, level)
    }

    fn sort_from(&mut self, buckets: &Buckets, bucket: usize, level: Level) -> Result<()> {
        self.resources.cancel.check()?;
        let (len, field) = (buckets.len(bucket), level.field);
        if len <= self.budget.run_limit() {
            self.out.flush_beyond(self.resources.block_size)?;
            self.run.sort(buckets.reader(bucket), len, field, level.depth)?;
            return self.run.each_batch(|batch| self.consumer.take(batch, &mut self.out));
        }
        let survey = Survey::of(buckets, bucket, field)?;
        let depth = survey.prefix.len();
        // If no string is longer than what they all share, they are equal and cannot be divided.
        if survey.longest == depth {
            if field == Field::Key && survey.has_orders {
                let level = Level { field: Field::Order, depth: 0, is_stalled: false, ..level };
                return self.sort_from(buckets, bucket, level);
            }
            return self.copy(buckets, bucket);
        }
        let smaller = self.ranges_of(buckets, bucket, level, survey)?;
        for range in 0..smaller.count() {
            let is_stalled = smaller.len(range) > len / 2;
            let level = Level { field, depth, is_stalled, divisions: level.divisions + 1 };
            self.sort_from(&smaller, range, level)?;
        }
        Ok(())
    }

    /// Divides a bucket's rows into ranges. The survey and the bounds are freed on return, since
    /// whatever one level keeps is kept through all the levels below it.
    fn ranges_of(
        &self,
        buckets: &Buckets,
        bucket: usize,
        Level { field, is_stalled, divisions, .. }: Level,
        survey: Survey,
    ) -> Result<Buckets> {
        let run_limit = self.budget.run_limit();
        let memory = self.budget.division(self.threads, divisions);
        // Enough for each range to be half of what fits in a run, and in cache.
        let count = (buckets.len(bucket) / run_limit.clamp(1, 1 << 20) * 2).clamp(2, 256);
        if is_stalled {
            // Pivots are whole strings, and together may take no more than a run does.
            let count = count.min(run_limit / survey.longest).clamp(1, 128);
            let pivots = Pivots::draw(buckets, bucket, field, survey.prefix.len(), count)?;
            let smaller = Buckets::new(pivots.range_count(), memory, self.resources)?;
            return divide(
                buckets,
                bucket,
                field,
                &|string: &[u8]| pivots.range_of(string),
                smaller,
            );
        }
        let ranges = survey.ranges(buckets, bucket, field, count)?;
        let smaller = Buckets::new(ranges.count(), memory, self.resources)?;
        divide(buckets, bucket, field, &ranges, smaller)
    }
}

/// How far the sorting of a bucket has come.
#[derive(Clone, Copy)]
struct Level {
    field: Field,
    /// How many leading bytes of that field the rows are known to share.
    depth: usize,
    /// Whether the last division left most of its rows in this bucket.
    is_stalled: bool,
    /// How many times the rows have been divided so far.
    divisions: u32,
}

/// Copies the rows of a bucket, in their order, to the buckets of `smaller` that `partition`
/// chooses for their `field`.
pub fn divide(
    buckets: &Buckets,
    bucket: usize,
    field: Field,
    partition: &impl PartitionFn,
    mut smaller: Buckets,
) -> Result<Buckets> {
    let mut scatter = Scatter::new(smaller.count());
    buckets.each_batch(bucket, |batch| {
        let strings = batch.rows.iter().map(|row| field.of(row).piece(batch.keys));
        scatter.add(partition, strings, batch.rows.iter(), |row, into| batch.store(row, into));
        smaller.gather(&mut scatter)
    })?;
    Ok(smaller)
}

/// What one field of a bucket's rows has in common.
struct Survey {
    prefix: Vec<u8>,
    rows: usize,
    longest: usize,
    has_orders: bool,
}

impl Survey {
    fn of(buckets: &Buckets, bucket: usize, field: Field) -> Result<Self> {
        let (mut prefix, mut rows, mut longest, mut has_orders) = (Vec::new(), 0, 0, false);
        buckets.each_row(bucket, |batch, row| {
            let string = field.of(row).of(batch.keys);
            if rows == 0 {
                prefix = string.to_vec();
            }
            prefix.truncate(common_len(&prefix, string));
            longest = longest.max(string.len());
            has_orders |= !row.order.is_empty();
            rows += 1;
            Ok(())
        })?;
        Ok(Self { prefix, rows, longest, has_orders })
    }

    /// About `count` ranges, from a sample of the rows.
    fn ranges(
        &self,
        buckets: &Buckets,
        bucket: usize,
        field: Field,
        count: usize,
    ) -> Result<Ranges> {
        // About 32 rows for each range. An odd stride keeps out of step with rows that alternate.
        let stride = (self.rows / (count * BATCH_ROWS / 8)) | 1;
        let (mut words, mut largest, mut seen) = (Vec::new(), 0, 0);
        buckets.each_row(bucket, |batch, row| {
            let word = field.of(row).piece(batch.keys).sort_word(self.prefix.len());
            largest = largest.max(word);
            if seen % stride == 0 {
                words.push(word);
            }
            seen += 1;
            Ok(())
        })?;
        words.push(largest);
        Ok(Ranges::from_words(&self.prefix, words, count))
    }
}
