//! Sorts as many stored rows as fit in memory, keeping equal ones in their order.
//!
//! Rows are sorted by a word that holds seven bytes of the key. Those that tie are sorted by the next
//! seven, and so on; those whose whole keys tie go on to their orders in the same way.

use std::io::Read;

use mrjoin_rows::Result;
use mrjoin_rows::batch::{BATCH_ROWS, Batch, Row};
use mrjoin_rows::bytes::{Buffer, Span};
use mrjoin_rows::stored::load;

/// Below this many rows, counting passes cost more than comparisons.
const MIN_RADIX_ROWS: usize = 256;
/// Rows that are still tied after this many words are sooner sorted by comparing them whole.
const MOST_WORDS: usize = 12;

/// The part of a row that is being sorted on.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Key,
    Order,
}

impl Field {
    #[inline(always)]
    pub fn of(self, row: &Row) -> Span {
        if self == Self::Key { row.key } else { row.order }
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    word: u64,
    /// Where the row is stored, which also tells which came first.
    at: u32,
}

#[derive(Default)]
pub struct Run {
    bytes: Buffer,
    entries: Vec<Entry>,
    spare: Vec<Entry>,
}

impl Run {
    /// Loads `len` bytes of rows whose `field` agrees in its first `depth` bytes, and sorts them.
    pub fn sort(
        &mut self,
        mut source: impl Read,
        len: usize,
        field: Field,
        depth: usize,
    ) -> Result<()> {
        self.bytes.clear();
        source.read_exact(&mut self.bytes.room(len)[..len])?;
        self.bytes.advance(len);
        let (base, mut at, mut has_orders) = (self.bytes.padded(), 0, false);
        self.entries.clear();
        while let Some(row) = load(self.bytes.bytes(), at) {
            self.entries
                .push(Entry { word: field.of(&row).piece(base).sort_word(depth), at: at as u32 });
            has_orders |= !row.order.is_empty();
            at = row.value.end();
        }
        // Each item is some tied entries, where their words were taken, and how many they have had.
        let mut unsorted = vec![(0..self.entries.len(), field, depth, 1)];
        while let Some((range, field, depth, words)) = unsorted.pop() {
            let mut start = range.start;
            let entries = &mut self.entries[range];
            sort_by_word(entries, &mut self.spare);
            for tied in entries.chunk_by_mut(|a, b| a.word == b.word) {
                let range = start..start + tied.len();
                start = range.end;
                if tied.len() == 1 {
                    continue;
                }
                let has_more_bytes = tied[0].word & 0xff == 8;
                if has_more_bytes && words == MOST_WORDS {
                    sort_by_comparing(tied, base, field, depth);
                    continue;
                }
                let (field, depth, words) = if has_more_bytes {
                    (field, depth + 7, words + 1)
                } else if field == Field::Key && has_orders {
                    (Field::Order, 0, 1)
                } else {
                    continue;
                };
                for entry in tied {
                    entry.word = field.of(&row_at(base, entry)).piece(base).sort_word(depth);
                }
                unsorted.push((range, field, depth, words));
            }
        }
        Ok(())
    }

    /// Visits the sorted rows. Neighbours with one key share its span, and so can share a look-up.
    pub fn each_batch(&self, mut visit: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
        let (base, mut rows) = (self.bytes.padded(), [Row::default(); BATCH_ROWS]);
        for entries in self.entries.chunks(BATCH_ROWS) {
            let mut key = Span::default();
            for (slot, entry) in rows.iter_mut().zip(entries) {
                let row = row_at(base, entry);
                if !row.key.piece(base).equals(key.piece(base)) {
                    key = row.key;
                }
                *slot = Row { key, ..row };
            }
            visit(&Batch { keys: base, values: base, rows: &rows[..entries.len()] })?;
        }
        Ok(())
    }
}

#[inline(always)]
fn row_at(base: &[u8], entry: &Entry) -> Row {
    load(base, entry.at as usize).expect("entries point at rows")
}

#[inline(never)]
fn sort_by_comparing(entries: &mut [Entry], base: &[u8], field: Field, depth: usize) {
    entries.sort_unstable_by_key(|entry| {
        let row = row_at(base, entry);
        (&field.of(&row).of(base)[depth..], row.order.of(base), entry.at)
    });
}

/// A stable radix sort, lowest byte first, which skips the bytes that all words share.
fn sort_by_word(entries: &mut [Entry], spare: &mut Vec<Entry>) {
    if entries.len() < MIN_RADIX_ROWS {
        // As one number, the pair is compared without a branch.
        return entries.sort_unstable_by_key(|it| u128::from(it.word) << 32 | u128::from(it.at));
    }
    if spare.len() < entries.len() {
        spare.resize(entries.len(), Entry::default());
    }
    let varying = entries.iter().fold(0, |bits, entry| bits | entry.word ^ entries[0].word);
    let (mut to, mut from, mut in_spare) = (&mut spare[..entries.len()], entries, false);
    for shift in (0..64).step_by(8).filter(|shift| (varying >> shift) as u8 != 0) {
        let digit = |entry: &Entry| usize::from((entry.word >> shift) as u8);
        // First how many entries have each digit, and then where the next of them goes.
        let mut next = [0u32; 256];
        for entry in from.iter() {
            next[digit(entry)] += 1;
        }
        let mut start = 0;
        for count in &mut next {
            start += std::mem::replace(count, start);
        }
        for entry in from.iter() {
            to[next[digit(entry)] as usize] = *entry;
            next[digit(entry)] += 1;
        }
        (from, to, in_spare) = (to, from, !in_spare);
    }
    if in_spare {
        to.copy_from_slice(from);
    }
}
