//! The join of sides that do not fit in memory: both are divided by the hash of the key, and each
//! pair of buckets is joined on its own.

use mrjoin_rows::Result;
use mrjoin_rows::batch::{BATCH_ROWS, Batch, BatchReader};
use mrjoin_rows::bytes::{Buffer, Piece};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::buckets::{Buckets, Scatter};
use crate::hash_table::HashTable;
use crate::matcher::Matcher;
use crate::outlet::RowWriter;
use crate::template::RowRef;

/// The bucket of `key` among `count`. With seed 0 it is part of the shuffle's format, and must be
/// the same on every machine and in every release.
#[inline(always)]
pub fn bucket_of(key: &[u8], seed: u64, count: usize) -> usize {
    ((u128::from(xxh3_64_with_seed(key, seed)) * count as u128) >> 64) as usize
}

/// The bucket of each of at most [`BATCH_ROWS`] rows. Apart from the copying, the hashes overlap.
#[inline(always)]
pub fn buckets_of(batch: &Batch, seed: u64, count: usize) -> [u32; BATCH_ROWS] {
    let mut buckets = [0; BATCH_ROWS];
    for (bucket, row) in buckets[..batch.rows.len()].iter_mut().zip(batch.rows) {
        *bucket = bucket_of(batch.key(row).bytes(), seed, count) as u32;
    }
    buckets
}

/// How rows are dealt into buckets.
#[derive(Clone, Copy)]
pub struct HashPartitioner {
    /// Differs at each depth, or a bucket that is divided again would stay in one piece.
    seed: u64,
    count: usize,
}

impl HashPartitioner {
    pub fn scatter(self) -> Scatter {
        Scatter::new(self.count)
    }

    pub fn deal(self, batch: &Batch, scatter: &mut Scatter) {
        for batch in batch.chunks() {
            for (row, bucket) in batch.rows.iter().zip(buckets_of(&batch, self.seed, self.count)) {
                batch.store(row, scatter.bucket(bucket as usize));
            }
        }
    }
}

pub struct Partitions {
    pub dealer: HashPartitioner,
    pub sides: Sides<Buckets>,
    scatter: Scatter,
    loader: BatchReader,
}

impl Partitions {
    pub fn new(count: usize, resources: &Resources) -> Result<Self> {
        Self::seeded(HashPartitioner { seed: 1, count }, resources)
    }

    fn seeded(dealer: HashPartitioner, resources: &Resources) -> Result<Self> {
        let sides = Sides::try_new(|_| Buckets::new(dealer.count, &resources.share(1, 2)))?;
        Ok(Self { dealer, sides, scatter: dealer.scatter(), loader: BatchReader::default() })
    }

    pub fn count(&self) -> usize {
        self.dealer.count
    }

    pub fn add(&mut self, side: Side, batch: &Batch) -> Result<()> {
        self.dealer.deal(batch, &mut self.scatter);
        self.sides[side].gather(&mut self.scatter)
    }

    pub fn add_stored(&mut self, side: Side, stored: impl std::io::Read) -> Result<()> {
        let mut loader = std::mem::take(&mut self.loader);
        loader.each_batch(stored, |batch| self.add(side, batch))?;
        self.loader = loader;
        Ok(())
    }
}

/// Joins buckets, one after another, in the memory that it was given.
pub struct BucketJoiner {
    lookup: HashTable,
    stored: Buffer,
    loader: BatchReader,
    resources: Resources,
}

impl BucketJoiner {
    pub fn new(resources: Resources) -> Result<Self> {
        let lookup = HashTable::new(resources.working_set(2))?;
        Ok(Self { lookup, stored: Buffer::default(), loader: BatchReader::default(), resources })
    }

    pub fn join(
        &mut self,
        partitions: &Partitions,
        bucket: usize,
        matcher: &mut Matcher,
        out: &mut RowWriter,
    ) -> Result<()> {
        let reader = |side: Side| partitions.sides[side].reader(bucket);
        let (held, limit) = (matcher.held, self.resources.working_set(2));
        let (mut first_key, mut has_one_key, mut size) = (None, true, 0);
        self.lookup.clear();
        self.loader.each_batch(reader(held), |batch| {
            let first = Piece::new(
                first_key.get_or_insert_with(|| batch.key(&batch.rows[0]).bytes().to_vec()),
            );
            has_one_key = has_one_key && batch.rows.iter().all(|row| batch.key(row).equals(first));
            self.stored.clear();
            batch.rows.iter().for_each(|row| batch.store(row, &mut self.stored));
            size += HashTable::size_of(self.stored.len(), batch.rows.len());
            if size <= limit {
                self.lookup.append(self.stored.bytes(), batch.rows.len())
            } else {
                Ok(())
            }
        })?;
        if size <= limit {
            self.lookup.index()?;
            self.loader.each_batch(reader(held.other()), |batch| {
                matcher.probe(&self.lookup, batch, out)
            })?;
            return matcher.finish(&self.lookup, None, out);
        }
        if let Some(key) = first_key.filter(|_| has_one_key) {
            return self.join_one_key(Piece::new(&key), partitions, bucket, matcher, out);
        }
        let dealer = HashPartitioner {
            seed: partitions.dealer.seed + 1,
            count: (size / limit * 2).clamp(16, 128),
        };
        let mut smaller =
            Partitions::seeded(dealer, &self.resources.share(1, 1 << dealer.seed.min(16)))?;
        Side::BOTH.into_iter().try_for_each(|side| smaller.add_stored(side, reader(side)))?;
        (0..smaller.count()).try_for_each(|bucket| self.join(&smaller, bucket, matcher, out))
    }

    /// Reading the held rows again for each match costs no more than writing the pairs does.
    fn join_one_key(
        &mut self,
        key: Piece,
        partitions: &Partitions,
        bucket: usize,
        matcher: &mut Matcher,
        out: &mut RowWriter,
    ) -> Result<()> {
        let held = matcher.held;
        let each_row =
            |loader: &mut BatchReader, side: Side, visit: &mut dyn FnMut(RowRef) -> Result<()>| {
                loader.each_batch(partitions.sides[side].reader(bucket), |batch| {
                    batch.rows.iter().try_for_each(|row| visit(RowRef::of(batch, row)))
                })
            };
        let (mut any_match, mut held_rows) = (false, 0);
        each_row(&mut BatchReader::default(), held.other(), &mut |streamed| {
            let matched = !key.is_empty() && streamed.key.equals(key);
            any_match |= matched;
            if matched && matcher.gives_pairs() {
                each_row(&mut self.loader, held, &mut |row| matcher.pair(row, streamed, out))?;
            }
            matcher.settle(held.other(), streamed, matched, out)
        })?;
        each_row(&mut self.loader, held, &mut |row| {
            held_rows += 1;
            matcher.settle(held, row, any_match, out)
        })?;
        matcher.count_duplicate_keys(u64::from(held_rows > 1u64 && !key.is_empty()));
        Ok(())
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
