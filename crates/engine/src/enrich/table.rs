//! A look-up table in memory.

use mrjoin_rows::Result;
use mrjoin_rows::batch::BATCH_ROWS;

use super::range_index::RangeIndex;
use super::spec::LookupSpec;
use super::tuples::{Pair, Probes};
use crate::hash_table::{HashTable, Hit};

/// How many matches a row has.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    None,
    One,
    Several,
}

pub struct LookupTable {
    /// Indexed only if there is no `ranges`.
    rows: HashTable,
    ranges: Option<RangeIndex>,
}

impl LookupTable {
    pub fn new(spec: &LookupSpec, mut rows: HashTable, threads: usize) -> Result<Self> {
        let ranges = match &spec.range {
            Some(range) => Some(RangeIndex::new(spec, range, &rows, threads)?),
            None => rows.index().map(|()| None)?,
        };
        Ok(Self { rows, ranges })
    }

    pub fn may_match_twice(&self) -> bool {
        self.ranges.as_ref().map_or(self.rows.duplicate_keys > 0, RangeIndex::may_match_twice)
    }

    /// For each probe, its match if it has exactly one, and else `absent`. `found` says which.
    #[inline(never)]
    pub fn find_all<'a>(
        &'a self,
        probes: &Probes,
        absent: Pair<'a>,
        found: &mut [Found],
    ) -> Vec<Pair<'a>> {
        let count = probes.batch().rows.len();
        if let Some(ranges) = &self.ranges {
            let mut rows = [0; BATCH_ROWS];
            ranges.find_all(probes, found, &mut rows);
            self.rows.touch(rows[..count].iter().copied());
            let pair = |(&row, found)| if found == Found::One { self.pair(row) } else { absent };
            return rows[..count].iter().zip(found.iter().copied()).map(pair).collect();
        }
        let mut hits = [Hit::default(); BATCH_ROWS];
        self.rows.locate_all::<false>(&probes.batch(), &mut hits);
        let pair = |(hit, found): (&Hit, &mut Found)| {
            let pair;
            (*found, pair) = match hit.slot {
                _ if hit.is_simple => (Found::One, self.rows.label_and_value(hit)),
                None => (Found::None, absent),
                Some(slot) if slot.has_several() => (Found::Several, absent),
                Some(slot) => (Found::One, self.pair(slot.target())),
            };
            pair
        };
        hits[..count].iter().zip(found).map(pair).collect()
    }

    /// Where all matches of one probe are: by the starts of their periods, and then as they came.
    pub fn all_matches(&self, probes: &Probes, index: usize) -> Vec<usize> {
        let key = probes.key(index);
        match &self.ranges {
            Some(ranges) => ranges.all_matches(key, probes.position(index)),
            None => self.rows.find(key).iter().flat_map(|&slot| self.rows.rows_of(slot)).collect(),
        }
    }

    #[inline(always)]
    pub fn pair(&self, at: usize) -> Pair<'_> {
        let row = self.rows.row(at);
        [row.label, row.value]
    }
}
