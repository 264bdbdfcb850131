//! Finds the as-of and interval matches among a table's rows.
//!
//! Each key has a group of entries, sorted by position. A binary search of a large group would
//! miss the cache at most of its steps. So a group's span is cut into as many equal slices as it
//! has entries, and a directory says where each slice starts. The search is then within one slice,
//! which has an entry or two if the positions are spread evenly, and all of them at worst.

use std::hint::black_box;
use std::ops::Range;

use foldhash::HashMap;
use mrjoin_rows::Result;
use mrjoin_rows::batch::BATCH_ROWS;
use mrjoin_rows::bytes::{Buffer, Piece};
use mrjoin_rows::pipeline::run_in_order;
use mrjoin_rows::position::Position;
use mrjoin_rows::stored::store;

use super::spec::{AsOf, LookupSpec, Neighbour, RangeSpec, Rule, end_of};
use super::table::Found;
use super::tuples::Probes;
use crate::hash_table::{HashTable, Hit};

/// Entries are counted in 32 bits, so a longer table goes through the sorter.
pub const MOST_ROWS: usize = u32::MAX as usize;
const NO_ENTRY: u32 = u32::MAX;
const GROUPS_PER_TASK: usize = 64;

#[derive(Clone, Copy, Default)]
struct Entry {
    start: Position,
    /// Where its row is in the table.
    row: usize,
    /// Among periods, the nearest earlier entry that ends later than this one.
    outer: u32,
    /// Whether a row that this entry matches may have another match.
    is_shared: bool,
}

#[derive(Default)]
struct Group {
    entries: Range<usize>,
    /// Where the first slice starts. Each is `1 << shift` long.
    origin: Position,
    shift: u32,
}

pub struct RangeIndex {
    rule: Rule,
    /// Gives each key the number of its group.
    keys: HashTable,
    groups: Vec<Group>,
    entries: Vec<Entry>,
    /// The end of each entry's period, if they are periods.
    ends: Vec<Position>,
    /// For each slice, the first entry that is in it or after it. A group's slices have the same
    /// numbers as its entries.
    directory: Vec<u32>,
    pub may_match_twice: bool,
}

impl RangeIndex {
    pub fn new(
        spec: &LookupSpec,
        range: &RangeSpec,
        rows: &HashTable,
        threads: usize,
    ) -> Result<Self> {
        let (keys, mut groups, mut entries) = group_by_key(spec, range, rows)?;
        let (mut rest, mut tasks) = (&mut entries[..], groups.chunks(GROUPS_PER_TASK));
        let next = |_: &mut ()| {
            let mut own = |group: &Group| rest.split_off_mut(..group.entries.len());
            Ok(tasks.next().map(|groups| groups.iter().flat_map(&mut own).collect::<Vec<_>>()))
        };
        run_in_order(&mut vec![(); threads], next, |(), groups, _| {
            groups.into_iter().for_each(|it| it.sort_unstable_by_key(|it| (it.start, it.row)));
            Ok(())
        })?;

        let (mut directory, mut ends) = (Vec::with_capacity(entries.len() + 1), Vec::new());
        if let Rule::Between(end) = range.rule {
            ends.reserve_exact(entries.len());
            for batch in entries.chunks(BATCH_ROWS) {
                rows.touch(batch.iter().map(|entry| entry.row));
                ends.extend(batch.iter().map(|entry| end_of(end, rows.row(entry.row).label)));
            }
        }
        for group in &mut groups {
            group.add_slices(&entries, &mut directory);
            match range.rule {
                Rule::AsOf(_) => mark_ties(&mut entries[group.entries.clone()]),
                Rule::Between(_) => link_periods(group.entries.clone(), &mut entries, &ends),
            }
        }
        directory.push(entries.len() as u32);
        let may_match_twice = entries.iter().any(|entry| entry.is_shared);
        Ok(Self { rule: range.rule, keys, groups, entries, ends, directory, may_match_twice })
    }

