//! The join of a partition whose build rows all have one key, and are too many for a hash table.
//!
//! No hash can divide such rows. They are read again for each probe row that matches, which costs
//! no more than writing the pairs does.

use mrjoin_rows::Result;
use mrjoin_rows::bytes::Piece;

use crate::buckets::Buckets;
use crate::matcher::Matcher;
use crate::outlet::RowWriter;
use crate::partitions::Partitions;
use crate::row_ref::RowRef;

pub fn join(
    key: Piece,
    partitions: &Partitions,
    partition: usize,
    matcher: &mut Matcher,
    out: &mut RowWriter,
) -> Result<()> {
    let (build, probe) = (matcher.build, matcher.build.other());
    let (mut any_match, mut build_rows) = (false, 0u64);
    each_row(&partitions.sides[probe], partition, |probe_row| {
        // An empty key matches nothing, not even itself.
        let matched = !key.is_empty() && probe_row.key.equals(key);
        any_match |= matched;
        if matched && matcher.kind.gives_pairs() {
            each_row(&partitions.sides[build], partition, |row| matcher.pair(row, probe_row, out))?;
        }
        matcher.finish_row(probe, probe_row, matched, out)
    })?;
    each_row(&partitions.sides[build], partition, |row| {
        build_rows += 1;
        matcher.finish_row(build, row, any_match, out)
    })?;
    matcher.count_duplicate_keys(u64::from(build_rows > 1 && !key.is_empty()));
    Ok(())
}

fn each_row(
    buckets: &Buckets,
    bucket: usize,
    mut visit: impl FnMut(RowRef) -> Result<()>,
) -> Result<()> {
    buckets.each_batch(bucket, |batch| {
        batch.rows.iter().try_for_each(|row| visit(RowRef::of(batch, row)))
    })
}
