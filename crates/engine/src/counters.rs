//! What became of every row.

use std::ops::AddAssign;

use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::side::{Side, Sides};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub sides: Sides<RowCounts>,
    /// Keys that more than one station has.
    pub duplicate_keys: u64,
    pub rows_written: u64,
}

impl Counters {
    pub(crate) fn count_matches(&mut self, side: Side, matched: u64, rows: u64) {
        self.sides[side].matched += matched;
        self.sides[side].unmatched += rows - matched;
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.sides.left += other.sides.left;
        self.sides.right += other.sides.right;
        self.duplicate_keys += other.duplicate_keys;
        self.rows_written += other.rows_written;
    }
}