    /// Says how many matches each probe has, and where the row is if it has one. Each pass makes
    /// one access to memory for each probe, so that they wait together.
    pub fn find_all(&self, probes: &Probes, found: &mut [Found], rows: &mut [usize]) {
        let (mut hits, count) = ([Hit::default(); BATCH_ROWS], probes.batch().rows.len());
        self.keys.locate_all::<false>(&probes.batch(), &mut hits);
        let (mut groups, mut slices) = ([None; BATCH_ROWS], [0; BATCH_ROWS]);
        for (index, hit) in hits[..count].iter().enumerate() {
            if let (Some(slot), Some(position)) = (hit.slot, probes.position(index)) {
                let group = self.group_at(slot.target());
                (groups[index], slices[index]) = (Some(group), group.slice_of(position));
            }
        }
        let mut bounds = [[0; 2]; BATCH_ROWS];
        if !self.entries.is_empty() {
            for (bounds, &slice) in bounds.iter_mut().zip(&slices[..count]) {
                *bounds = [self.directory[slice], self.directory[slice + 1]];
            }
            let touch = |&[first, end]: &[u32; 2]| {
                let (before, last) = (first.max(1) as usize - 1, end.max(1) as usize - 1);
                let period_end = self.ends.get(before).map_or(0, |&end| end as usize);
                self.entries[before].row ^ self.entries[last].row ^ period_end
            };
            black_box(bounds[..count].iter().fold(0, |all, bounds| all ^ touch(bounds)));
        }
        for index in 0..count {
            found[index] = Found::None;
            let (Some(group), Some(position)) = (groups[index], probes.position(index)) else {
                continue;
            };
            let after = self.first_after(position, bounds[index]);
            let Some(at) = self.last_match(group, position, after) else { continue };
            let is_alone =
                !self.entries[at].is_shared || self.match_before(group, position, at).is_none();
            found[index] = if is_alone { Found::One } else { Found::Several };
            rows[index] = self.entries[at].row;
        }
    }

    pub fn all_matches(&self, key: Piece, position: Option<Position>) -> Vec<usize> {
        let (Some(slot), Some(position)) = (self.keys.find(key), position) else {
            return Vec::new();
        };
        let group = self.group_at(slot.target());
        let slice = group.slice_of(position);
        let after = self.first_after(position, [self.directory[slice], self.directory[slice + 1]]);
        let last = self.last_match(group, position, after);
        let matches = std::iter::successors(last, |&at| self.match_before(group, position, at));
        let mut rows: Vec<_> = matches.map(|at| self.entries[at].row).collect();
        rows.reverse();
        rows
    }

    #[inline(always)]
    fn group_at(&self, key_row: usize) -> &Group {
        let number = self.keys.row(key_row).value.bytes().try_into().expect("it was stored so");
        &self.groups[u32::from_le_bytes(number) as usize]
    }

    /// The first entry that starts after `position`, given the bounds of that position's slice.
    #[inline(always)]
    fn first_after(&self, position: Position, [first, end]: [u32; 2]) -> usize {
        let slice = &self.entries[first as usize..end as usize];
        first as usize + slice.partition_point(|entry| entry.start <= position)
    }

    #[inline(always)]
    fn last_match(&self, group: &Group, position: Position, after: usize) -> Option<usize> {
        match self.rule {
            Rule::AsOf(rule) => self.last_as_of(rule, group, position, after),
            Rule::Between(_) => self.period_before(group, position, after),
        }
    }

    #[inline(always)]
    fn last_as_of(
        &self,
        rule: AsOf,
        group: &Group,
        position: Position,
        after: usize,
    ) -> Option<usize> {
        let start = |at: usize| group.entries.contains(&at).then(|| self.entries[at].start);
        let before = after.wrapping_sub(1);
        Some(match rule.choose(position, start(before), || start(after))? {
            Neighbour::AtOrBefore => before,
            Neighbour::After if !self.entries[after].is_shared => after,
            Neighbour::After => (after..).take_while(|&at| start(at) == start(after)).last()?,
        })
    }

    /// The match that comes before the match `at`.
    fn match_before(&self, group: &Group, position: Position, at: usize) -> Option<usize> {
        match self.rule {
            Rule::AsOf(_) => (group.entries.start..at)
                .next_back()
                .filter(|&before| self.entries[before].start == self.entries[at].start),
            Rule::Between(_) => self.period_before(group, position, at),
        }
    }

