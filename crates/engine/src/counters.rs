//! What became of every row.

use std::ops::AddAssign;

use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::side::{Side, Sides};

use crate::enrich::LookupStats;

/// How many unmatched keys of a side one thread notes.
const SAMPLED_KEYS: usize = 2000;
/// How many are kept when the samples of many threads, or many joins, are put together.
const MOST_KEYS: usize = 2 * SAMPLED_KEYS;
const REPEATED_KEYS: usize = 3;
pub(crate) const MAX_SAMPLED_KEY_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub sides: Sides<RowCounts>,
    /// Keys that more than one row of the left side has.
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

/// What a join found, beside its rows.
#[derive(Clone, Default)]
pub struct JoinStats {
    pub counters: Counters,
    /// Some keys that matched nothing.
    pub unmatched_keys: Sides<Vec<Vec<u8>>>,
    /// A few of the keys that [`Counters::duplicate_keys`] counts.
    pub repeated_keys: Vec<Vec<u8>>,
    /// In an enrichment, one for each look-up. The main table's rows count as the right side's.
    pub lookups: Vec<LookupStats>,
}

impl JoinStats {
    /// Adds the counts of `other`, and as many of its keys as there is room for.
    pub fn absorb(&mut self, mut other: Self) {
        self.counters += other.counters;
        for side in Side::BOTH {
            self.unmatched_keys[side].append(&mut other.unmatched_keys[side]);
            self.unmatched_keys[side].truncate(MOST_KEYS);
        }
        self.note_repeated(other.repeated_keys.iter().map(Vec::as_slice));
        self.lookups.resize(self.lookups.len().max(other.lookups.len()), LookupStats::default());
        for (own, other) in self.lookups.iter_mut().zip(other.lookups) {
            own.absorb(other);
        }
    }

    /// Takes as many of `keys` as there is room for.
    pub(crate) fn note_repeated<'a>(&mut self, keys: impl Iterator<Item = &'a [u8]>) {
        for key in keys {
            if self.repeated_keys.len() == REPEATED_KEYS {
                return;
            }
            let key = &key[..key.len().min(MAX_SAMPLED_KEY_BYTES)];
            if !self.repeated_keys.iter().any(|known| known == key) {
                self.repeated_keys.push(key.to_vec());
            }
        }
    }

    pub(crate) fn wants_keys(&self, side: Side) -> bool {
        self.unmatched_keys[side].len() < SAMPLED_KEYS
    }

    pub(crate) fn note_unmatched(&mut self, side: Side, key: &[u8]) {
        let is_new = || self.unmatched_keys[side].last().is_none_or(|last| last != key);
        if self.wants_keys(side) && key.len() <= MAX_SAMPLED_KEY_BYTES && is_new() {
            self.unmatched_keys[side].push(key.to_vec());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_joins_add_up_their_counts_but_keep_few_keys() {
        let mut total = JoinStats::default();
        for number in 0..3 * MOST_KEYS {
            let mut one = JoinStats::default();
            one.counters.count_matches(Side::Left, 0, 1);
            one.note_unmatched(Side::Left, &number.to_le_bytes());
            total.absorb(one);
        }
        assert_eq!(total.counters.sides.left.unmatched, 3 * MOST_KEYS as u64);
        assert_eq!(total.unmatched_keys.left.len(), MOST_KEYS);
    }
}
