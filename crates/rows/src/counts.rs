//! What became of the rows of one input.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Every row that is read ends in exactly one of the other five counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowCounts {
    /// All rows, titles and headers included.
    pub read: u64,
    /// Rows that have a partner on the other side.
    pub matched: u64,
    /// Rows that have none.
    pub unmatched: u64,
    /// Rows that a condition dropped before the join.
    pub filtered: u64,
    /// Malformed rows that were set aside.
    pub rejected: u64,
    /// Titles, headers, comments and blank rows.
    pub skipped: u64,
}

impl RowCounts {
    /// Makes these the counts of two passes, of which the `first` handed its rows on to this one.
    /// A row that was lost between them is then read and nothing else, which an audit finds.
    pub fn continue_from(&mut self, first: Self) {
        self.read = first.read;
        self.filtered += first.filtered;
        self.rejected += first.rejected;
        self.skipped += first.skipped;
    }

    pub fn skip(&mut self, rows: u64) {
        self.read += rows;
        self.skipped += rows;
    }

    /// Whether any row was data.
    pub fn has_data(self) -> bool {
        self.read > self.skipped + self.rejected
    }
}

impl AddAssign for RowCounts {
    fn add_assign(&mut self, other: Self) {
        self.read += other.read;
        self.matched += other.matched;
        self.unmatched += other.unmatched;
        self.filtered += other.filtered;
        self.rejected += other.rejected;
        self.skipped += other.skipped;
    }
}
