//! Turns a map task's records into the lines that `sort` orders.
//!
//! `sort` pays for each line, so a spill has one line for all the records that share a sort key:
//!
//! ```text
//! sort-key END_OF_KEY tag (CR value)+ LF          if the key can be had from the sort key
//! sort-key END_OF_KEY tag (CR key CR value)+ LF   otherwise
//! ```
//!
//! CR is free for this because it ends a line of a program's output. The tag differs between any
//! two lines with the same sort key, so values never take part in a comparison.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use mrjoin_rows::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::order::END_OF_KEY;
use super::spills::{SpillShare, Spills};

pub const ITEM_MARK: u8 = b'\r';

/// The length of a shuffled tag, in hexadecimal digits.
const SHUFFLED_TAG: usize = 12;

/// `sort` holds this many whole lines as it merges, whatever its memory. So a frequent key's line
/// is ended early, by a spill.
const LINES_MERGED: usize = 16;

#[derive(Clone, Copy)]
pub struct SpillOptions {
    pub partitions: usize,
    /// Whether each record's key is written out beside its value.
    pub carries_keys: bool,
    /// Gives each record a line of its own, with a random tag.
    pub shuffle_seed: Option<u64>,
    /// Bytes of records to hold before a spill.
    pub capacity: usize,
}

/// The records that will share a line. Offsets fit since the capacity and lines are bounded.
struct Group {
    key_start: u32,
    key_length: u32,
    partition: u32,
    records: u32,
    /// The size of its items; during a spill, where its next item goes.
    cursor: u32,
}

struct Record {
    group: u32,
    length: u32,
}

pub struct Collector<'a> {
    spills: &'a Spills,
    options: SpillOptions,
    map_number: usize,
    hasher: RandomState,
    /// Indexes into `groups`.
    table: HashTable<u32>,
    groups: Vec<Group>,
    sort_keys: Vec<u8>,
    /// In order of arrival, with their bytes end to end in `items`.
    records: Vec<Record>,
    items: Vec<u8>,
    lines: Vec<u8>,
    spills_written: usize,
    lines_written: u64,
}

impl Group {
    fn sort_key<'a>(&self, sort_keys: &'a [u8]) -> &'a [u8] {
        &sort_keys[self.key_start as usize..][..self.key_length as usize]
    }
}

impl<'a> Collector<'a> {
    pub fn new(spills: &'a Spills, options: SpillOptions, map_number: usize) -> Self {
        Self {
            spills,
            options,
            map_number,
            hasher: RandomState::default(),
            table: HashTable::new(),
            groups: Vec::new(),
            sort_keys: Vec::new(),
            records: Vec::new(),
            items: Vec::new(),
            lines: Vec::new(),
            spills_written: 0,
            lines_written: 0,
        }
    }

    #[inline]
    pub fn add(
        &mut self,
        partition: usize,
        sort_key: &[u8],
        key: &[u8],
        value: &[u8],
    ) -> Result<()> {
        let group = self.group_for(partition as u32, sort_key);
        let start = self.items.len();
        if self.options.carries_keys {
            self.items.push(ITEM_MARK);
            self.items.extend_from_slice(key);
        }
        self.items.push(ITEM_MARK);
        self.items.extend_from_slice(value);
        let length = (self.items.len() - start) as u32;
        self.records.push(Record { group, length });
        let group = &mut self.groups[group as usize];
        group.cursor += length;
        group.records += 1;
        let is_long = group.cursor as usize >= self.options.capacity / LINES_MERGED;

        let buffered = self.items.len()
            + self.sort_keys.len()
            + size_of_val(&self.records[..])
            + size_of_val(&self.groups[..]);
        if is_long || buffered >= self.options.capacity { self.spill() } else { Ok(()) }
    }

    #[inline]
    fn group_for(&mut self, partition: u32, sort_key: &[u8]) -> u32 {
        let Self { table, groups, sort_keys, hasher, .. } = self;
        let next = groups.len() as u32;
        if self.options.shuffle_seed.is_none() {
            let identity = |index: &u32| {
                let group = &groups[*index as usize];
                (group.partition, group.sort_key(sort_keys))
            };
            let hash = hasher.hash_one((partition, sort_key));
            if let Some(known) = table.find(hash, |index| identity(index) == (partition, sort_key))
            {
                return *known;
            }
            table.insert_unique(hash, next, |index| hasher.hash_one(identity(index)));
        }
        let (key_start, key_length) = (sort_keys.len() as u32, sort_key.len() as u32);
        groups.push(Group { key_start, key_length, partition, records: 0, cursor: 0 });
        sort_keys.extend_from_slice(sort_key);
        next
    }

