//! The buckets that a sorter's rows are divided among as they arrive.
//!
//! Each part has a bucket for each key range, in order. Where parts are too many for that,
//! neighbouring parts form a group that shares one bucket.

use std::sync::Mutex;

use mrjoin_rows::Result;
use mrjoin_rows::bytes::Piece;
use mrjoin_rows::resources::Resources;

use super::ranges::{MAX_RANGES, Ranges};
use crate::buckets::Buckets;
use crate::memory::SortBudget;
use crate::scatter::PartitionFn;

/// A range of this size is sorted in cache.
const RANGE_BYTES: u64 = 1 << 20;

/// Gives a key's part.
pub type Partitioner = Box<dyn Fn(&[u8]) -> usize + Send + Sync>;

pub struct SortInput {
    partitioner: Option<Partitioner>,
    /// A group has `1 << group_shift` parts.
    group_shift: u32,
    pub(super) ranges: Ranges,
    pub(crate) buckets: Mutex<Buckets>,
    /// Can be read without waiting for the lock.
    pub(crate) bucket_count: usize,
}

impl SortInput {
    /// `sample` chooses the ranges, as many as suit `bytes_to_sort`.
    pub(super) fn new(
        parts: Option<(usize, Partitioner)>,
        sample: &[Vec<u8>],
        bytes_to_sort: u64,
        resources: &Resources,
    ) -> Result<Self> {
        let (parts, partitioner) = parts.map_or((1, None), |(count, by)| (count, Some(by)));
        let budget = SortBudget::new(resources);
        let affordable = budget.most_buckets().min(MAX_RANGES);
        // Dividing a group takes a page for each of its parts. With fewer groups than the square
        // root of the parts, that would cost more memory than having few groups saves.
        let most_groups = affordable.max(parts.isqrt());
        let group_shift = parts.div_ceil(most_groups).next_power_of_two().ilog2();
        let wanted = ((bytes_to_sort / RANGE_BYTES) as usize).min(affordable);
        let ranges = Ranges::from_sample(sample, wanted / parts);
        let bucket_count = parts.div_ceil(1 << group_shift) * ranges.count();
        let buckets = Mutex::new(Buckets::new(bucket_count, budget.buckets, resources)?);
        Ok(Self { partitioner, group_shift, ranges, buckets, bucket_count })
    }

    pub(super) fn parts_per_group(&self) -> usize {
        1 << self.group_shift
    }

    /// The place of a key's part within its group.
    pub(super) fn place_in_group(&self, key: &[u8]) -> usize {
        self.partitioner.as_ref().map_or(0, |part_of| part_of(key) % self.parts_per_group())
    }
}

impl PartitionFn for SortInput {
    #[inline(always)]
    fn buckets_of<'k>(&self, keys: impl Iterator<Item = Piece<'k>> + Clone, buckets: &mut [u32]) {
        self.ranges.buckets_of(keys.clone(), buckets);
        if let Some(part_of) = &self.partitioner {
            for (bucket, key) in buckets.iter_mut().zip(keys) {
                let group = part_of(key.bytes()) >> self.group_shift;
                *bucket += (group * self.ranges.count()) as u32;
            }
        }
    }
}
