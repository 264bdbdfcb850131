//! Gives out the rows of one of a sorter's buckets, in order.

use anyhow::Result;
use mrjoin_table::bytes::Buffer;

use crate::Resources;
use crate::buckets::Buckets;
use crate::outlet::Outlet;
use crate::ranges::{Ranges, common_len};
use crate::rows::{BATCH_ROWS, Loader, Row};
use crate::run::{Field, Run};
use crate::sorter::Finisher;

pub struct Emitter<'a, 'd> {
    pub run: &'a mut Run,
    /// A larger bucket is dealt again.
    pub run_limit: usize,
    pub resources: &'a Resources,
    pub finisher: &'a mut dyn Finisher,
    pub out: Outlet<'a, 'd>,
}

impl Emitter<'_, '_> {
    pub fn copy(&mut self, buckets: &Buckets, bucket: usize) -> Result<()> {
        Loader::default().each_batch(buckets.reader(bucket), |batch| {
            self.finisher.take(batch, &mut self.out)?;
            self.out.flush_beyond(self.resources.block_size)
        })
    }

    pub fn sort(
        &mut self,
        buckets: &Buckets,
        bucket: usize,
        field: Field,
        depth: usize,
    ) -> Result<()> {
        let len = buckets.len(bucket);
        if len <= self.run_limit {
            self.out.flush_beyond(self.resources.block_size)?;
            self.run.sort(buckets.reader(bucket), len, field, depth)?;
            return self.run.each_batch(|batch| self.finisher.take(batch, &mut self.out));
        }
        let survey = Survey::of(buckets, bucket, field)?;
        if survey.all_equal {
            return match field {
                Field::Key if survey.has_orders => self.sort(buckets, bucket, Field::Order, 0),
                _ => self.copy(buckets, bucket),
            };
        }
        let count = (len / self.run_limit.clamp(1, 1 << 20) * 2).clamp(2, 256);
        let ranges = survey.ranges(buckets, bucket, field, count)?;
        let mut smaller = Buckets::new(ranges.count(), self.resources)?;
        let mut stored = Buffer::default();
        Loader::default().each_batch(buckets.reader(bucket), |batch| {
            batch.rows.iter().try_for_each(|row| {
                stored.clear();
                batch.store(row, &mut stored);
                smaller.append(ranges.of(field.of(row).piece(batch.keys)), stored.bytes())
            })
        })?;
        (0..ranges.count())
            .try_for_each(|range| self.sort(&smaller, range, field, survey.prefix.len()))
    }
}

/// What one field of a bucket's rows has in common.
struct Survey {
    prefix: Vec<u8>,
    rows: usize,
    all_equal: bool,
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
        Ok(Self { all_equal: longest == prefix.len(), prefix, rows, has_orders })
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
    Loader::default().each_batch(buckets.reader(bucket), |batch| {
        batch.rows.iter().for_each(|row| visit(batch.keys, row));
        Ok(())
    })
}
