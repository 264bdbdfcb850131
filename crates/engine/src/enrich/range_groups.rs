//! Builds what a [`RangeIndex`](super::range_index::RangeIndex) searches.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;
use mrjoin_rows::Result;
use mrjoin_rows::batch::BATCH_ROWS;
use mrjoin_rows::bytes::{Buffer, Piece};
use mrjoin_rows::pipeline::run_in_order;
use mrjoin_rows::position::Position;
use mrjoin_rows::stored::store;

use super::spec::{LookupSpec, RangeSpec, Rule, end_of};
use crate::arena::Array;
use crate::hash_table::HashTable;

/// A slice with up to this many entries is searched by counting, which takes no branch.
pub const SHORT_SLICE: usize = 3;
/// Entries are counted in 32 bits, so a longer table goes through the sorter.
pub const MOST_ROWS: usize = u32::MAX as usize - SHORT_SLICE;
pub const NO_ENTRY: u32 = u32::MAX;
const GROUPS_PER_TASK: usize = 64;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    pub start: Position,
    /// Where its row is in the table.
    pub row: u64,
    /// Among periods, the nearest earlier entry that ends later than this one.
    pub outer: u32,
    /// 1 if a row that this entry matches may have another match.
    pub is_shared: u32,
}

/// The entries of one key.
#[derive(Default)]
pub struct Group {
    pub entries: Range<usize>,
    /// Where the first slice starts. Each is `1 << shift` long.
    origin: Position,
    shift: u32,
}

pub struct Groups {
    /// Gives each key the number of its group.
    pub keys: HashTable,
    groups: Vec<Group>,
    /// A [`SHORT_SLICE`] of unused ones follows them, here and in the directory.
    pub entries: Array<Entry>,
    /// The end of each entry's period, if they are periods.
    pub ends: Array<Position>,
    /// For each slice, the first entry that is in it or after it. A group's slices have the same
    /// numbers as its entries.
    pub directory: Array<u32>,
    pub has_shared_entries: bool,
}

impl Groups {
    pub fn new(
        spec: &LookupSpec,
        range: &RangeSpec,
        rows: &HashTable,
        threads: usize,
    ) -> Result<Self> {
        let (keys, mut groups, mut entries) = group_by_key(spec, range, rows)?;
        let (count, has_ends) =
            (entries.len() - SHORT_SLICE, matches!(range.rule, Rule::Between(_)));
        let mut ends = Array::new(if has_ends { count } else { 0 })?;
        let mut directory = Array::new(entries.len())?;
        directory[count..].fill(count as u32);

        let (mut tasks, has_shared_entries) =
            (groups.chunks_mut(GROUPS_PER_TASK), AtomicBool::new(false));
        let mut rest = (&mut entries[..], &mut ends[..], &mut directory[..]);
        let mut parts_of = |len: usize| {
            let ends = rest.1.split_off_mut(..len).unwrap_or_default();
            Some((rest.0.split_off_mut(..len)?, ends, rest.2.split_off_mut(..len)?))
        };
        let next = |_: &mut ()| {
            let Some(groups) = tasks.next() else { return Ok(None) };
            let parts: Vec<_> = groups.iter().flat_map(|it| parts_of(it.entries.len())).collect();
            Ok(Some((parts, groups)))
        };
        run_in_order(&mut vec![(); threads], next, |(), (parts, groups), _| {
            for (group, (entries, ends, directory)) in groups.iter_mut().zip(parts) {
                entries.sort_unstable_by_key(|entry| (entry.start, entry.row));
                group.cut_slices(entries, directory);
                if let Rule::Between(end) = range.rule {
                    for (entries, ends) in
                        entries.chunks(BATCH_ROWS).zip(ends.chunks_mut(BATCH_ROWS))
                    {
                        rows.touch(entries.iter().map(|entry| entry.row as usize));
                        for (entry, own_end) in entries.iter().zip(ends) {
                            *own_end = end_of(end, rows.row(entry.row as usize).label);
                        }
                    }
                    link_periods(group.entries.start, entries, ends);
                } else {
                    mark_ties(entries);
                }
                if entries.iter().any(|entry| entry.is_shared != 0) {
                    has_shared_entries.store(true, Relaxed);
                }
            }
            Ok(())
        })?;
        Ok(Self {
            keys,
            groups,
            entries,
            ends,
            directory,
            has_shared_entries: has_shared_entries.into_inner(),
        })
    }