    pub fn finish(mut self) -> Result<()> {
        if self.records.is_empty() { Ok(()) } else { self.spill() }
    }

    #[cold]
    fn spill(&mut self) -> Result<()> {
        let mut tag = match self.options.shuffle_seed {
            Some(_) => vec![0; SHUFFLED_TAG],
            None => [self.map_number, self.spills_written].map(sortable_number).concat(),
        };
        let head_length = 1 + tag.len();
        let line_length =
            |group: &Group| (group.key_length + group.cursor) as usize + head_length + 1;

        // This is a counting sort in three passes. The first finds where each partition starts.
        let mut shares = vec![SpillShare::default(); self.options.partitions];
        for group in &self.groups {
            let share = &mut shares[group.partition as usize];
            share.bytes += line_length(group);
            share.records += u64::from(group.records);
        }
        let mut total = 0;
        let mut next_line = Vec::with_capacity(shares.len());
        for share in &shares {
            next_line.push(total);
            total += share.bytes;
        }
        self.lines.resize(total.max(self.lines.len()), 0);

        // The second writes the sort key, tag and LF of each line, with a gap for its items.
        for group in &mut self.groups {
            if let Some(seed) = self.options.shuffle_seed {
                shuffle_tag(&mut tag, seed, self.map_number, self.lines_written);
            }
            self.lines_written += 1;
            let mut at = next_line[group.partition as usize];
            let end = at + line_length(group);
            next_line[group.partition as usize] = end;
            for piece in [group.sort_key(&self.sort_keys), &[END_OF_KEY], &tag] {
                self.lines[at..at + piece.len()].copy_from_slice(piece);
                at += piece.len();
            }
            self.lines[end - 1] = b'\n';
            group.cursor = at as u32;
        }
        // The third copies the items into those gaps, in their order of arrival.
        let mut items = &self.items[..];
        for record in &self.records {
            let (item, rest) = items.split_at(record.length as usize);
            let cursor = &mut self.groups[record.group as usize].cursor;
            self.lines[*cursor as usize..][..item.len()].copy_from_slice(item);
            *cursor += record.length;
            items = rest;
        }

        self.table.clear();
        self.groups.clear();
        self.sort_keys.clear();
        self.records.clear();
        self.items.clear();
        self.spills_written += 1;
        self.spills.add(&self.lines[..total], &shares)
    }
}

/// Digits after their count, so that byte order is numeric order.
fn sortable_number(number: usize) -> Vec<u8> {
    let digits = number.to_string().into_bytes();
    [vec![b'a' + digits.len() as u8], digits].concat()
}

fn shuffle_tag(tag: &mut [u8], seed: u64, map_number: usize, line: u64) {
    let position = (map_number as u128) << 64 | u128::from(line);
    let hash = xxh3_64_with_seed(&position.to_le_bytes(), seed);
    for (place, digit) in tag.iter_mut().enumerate() {
        *digit = b'a' + (hash >> (4 * place) & 15) as u8;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spill_has_one_line_per_partition_and_sort_key() {
        let spills = Spills::create(&std::env::temp_dir()).unwrap();
        let options =
            SpillOptions { partitions: 3, carries_keys: false, shuffle_seed: None, capacity: 999 };
        let mut collector = Collector::new(&spills, options, 12);
        for (partition, key, value) in [(2, "k", "z"), (0, "k", "x"), (2, "j", ""), (2, "k", "a")] {
            collector.add(partition, key.as_bytes(), key.as_bytes(), value.as_bytes()).unwrap();
        }
        collector.finish().unwrap();

        assert!(spills.take(1).is_none());
        let (partition, mut lines) = (spills.take(2).unwrap(), Vec::new());
        spills.copy(&partition, &mut lines).unwrap();
        assert_eq!((partition.records, &lines[..]), (3, &b"k\x01c12b0\rz\ra\nj\x01c12b0\r\n"[..]));
    }

    #[test]
    fn a_frequent_key_does_not_make_a_long_line() {
        let spills = Spills::create(&std::env::temp_dir()).unwrap();
        let options =
            SpillOptions { partitions: 1, carries_keys: false, shuffle_seed: None, capacity: 1600 };
        let mut collector = Collector::new(&spills, options, 0);
        (0..1000).for_each(|_| collector.add(0, b"k", b"k", b"some value").unwrap());
        collector.finish().unwrap();

        let (partition, mut lines) = (spills.take(0).unwrap(), Vec::new());
        spills.copy(&partition, &mut lines).unwrap();
        assert_eq!(partition.records, 1000);
        assert!(lines.split(|&byte| byte == b'\n').all(|line| line.len() < 120));
    }
}
