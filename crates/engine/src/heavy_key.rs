//! The join of a partition whose build rows all have one key, and are too many for a hash table.
//!
//! No hash can divide such rows. They are read again for each probe row that matches, which costs
//! no more than writing the pairs does.

use mrjoin_rows::Result;
use mrjoin_rows::bytes::Piece;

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
    partitions.sides[probe].each_row(partition, |batch, row| {
        let probe_row = RowRef::of(batch, row);
        // An empty key matches nothing, not even itself.
        let matched = !key.is_empty() && probe_row.key.equals(key);
        any_match |= matched;
        if matched && matcher.kind.gives_pairs() {
            partitions.sides[build].each_row(partition, |batch, row| {
                matcher.pair(RowRef::of(batch, row), probe_row, out)
            })?;
        }
        matcher.finish_row(probe, probe_row, matched, out)
    })?;
    partitions.sides[build].each_row(partition, |batch, row| {
        build_rows += 1;
        matcher.finish_row(build, RowRef::of(batch, row), any_match, out)
    })?;
    matcher.count_duplicate_keys(
        u64::from(build_rows > 1 && !key.is_empty()),
        std::iter::once(key.bytes()),
    );
    Ok(())
}
