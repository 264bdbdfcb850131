//! The look-up table: one side's rows, found by key.
//!
//! Rows lie one after another in an arena, in the order they came, and an [`Index`] points into
//! it. Keys are looked up a batch at a time, in passes that each make one memory access per key,
//! so that a table larger than the cache waits for many misses at once.

use std::hash::{BuildHasher, Hasher};
use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::RandomState;
use mrjoin_rows::Result;
use mrjoin_rows::batch::{BATCH_ROWS, Batch, load, load_short};
use mrjoin_rows::bytes::{Piece, Span};

use crate::arena::Arena;
use crate::index::{Guess, Index, Slot};
use crate::template::RowRef;

/// What the index and the links may need for one row.
const INDEX_BYTES_PER_ROW: usize = 24;
/// Lets pieces at the arena's end be read a vector at a time.
const SLACK: usize = 64;
const MAX_PLACE_SHIFT: u32 = 6;

/// Beyond this size, a pass that only touches rows pays for itself.
const CACHED_BYTES: usize = 256 << 10;

/// A batch of output rows is made before any is written, so their parts may be no longer than this.
pub const SHORT_ROW_BYTES: usize = 1 << 10;

/// What [`HashTable::find_all`] learned about one key.
#[derive(Clone, Copy, Default)]
pub struct Hit {
    pub slot: Option<Slot>,
    /// Whether the key has one short row, whose label and value follow.
    pub is_simple: bool,
    label: Span,
    value: Span,
}

/// One of several rows with a key. The links form a ring, so the last leads to the first.
#[derive(Clone, Copy)]
struct Link {
    row: usize,
    next: usize,
}

pub struct HashTable {
    arena: Arena,
    len: usize,
    rows: usize,
    /// The stored size of the longest row in the index.
    longest: usize,
    /// Rows before this offset are in the index.
    indexed: usize,
    index: Index,
    links: Vec<Link>,
    /// A bit for each place where a row could start, set once that row has matched.
    matched: Vec<AtomicU64>,
    /// Places are this power of two apart, which no row is shorter than. The fewer the bits, the
    /// more of them stay in cache.
    place_shift: u32,
    duplicate_keys: u64,
    hasher: RandomState,
}

impl HashTable {
    pub fn new(expected_bytes: usize) -> Result<Self> {
        Ok(Self {
            arena: Arena::new(expected_bytes + SLACK)?,
            len: 0,
            rows: 0,
            longest: 0,
            indexed: 0,
            index: Index::new()?,
            links: Vec::new(),
            matched: Vec::new(),
            place_shift: MAX_PLACE_SHIFT,
            duplicate_keys: 0,
            hasher: RandomState::default(),
        })
    }

    /// The memory that this takes once indexed.
    pub fn size(&self) -> usize {
        Self::size_of(self.len, self.rows)
    }

    pub fn size_of(stored_bytes: usize, rows: usize) -> usize {
        stored_bytes + rows * INDEX_BYTES_PER_ROW
    }

    pub fn row_count(&self) -> u64 {
        self.rows as u64
    }

    pub fn has_only_short_rows(&self) -> bool {
        self.longest <= SHORT_ROW_BYTES
    }

    pub fn duplicate_keys(&self) -> u64 {
        self.duplicate_keys
    }

    pub fn stored(&self) -> &[u8] {
        &self.arena[..self.len]
    }

    pub fn clear(&mut self) {
        (self.len, self.rows, self.indexed, self.duplicate_keys) = (0, 0, 0, 0);
        self.longest = 0;
        self.index.forget();
        self.links.clear();
        self.matched.clear();
    }

    /// Adds `rows` rows in their stored form. They can be found after [`Self::index`].
    pub fn append(&mut self, stored: &[u8], rows: usize) -> Result<()> {
        let end = self.len + stored.len();
        if end + SLACK > self.arena.len() {
            let mut larger = Arena::new(end * 2 + SLACK)?;
            larger[..self.len].copy_from_slice(self.stored());
            self.arena = larger;
        }
        self.arena[self.len..end].copy_from_slice(stored);
        self.len = end;
        self.rows += rows;
        Ok(())
    }

