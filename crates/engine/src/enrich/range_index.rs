//! Finds the as-of and interval matches among a table's rows.
//!
//! Each key has a group of entries, sorted by position. A binary search of a large group would
//! miss the cache at most of its steps. So a group's span is cut into as many equal slices as it
//! has entries, and a directory says where each slice starts. The search is then within one slice,
//! which has an entry or two if the positions are spread evenly, and all of them at worst.

use std::hint::black_box;
use std::ops::Range;

use mrjoin_rows::Result;
use mrjoin_rows::batch::BATCH_ROWS;
use mrjoin_rows::bytes::Piece;
use mrjoin_rows::position::Position;

use super::range_groups::{Entry, Groups, NO_ENTRY, SHORT_SLICE};
use super::spec::{AsOf, LookupSpec, Neighbour, RangeSpec, Rule};
use super::table::Found;
use super::tuples::Probes;
use crate::hash_table::{HashTable, Hit};

pub struct RangeIndex {
    rule: Rule,
    groups: Groups,
}

impl RangeIndex {
    pub fn new(
        spec: &LookupSpec,
        range: &RangeSpec,
        rows: &HashTable,
        threads: usize,
    ) -> Result<Self> {
        Ok(Self { rule: range.rule, groups: Groups::new(spec, range, rows, threads)? })
    }

    pub fn may_match_twice(&self) -> bool {
        self.groups.has_shared_entries
    }

    /// Says how many matches each probe has, and where the row is if it has one. Each pass makes
    /// one access to memory for each probe, so that they wait together.
    pub fn find_all(&self, probes: &Probes, found: &mut [Found], rows: &mut [usize]) {
        let (mut hits, count) = ([Hit::default(); BATCH_ROWS], probes.batch().rows.len());
        self.groups.keys.locate_all::<false>(&probes.batch(), &mut hits);
        let (mut groups, mut slices) = ([None; BATCH_ROWS], [0; BATCH_ROWS]);
        for (index, hit) in hits[..count].iter().enumerate() {
            if let (Some(slot), Some(position)) = (hit.slot, probes.position(index)) {
                let group = self.groups.at(slot.target());
                (groups[index], slices[index]) = (Some(group), group.slice_of(position));
            }
        }
        let (search, directory) = (self.search(), &*self.groups.directory);
        let mut bounds = [[0; 2]; BATCH_ROWS];
        for (bounds, &slice) in bounds.iter_mut().zip(&slices[..count]) {
            *bounds = [directory[slice], directory[slice + 1]];
        }
        let touch = |&[first, _]: &[u32; 2]| {
            let (before, last) = (first.max(1) as usize - 1, first as usize + SHORT_SLICE - 1);
            let end = |at: usize| search.ends.get(at).map_or(0, |&end| end as u64);
            search.entries[before].row
                ^ search.entries[first as usize].row
                ^ search.entries[last].row
                ^ end(before)
                ^ end(before + 1)
        };
        black_box(bounds[..count].iter().fold(0, |all, bounds| all ^ touch(bounds)));
        for index in 0..count {
            found[index] = Found::None;
            let (Some(group), Some(position)) = (groups[index], probes.position(index)) else {
                continue;
            };
            let Some(at) = search.last_match(&group.entries, position, bounds[index]) else {
                continue;
            };
            let entry = &search.entries[at];
            let is_alone =
                entry.is_shared == 0 || search.match_before(&group.entries, position, at).is_none();
            found[index] = if is_alone { Found::One } else { Found::Several };
            rows[index] = entry.row as usize;
        }
    }

    pub fn all_matches(&self, key: Piece, position: Option<Position>) -> Vec<usize> {
        let (Some(slot), Some(position)) = (self.groups.keys.find(key), position) else {
            return Vec::new();
        };
        let (group, search) = (self.groups.at(slot.target()), self.search());
        let bounds = [0, 1].map(|next| self.groups.directory[group.slice_of(position) + next]);
        let last = search.last_match(&group.entries, position, bounds);
        let matches =
            std::iter::successors(last, |&at| search.match_before(&group.entries, position, at));
        let mut rows: Vec<_> = matches.map(|at| search.entries[at].row as usize).collect();
        rows.reverse();
        rows
    }

    fn search(&self) -> Search<'_> {
        Search { rule: self.rule, entries: &self.groups.entries, ends: &self.groups.ends }
    }
}

/// The index as plain slices, which a loop can keep in registers.
struct Search<'a> {
    rule: Rule,
    entries: &'a [Entry],
    ends: &'a [Position],
}

impl Search<'_> {
    /// The last entry of `group` that matches, given the bounds of the slice that `position` is in.
    #[inline(always)]
    fn last_match(
        &self,
        group: &Range<usize>,
        position: Position,
        [first, end]: [u32; 2],
    ) -> Option<usize> {
        let (first, len) = (first as usize, (end - first) as usize);
        let after = first
            + if len <= SHORT_SLICE {
                let short = self.entries[first..][..SHORT_SLICE].iter().enumerate();
                short.map(|(at, entry)| usize::from((at < len) & (entry.start <= position))).sum()
            } else {
                self.entries[first..][..len].partition_point(|entry| entry.start <= position)
            };
        match self.rule {
            Rule::AsOf(rule) => self.last_as_of(rule, group, position, after),
            Rule::Between(_) => self.period_before(group, position, after),
        }
    }

    /// `after` is the first entry that starts after `position`.
    #[inline(always)]
    fn last_as_of(
        &self,
        rule: AsOf,
        group: &Range<usize>,
        position: Position,
        after: usize,
    ) -> Option<usize> {
        let start = |at: usize| group.contains(&at).then(|| self.entries[at].start);
        let before = after.wrapping_sub(1);
        Some(match rule.choose(position, start(before), || start(after))? {
            Neighbour::AtOrBefore => before,
            Neighbour::After if self.entries[after].is_shared == 0 => after,
            Neighbour::After => (after..).take_while(|&at| start(at) == start(after)).last()?,
        })
    }

    /// The match that comes before the match `at`.
    fn match_before(&self, group: &Range<usize>, position: Position, at: usize) -> Option<usize> {
        match self.rule {
            Rule::AsOf(_) => (group.start..at)
                .next_back()
                .filter(|&before| self.entries[before].start == self.entries[at].start),
            Rule::Between(_) => self.period_before(group, position, at),
        }
    }

    /// The last period before the entry `limit` that has not ended by `position`.
    #[inline(always)]
    fn period_before(
        &self,
        group: &Range<usize>,
        position: Position,
        limit: usize,
    ) -> Option<usize> {
        let mut at = (group.start..limit).next_back()?;
        while self.ends[at] < position {
            at = Some(self.entries[at].outer).filter(|&outer| outer != NO_ENTRY)? as usize;
        }
        Some(at)
    }
}
