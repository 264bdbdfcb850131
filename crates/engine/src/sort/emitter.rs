//! Gives out the rows of one of a sorter's buckets, in order.

use mrjoin_rows::Result;
use mrjoin_rows::batch::{BATCH_ROWS, BatchReader, Row};
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::resources::Resources;

use super::Consumer;
use super::pivots::Pivots;
use super::ranges::{Ranges, common_len};
use super::run::{Field, Run};
use crate::buckets::Buckets;
use crate::outlet::RowWriter;

pub struct Emitter<'a, 'd> {
    pub run: &'a mut Run,
    /// A larger bucket is dealt again.
    pub run_limit: usize,
    pub resources: &'a Resources,
    pub finisher: &'a mut dyn Consumer,
    pub out: RowWriter<'a, 'd>,
}

impl Emitter<'_, '_> {
    pub fn copy(&mut self, buckets: &Buckets, bucket: usize) -> Result<()> {
        BatchReader::default().each_batch(buckets.reader(bucket), |batch| {
            self.finisher.take(batch, &mut self.out)?;
            self.out.flush_beyond(self.resources.block_size)
        })
    }

    /// Sorts a bucket whose keys agree in their first `depth` bytes.
    pub fn sort(&mut self, buckets: &Buckets, bucket: usize, depth: usize) -> Result<()> {
        let memory = self.resources.memory;
        self.descend(buckets, bucket, Level { field: Field::Key, depth, is_stalled: false, memory })
    }

    fn descend(&mut self, buckets: &Buckets, bucket: usize, level: Level) -> Result<()> {
        let (len, field) = (buckets.len(bucket), level.field);
        if len <= self.run_limit {
            self.out.flush_beyond(self.resources.block_size)?;
            self.run.sort(buckets.reader(bucket), len, field, level.depth)?;
            return self.run.each_batch(|batch| self.finisher.take(batch, &mut self.out));
        }
        let survey = Survey::of(buckets, bucket, field)?;
        let depth = survey.prefix.len();
        if survey.longest == depth {
            if field == Field::Key && survey.has_orders {
                let level = Level { field: Field::Order, depth: 0, is_stalled: false, ..level };
                return self.descend(buckets, bucket, level);
            }
            return self.copy(buckets, bucket);
        }
        let smaller = self.divide(buckets, bucket, level, survey)?;
        for range in 0..smaller.count() {
            let is_stalled = smaller.len(range) > len / 2;
            let level = Level { field, depth, is_stalled, memory: level.memory / 2 };
            self.descend(&smaller, range, level)?;
        }
        Ok(())
    }

    /// Deals a bucket's rows into ranges. Only those outlive the call, as the levels add up.
    fn divide(
        &self,
        buckets: &Buckets,
        bucket: usize,
        Level { field, is_stalled, memory, .. }: Level,
        survey: Survey,
    ) -> Result<Buckets> {
        let resources = &Resources { memory, ..self.resources.clone() };
        let count = (buckets.len(bucket) / self.run_limit.clamp(1, 1 << 20) * 2).clamp(2, 256);
        if is_stalled {
            let count = count.min(self.run_limit / survey.longest).clamp(1, 128);
            let pivots = Pivots::draw(buckets, bucket, field, survey.prefix.len(), count)?;
            let range_of = |keys: &[u8], row: &Row| pivots.range_of(field.of(row).of(keys));
            return deal(buckets, bucket, pivots.range_count(), resources, range_of);
        }
        let ranges = survey.ranges(buckets, bucket, field, count)?;
        let range_of = |keys: &[u8], row: &Row| ranges.of(field.of(row).piece(keys));
        deal(buckets, bucket, ranges.count(), resources, range_of)
    }
}

/// How far the sorting of a bucket has come.
#[derive(Clone, Copy)]
struct Level {
    field: Field,
    /// How many leading bytes of that field the rows are known to share.
    depth: usize,
    /// Whether the last dealing left most of its rows in this bucket.
    is_stalled: bool,
    /// For dealing it again. Each level has half of the one above, so their sum is bounded.
    memory: usize,
}

/// Copies the rows of a bucket, in their order, into the `count` new ones that `choose` picks from.
pub fn deal(
    buckets: &Buckets,
    bucket: usize,
    count: usize,
    resources: &Resources,
    choose: impl Fn(&[u8], &Row) -> usize,
) -> Result<Buckets> {
    let (mut smaller, mut stored) = (Buckets::new(count, resources)?, Buffer::default());
    BatchReader::default().each_batch(buckets.reader(bucket), |batch| {
        batch.rows.iter().try_for_each(|row| {
            stored.clear();
            batch.store(row, &mut stored);
            smaller.append(choose(batch.keys, row), stored.bytes())
        })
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
        each_row(buckets, bucket, |keys, row| {
            let string = field.of(row).of(keys);
            if rows == 0 {
                prefix = string.to_vec();
            }
            prefix.truncate(common_len(&prefix, string));
            longest = longest.max(string.len());
            has_orders |= !row.order.is_empty();
            rows += 1;
        })?;
        Ok(Self { prefix, rows, longest, has_orders })
    }

    fn ranges(
        &self,
        buckets: &Buckets,
        bucket: usize,
        field: Field,
        count: usize,
    ) -> Result<Ranges> {
        let stride = (self.rows / (count * BATCH_ROWS / 8)) | 1;
        let (mut words, mut largest, mut seen) = (Vec::new(), 0, 0);
        each_row(buckets, bucket, |keys, row| {
            let word = field.of(row).piece(keys).sort_word(self.prefix.len());
            largest = largest.max(word);
            if seen % stride == 0 {
                words.push(word);
            }
            seen += 1;
        })?;
        words.push(largest);
        Ok(Ranges::from_words(&self.prefix, words, count))
    }
}

fn each_row(buckets: &Buckets, bucket: usize, mut visit: impl FnMut(&[u8], &Row)) -> Result<()> {
    BatchReader::default().each_batch(buckets.reader(bucket), |batch| {
        batch.rows.iter().for_each(|row| visit(batch.keys, row));
        Ok(())
    })
}