    /// The group of the key whose row is at this place in `keys`.
    #[inline(always)]
    pub fn at(&self, key_row: usize) -> &Group {
        let number = self.keys.row(key_row).value.bytes().try_into().expect("it was stored so");
        &self.groups[u32::from_le_bytes(number) as usize]
    }
}

impl Group {
    #[inline(always)]
    pub fn slice_of(&self, position: Position) -> usize {
        let slice = position.max(self.origin).abs_diff(self.origin) >> self.shift;
        self.entries.start + slice.min(self.entries.len() as u128 - 1) as usize
    }

    /// Fills in the group's part of the `directory`, given its sorted `entries`.
    fn cut_slices(&mut self, entries: &[Entry], directory: &mut [u32]) {
        // An open start would stretch the first slice over all the others.
        let first = entries.iter().find(|entry| entry.start > Position::MIN);
        self.origin = first.unwrap_or(&entries[0]).start;
        let span = entries[entries.len() - 1].start.abs_diff(self.origin);
        self.shift = (span / entries.len() as u128).bit_width().min(u128::BITS - 1);
        directory.fill(self.entries.end as u32);
        for (at, entry) in self.entries.clone().zip(entries).rev() {
            directory[self.slice_of(entry.start) - self.entries.start] = at as u32;
        }
        // An empty slice starts where the next one does.
        directory.iter_mut().rfold(u32::MAX, |next, first| {
            *first = next.min(*first);
            *first
        });
    }
}

/// The table of keys, their groups, and each group's entries in the order they came.
fn group_by_key(
    spec: &LookupSpec,
    range: &RangeSpec,
    rows: &HashTable,
) -> Result<(HashTable, Vec<Group>, Array<Entry>)> {
    let usable_rows = || {
        rows.offsets().filter_map(|at| {
            let row = rows.row(at);
            let key = Some(spec.own_key(row.key)).filter(|key| !key.is_empty())?;
            Some((
                key,
                Entry { start: range.start_of(row.label)?, row: at as u64, ..Entry::zeroed() },
            ))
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
    let mut array = Array::new(owners.len() + SHORT_SLICE)?;
    let entries = &mut *array;
    for ((_, entry), owner) in usable_rows().zip(owners) {
        let end = &mut groups[owner as usize].entries.end;
        entries[*end] = entry;
        *end += 1;
    }
    Ok((keys, groups, array))
}

fn mark_ties(entries: &mut [Entry]) {
    for tied in entries.chunk_by_mut(|one, next| one.start == next.start) {
        let is_shared = u32::from(tied.len() > 1);
        tied.iter_mut().for_each(|entry| entry.is_shared = is_shared);
    }
}

/// Links each period of a group to its `outer` one, and marks those that start within an earlier
/// one. The group's entries have the numbers from `first` on.
fn link_periods(first: usize, entries: &mut [Entry], ends: &[Position]) {
    let (mut outers, mut latest_end) = (Vec::<usize>::new(), None);
    for (at, entry) in entries.iter_mut().enumerate() {
        while outers.pop_if(|&mut outer| ends[outer] <= ends[at]).is_some() {}
        entry.outer = outers.last().map_or(NO_ENTRY, |&outer| (first + outer) as u32);
        entry.is_shared = u32::from(latest_end >= Some(entry.start));
        latest_end = latest_end.max(Some(ends[at]));
        outers.push(at);
    }
}