    /// Indexes the new rows. Returns one of them whose key had already matched, if there is one.
    pub fn index(&mut self) -> Result<Option<usize>> {
        let (mut late, first_new, mut shortest) = (None, self.indexed, usize::MAX);
        if self.index.make_room(self.rows)? {
            (self.indexed, self.duplicate_keys) = (0, 0);
            self.links.clear();
        }

        let mut pending = Vec::with_capacity(BATCH_ROWS.min(self.rows));
        while self.indexed < self.len {
            pending.clear();
            while self.indexed < self.len && pending.len() < BATCH_ROWS {
                let (row, next) = self.row_and_next(self.indexed);
                if !row.key.is_empty() {
                    pending.push((self.indexed, self.hash(row.key)));
                }
                shortest = shortest.min(next - self.indexed);
                self.longest = self.longest.max(next - self.indexed);
                self.indexed = next;
            }
            self.index.touch(pending.iter().map(|&(_, hash)| hash));
            for &(row, hash) in &pending {
                let first =
                    self.insert(row, hash).filter(|&first| first < first_new && row >= first_new);
                if first.is_some_and(|first| self.is_matched(first)) {
                    late = Some(row);
                }
            }
        }
        self.extend_marks(first_new, shortest.ilog2());
        Ok(late)
    }

    /// Makes room for the marks of the rows from `first_new` on, with places at most `shift` apart.
    fn extend_marks(&mut self, first_new: usize, shift: u32) {
        let mut marked = Vec::new();
        if shift < self.place_shift {
            marked.extend(
                self.offsets()
                    .take_while(|&row| row < first_new)
                    .filter(|&row| self.is_matched(row)),
            );
            self.matched.clear();
            self.place_shift = shift;
        }
        self.matched.resize_with((self.len >> self.place_shift) / 64 + 1, AtomicU64::default);
        marked.into_iter().for_each(|row| self.mark(Slot::row(row)));
    }

    /// Returns the first row with the same key, if this one is not.
    #[inline(always)]
    fn insert(&mut self, row: usize, hash: u64) -> Option<usize> {
        let (place, slot) = self
            .index
            .seek(hash, |slot| self.row(self.first_row(slot)).key.equals(self.row(row).key));
        let Some(slot) = slot else {
            self.index.set(place, hash, Slot::row(row));
            return None;
        };
        let (first, mut last) = (self.first_row(slot), slot.target());
        if !slot.has_several() {
            last = self.links.len();
            self.links.push(Link { row: first, next: last });
            self.duplicate_keys += 1;
        }
        let new = self.links.len();
        let next = std::mem::replace(&mut self.links[last].next, new);
        self.links.push(Link { row, next });
        self.index.set(place, hash, Slot::link(new));
        Some(first)
    }

