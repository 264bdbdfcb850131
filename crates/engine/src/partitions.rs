//! Both sides of a join, divided by the hash of the key so that each partition can be joined alone.

use mrjoin_rows::Result;
use mrjoin_rows::batch::Batch;
use mrjoin_rows::bytes::Piece;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::stored::BatchReader;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::buckets::Buckets;
use crate::scatter::{PartitionFn, Scatter};

/// The bucket of `key` among `count`. With seed 0 it is part of the shuffle's format, and must be
/// the same on every machine and in every release.
#[inline(always)]
pub fn bucket_of(key: &[u8], seed: u64, count: usize) -> usize {
    ((u128::from(xxh3_64_with_seed(key, seed)) * count as u128) >> 64) as usize
}

/// Chooses among `count` buckets by [`bucket_of`].
#[derive(Clone, Copy)]
pub struct HashPartitioner {
    /// Rows that one seed has put together stay together unless they are divided with another. A
    /// join uses 1 for its partitions, 2 for the partitions of those, and so on.
    pub seed: u64,
    pub count: usize,
}

impl PartitionFn for HashPartitioner {
    #[inline(always)]
    fn buckets_of<'k>(&self, keys: impl Iterator<Item = Piece<'k>> + Clone, buckets: &mut [u32]) {
        for (bucket, key) in buckets.iter_mut().zip(keys) {
            *bucket = bucket_of(key.bytes(), self.seed, self.count) as u32;
        }
    }
}

impl HashPartitioner {
    /// Adds the rows of `batch` to `scatter` in their stored form.
    pub(crate) fn store(self, &batch: &Batch, scatter: &mut Scatter) {
        scatter.add_batch(
            &self,
            &batch,
            #[inline(always)]
            |row, buffer| batch.store(row, buffer),
        );
    }
}

pub(crate) struct Partitions {
    pub partitioner: HashPartitioner,
    /// Each side has a bucket of stored rows for each partition.
    pub sides: Sides<Buckets>,
    scatter: Scatter,
}

impl Partitions {
    pub fn new(
        partitioner: HashPartitioner,
        memory_per_side: usize,
        resources: &Resources,
    ) -> Result<Self> {
        let sides =
            Sides::try_new(|_| Buckets::new(partitioner.count, memory_per_side, resources))?;
        Ok(Self { partitioner, sides, scatter: Scatter::new(partitioner.count) })
    }

    pub fn count(&self) -> usize {
        self.partitioner.count
    }

    pub fn add(&mut self, side: Side, batch: &Batch) -> Result<()> {
        self.partitioner.store(batch, &mut self.scatter);
        self.sides[side].gather(&mut self.scatter)
    }

    pub fn add_stored(&mut self, side: Side, stored: &[u8]) -> Result<()> {
        BatchReader::default().each_batch(stored, |batch| self.add(side, batch))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bucket_hash_is_xxh3() {
        // XXH3's published hash of the empty string is 0x2d06800538d394c2.
        assert_eq!(bucket_of(b"", 0, 1 << 16), 0x2d06);
    }
}
