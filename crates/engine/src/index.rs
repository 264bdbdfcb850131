//! The index of the hash table.
//!
//! A group is one cache line: ten one-byte tags from the keys' hashes, then ten five-byte slots.
//! One vector comparison finds a key's slot, so the usual look-up has no branch to mispredict. A
//! full group overflows into the next.

use std::hint::black_box;

use mrjoin_rows::Result;
use wide::u8x16;

use crate::arena::{self, Arena};

type Group = [u8; 64];

const SLOTS: usize = 10;
const SLOT_BYTES: usize = 5;
/// The average at which a group rarely overflows.
const ROWS_PER_GROUP: usize = 5;
const UNUSED: u8 = 0;

/// Where a key's rows are: the offset of its only row, or the number of its last link.
#[derive(Clone, Copy)]
pub struct Slot(u64);

impl Slot {
    const SEVERAL: u64 = 1 << (SLOT_BYTES * 8 - 1);

    #[inline(always)]
    pub fn row(offset: usize) -> Self {
        Self(offset as u64)
    }

    pub fn link(number: usize) -> Self {
        Self(number as u64 | Self::SEVERAL)
    }

    #[inline(always)]
    pub fn has_several(self) -> bool {
        self.0 & Self::SEVERAL != 0
    }

    #[inline(always)]
    pub fn target(self) -> usize {
        (self.0 & (Self::SEVERAL - 1)) as usize
    }
}

/// The first slot in a key's own group that has its tag, or why there is none.
#[derive(Clone, Copy, Default)]
pub struct Guess(u64);

impl Guess {
    const ABSENT: u64 = u64::MAX;
    const OVERFLOWED: u64 = u64::MAX - 1;

    #[inline(always)]
    pub fn single_row(self) -> Option<usize> {
        (self.0 < Slot::SEVERAL).then_some(self.0 as usize)
    }

    #[inline(always)]
    pub fn is_absent(self) -> bool {
        self.0 == Self::ABSENT
    }
}

/// Where in the index a slot is.
#[derive(Clone, Copy)]
pub struct Place {
    group: usize,
    lane: usize,
}

pub struct Index {
    memory: Arena,
    group_count: usize,
}

impl Index {
    pub fn new() -> Result<Self> {
        Ok(Self { memory: arena::reserve(0)?, group_count: 0 })
    }

    /// Makes the next [`Self::make_room`] start afresh.
    pub fn forget(&mut self) {
        self.group_count = 0;
    }

    /// Makes room for `rows` rows in all. True if it had to grow, which empties it.
    pub fn make_room(&mut self, rows: usize) -> Result<bool> {
        if rows < self.group_count * ROWS_PER_GROUP {
            return Ok(false);
        }
        self.group_count = (rows / ROWS_PER_GROUP + 1).max(self.group_count * 2);
        let bytes = self.group_count * size_of::<Group>();
        match self.memory.get_mut(..bytes) {
            Some(used) => used.fill(0),
            None => self.memory = arena::reserve(bytes * 2)?,
        }
        Ok(true)
    }

    #[inline(always)]
    fn groups(&self) -> &[Group] {
        &self.memory.as_chunks().0[..self.group_count]
    }

    /// Brings the groups of `hashes` into the cache.
    pub fn touch(&self, hashes: impl Iterator<Item = u64>) {
        let groups = self.groups();
        black_box(hashes.fold(0, |all, hash| all ^ groups[home(groups, hash)][0]));
    }

    /// Looks only in each hash's own group, and compares no keys.
    #[inline(always)]
    pub fn guess_all(&self, hashes: &[u64], guesses: &mut [Guess]) {
        let groups = self.groups();
        for (guess, &hash) in guesses.iter_mut().zip(hashes) {
            let group = &groups[home(groups, hash)];
            let lanes = lanes_with(group, tag(hash));
            // With no such tag this reads the last slot, which is cheaper than a branch.
            let found = slot(group, (lanes | 1 << (SLOTS - 1)).trailing_zeros() as usize);
            let missing =
                if group[SLOTS - 1] == UNUSED { Guess::ABSENT } else { Guess::OVERFLOWED };
            *guess = Guess(std::hint::select_unpredictable(lanes != 0, found.0, missing));
        }
    }

    /// The slot with the tag of `hash` that is `wanted`, or else the place for a new one.
    #[inline(always)]
    pub fn seek(&self, hash: u64, wanted: impl Fn(Slot) -> bool) -> (Place, Option<Slot>) {
        let groups = self.groups();
        let mut group = home(groups, hash);
        loop {
            let mut lanes = lanes_with(&groups[group], tag(hash));
            while lanes != 0 {
                let lane = lanes.trailing_zeros() as usize;
                if wanted(slot(&groups[group], lane)) {
                    return (Place { group, lane }, Some(slot(&groups[group], lane)));
                }
                lanes &= lanes - 1;
            }
            match lanes_with(&groups[group], UNUSED) {
                0 => group = (group + 1) % groups.len(),
                unused => return (Place { group, lane: unused.trailing_zeros() as usize }, None),
            }
        }
    }

    #[inline(always)]
    pub fn set(&mut self, place: Place, hash: u64, slot: Slot) {
        let group: &mut Group = &mut self.memory.as_chunks_mut().0[place.group];
        group[place.lane] = tag(hash);
        group[SLOTS + place.lane * SLOT_BYTES..][..SLOT_BYTES]
            .copy_from_slice(&slot.0.to_le_bytes()[..SLOT_BYTES]);
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.groups().iter().flat_map(|group| {
            (0..SLOTS).filter(|&lane| group[lane] != UNUSED).map(|lane| slot(group, lane))
        })
    }
}

/// The high bits of a hash choose the group, and the low ones are the tag.
#[inline(always)]
fn home(groups: &[Group], hash: u64) -> usize {
    ((u128::from(hash) * groups.len() as u128) >> 64) as usize
}

#[inline(always)]
fn tag(hash: u64) -> u8 {
    (hash as u8).max(UNUSED + 1)
}

#[inline(always)]
fn lanes_with(group: &Group, tag: u8) -> u32 {
    let tags = u8x16::from_array(*group.first_chunk().expect("a group is longer than a vector"));
    tags.simd_eq(u8x16::splat(tag)).to_bitmask() & ((1 << SLOTS) - 1)
}

#[inline(always)]
fn slot(group: &Group, lane: usize) -> Slot {
    let word = group[SLOTS + lane * SLOT_BYTES..]
        .first_chunk()
        .expect("a group has spare bytes at its end");
    Slot(u64::from_le_bytes(*word) & ((1 << (SLOT_BYTES * 8)) - 1))
}