    #[inline(always)]
    fn hash(&self, key: Piece) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(key.bytes());
        hasher.finish()
    }

    pub fn find(&self, key: Piece) -> Option<Slot> {
        self.index.seek(self.hash(key), |slot| self.row(self.first_row(slot)).key.equals(key)).1
    }

    /// Looks up the keys of at most [`BATCH_ROWS`] rows, and notes that those found have matched.
    #[inline(never)]
    pub fn find_all(&self, &batch: &Batch, hits: &mut [Hit]) {
        let (mut hashes, mut guesses) = ([0; BATCH_ROWS], [Guess::default(); BATCH_ROWS]);
        let (arena, guesses) = (&*self.arena, &mut guesses[..batch.rows.len()]);
        for (hash, row) in hashes.iter_mut().zip(batch.rows) {
            *hash = self.hash(batch.key(row));
        }
        self.index.guess_all(&hashes, guesses);
        if self.len > CACHED_BYTES {
            let touch = |guess: &Guess| {
                let row = guess.single_row().unwrap_or(0);
                arena[row] ^ arena[row + SLACK * 3 / 4] ^ u8::from(self.is_matched(row))
            };
            black_box(guesses.iter().fold(0, |all, guess| all ^ touch(guess)));
        }
        for ((hit, guess), row) in hits.iter_mut().zip(&*guesses).zip(batch.rows) {
            let key = batch.key(row);
            if let Some(at) = guess.single_row()
                && let Some(held) = load_short(&arena[at..], 0)
                && held.key.piece(&arena[at..]).equals(key)
            {
                *hit = Hit {
                    slot: Some(Slot::row(at)),
                    is_simple: held.value.len() <= SHORT_ROW_BYTES,
                    label: held.label,
                    value: held.value,
                };
            } else {
                let slot = if guess.is_absent() { None } else { self.find(batch.key(row)) };
                *hit = Hit { slot, ..Hit::default() };
            }
        }
        // Apart from the rest, as a first match is hard to predict and takes an atomic write.
        hits[..batch.rows.len()].iter().filter_map(|hit| hit.slot).for_each(|slot| self.mark(slot));
    }

    /// The label and value of a simple hit.
    #[inline(always)]
    pub fn shown(&self, hit: &Hit) -> [Piece<'_>; 2] {
        let at = hit.slot.map_or(0, Slot::target);
        [hit.label, hit.value].map(|span| Piece::within(&self.arena, at + span.start(), span.len()))
    }

    #[inline(always)]
    pub fn first_row(&self, slot: Slot) -> usize {
        if slot.has_several() {
            self.links[self.links[slot.target()].next].row
        } else {
            slot.target()
        }
    }

    /// The rows with one key, in the order they came.
    pub fn rows_of(&self, slot: Slot) -> impl Iterator<Item = usize> {
        let last = slot.target();
        let first = slot.has_several().then(|| self.links[last].next);
        let links = std::iter::successors(first, move |&link| {
            (link != last).then(|| self.links[link].next)
        });
        links.map(|link| self.links[link].row).chain((!slot.has_several()).then_some(last))
    }

    #[inline(always)]
    pub fn row(&self, at: usize) -> RowRef<'_> {
        self.row_and_next(at).0
    }

    #[inline(always)]
    fn row_and_next(&self, at: usize) -> (RowRef<'_>, usize) {
        let bytes = &self.arena[at..];
        let row = load(bytes, 0).expect("the arena has slack after its rows");
        (RowRef::of(&Batch { keys: bytes, values: bytes, rows: &[] }, &row), at + row.value.end())
    }

    /// Where each row is, in the order they came.
    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        let within = |at: usize| (at < self.len).then_some(at);
        std::iter::successors(within(0), move |&at| within(self.row_and_next(at).1))
    }

    /// Keys in no particular order, so that any stretch of them is a fair sample.
    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.index.slots().map(|slot| self.row(self.first_row(slot)).key.bytes())
    }

    #[inline(always)]
    fn matched_bit(&self, row: usize) -> (&AtomicU64, u64) {
        let place = row >> self.place_shift;
        (&self.matched[place / 64], 1 << (place % 64))
    }

    #[inline(always)]
    pub fn is_matched(&self, row: usize) -> bool {
        let (word, bit) = self.matched_bit(row);
        word.load(Relaxed) & bit != 0
    }

    /// Notes that the rows of a used slot have matched.
    #[inline(always)]
    pub fn mark(&self, slot: Slot) {
        let mark = |row| {
            let (word, bit) = self.matched_bit(row);
            word.fetch_or(bit, Relaxed);
        };
        if !self.is_matched(self.first_row(slot)) {
            self.rows_of(slot).for_each(mark);
        }
    }

    pub fn matched_count(&self) -> u64 {
        self.matched.iter().map(|word| u64::from(word.load(Relaxed).count_ones())).sum()
    }
}