    /// The last period before the entry `limit` that has not ended by `position`.
    #[inline(always)]
    fn period_before(&self, group: &Group, position: Position, limit: usize) -> Option<usize> {
        let mut at = (group.entries.start..limit).next_back()?;
        while self.ends[at] < position {
            at = Some(self.entries[at].outer).filter(|&outer| outer != NO_ENTRY)? as usize;
        }
        Some(at)
    }
}

impl Group {
    #[inline(always)]
    fn slice_of(&self, position: Position) -> usize {
        let slice = position.max(self.origin).abs_diff(self.origin) >> self.shift;
        self.entries.start + slice.min(self.entries.len() as u128 - 1) as usize
    }

    fn add_slices(&mut self, all_entries: &[Entry], directory: &mut Vec<u32>) {
        let entries = &all_entries[self.entries.clone()];
        // An open start would stretch the first slice over all the others.
        let first = entries.iter().find(|entry| entry.start > Position::MIN);
        self.origin = first.unwrap_or(&entries[0]).start;
        let span = entries[entries.len() - 1].start.abs_diff(self.origin);
        self.shift = (span / entries.len() as u128).bit_width().min(u128::BITS - 1);
        for (at, entry) in self.entries.clone().zip(entries) {
            directory.resize(directory.len().max(self.slice_of(entry.start) + 1), at as u32);
        }
        directory.resize(self.entries.end, self.entries.end as u32);
    }
}

/// The table of keys, their groups, and each group's entries in the order they came.
fn group_by_key(
    spec: &LookupSpec,
    range: &RangeSpec,
    rows: &HashTable,
) -> Result<(HashTable, Vec<Group>, Vec<Entry>)> {
    let usable_rows = || {
        rows.offsets().filter_map(|at| {
            let row = rows.row(at);
            let key = Some(spec.own_key(row.key)).filter(|key| !key.is_empty())?;
            Some((key, Entry { start: range.start_of(row.label)?, row: at, ..Entry::default() }))
        })
    };
    let (mut numbers, mut stored_keys) = (HashMap::default(), Buffer::default());
    let (mut sizes, mut owners) = (Vec::new(), Vec::with_capacity(rows.rows));
    for (key, _) in usable_rows() {
        let number = *numbers.entry(key.bytes()).or_insert_with(|| {
            let number = sizes.len() as u32;
            let value = number.to_le_bytes();
            store(key, None, Piece::EMPTY, [Piece::new(&value)], [()], &mut stored_keys);
            sizes.push(0);
            number
        });
        sizes[number as usize] += 1;
        owners.push(number);
    }
    drop(numbers);
    let mut keys = HashTable::new(stored_keys.len())?;
    keys.append(stored_keys.bytes(), sizes.len())?;
    keys.index()?;

    let mut start = 0;
    let empty_group = |size: usize| {
        start += size;
        Group { entries: start - size..start - size, ..Group::default() }
    };
    let mut groups: Vec<_> = sizes.into_iter().map(empty_group).collect();
    let mut entries = vec![Entry::default(); owners.len()];
    for ((_, entry), owner) in usable_rows().zip(owners) {
        let end = &mut groups[owner as usize].entries.end;
        entries[*end] = entry;
        *end += 1;
    }
    Ok((keys, groups, entries))
}

fn mark_ties(entries: &mut [Entry]) {
    for tied in entries.chunk_by_mut(|one, next| one.start == next.start) {
        let is_shared = tied.len() > 1;
        tied.iter_mut().for_each(|entry| entry.is_shared = is_shared);
    }
}

/// Links each period to its `outer` one, and marks those that start within an earlier one.
fn link_periods(group: Range<usize>, entries: &mut [Entry], ends: &[Position]) {
    let (mut outers, mut latest_end) = (Vec::<usize>::new(), None);
    for at in group {
        while outers.pop_if(|&mut outer| ends[outer] <= ends[at]).is_some() {}
        entries[at].outer = outers.last().map_or(NO_ENTRY, |&outer| outer as u32);
        entries[at].is_shared = latest_end >= Some(entries[at].start);
        latest_end = latest_end.max(Some(ends[at]));
        outers.push(at);
    }
}
