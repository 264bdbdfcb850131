//! Divides byte strings by comparing them whole with a few of their own, as quicksort does.
//!
//! [`Ranges`](crate::sort::ranges::Ranges) is faster, but sees only seven bytes past the common prefix.
//! Of strings that are prefixes of one another, it would separate only a few from the rest each time.

use mrjoin_rows::Result;
use mrjoin_rows::bytes::Buffer;

use super::run::Field;
use crate::buckets::Buckets;

pub struct Pivots {
    /// How many leading bytes all the strings share. The pivots are kept without them.
    depth: usize,
    sorted: Vec<Vec<u8>>,
}

impl Pivots {
    /// Draws up to `count` from a bucket's rows, each with a chance in proportion to its size.
    pub fn draw(
        buckets: &Buckets,
        bucket: usize,
        field: Field,
        depth: usize,
        count: usize,
    ) -> Result<Self> {
        // The choice affects only the speed. It is random so that no order of the rows is always slow.
        let len = buckets.len(bucket);
        let mut offsets: Vec<_> = (0..count).map(|_| fastrand::usize(..len)).collect();
        offsets.sort_unstable();
        let (mut sorted, mut drawn, mut passed) = (Vec::new(), 0, 0);
        let mut stored = Buffer::default();
        buckets.each_row(bucket, |batch, row| {
            stored.clear();
            batch.store(row, &mut stored);
            passed += stored.len();
            let reached = drawn + offsets[drawn..].partition_point(|&offset| offset < passed);
            if reached > drawn {
                sorted.push(field.of(row).of(batch.keys)[depth..].to_vec());
                drawn = reached;
            }
            Ok(())
        })?;
        sorted.sort_unstable();
        sorted.dedup();
        Ok(Self { depth, sorted })
    }

    /// Each pivot has a range of its own, so unequal strings are never all in one.
    pub fn range_count(&self) -> usize {
        2 * self.sorted.len() + 1
    }

    pub fn range_of(&self, string: &[u8]) -> usize {
        match self.sorted.binary_search_by(|pivot| pivot[..].cmp(&string[self.depth..])) {
            Ok(pivot) => 2 * pivot + 1,
            Err(next_pivot) => 2 * next_pivot,
        }
    }
}
