//! The hash table: the build side's rows, found by key.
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
use mrjoin_rows::batch::{BATCH_ROWS, Batch};
use mrjoin_rows::bytes::{Piece, Span};
use mrjoin_rows::stored::{SHORT_HEADER, load, load_short};

use crate::arena::{self, Arena};
use crate::index::{Guess, Index, Slot};
use crate::row_ref::RowRef;

/// What the index and the links may need for one row.
const INDEX_BYTES_PER_ROW: usize = 24;
/// Lets pieces at the arena's end be read a vector at a time.
const SLACK: usize = 64;
const MAX_PLACE_SHIFT: u32 = 6;

/// Beyond this size, a pass that only touches rows pays for itself.
const CACHED_BYTES: usize = 256 << 10;

/// A batch of output rows is made before any is written, so their parts may be no longer than this.
pub(crate) const SHORT_ROW_BYTES: usize = 1 << 10;

/// What [`HashTable::find_all`] learned about one key.
#[derive(Clone, Copy, Default)]
pub(crate) struct Hit {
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
    /// What the arena reserves when the first rows come.
    expected_bytes: usize,
    len: usize,
    pub(crate) rows: usize,
    /// The stored size of the longest row in the index.
    longest: usize,
    /// Rows before this offset are in the index.
    indexed: usize,
    index: Index,
    links: Vec<Link>,
    /// A bit for each place where a row could start, set once that row has matched.
    matched: Vec<AtomicU64>,
    /// Places are `1 << place_shift` bytes apart. No row is shorter, so no two share a place. The
    /// further apart they are, the fewer bits there are to keep in cache.
    place_shift: u32,
    /// How many keys have several rows.
    pub(crate) duplicate_keys: u64,
    hasher: RandomState,
}

impl HashTable {
    pub(crate) fn new(expected_bytes: usize) -> Result<Self> {
        Ok(Self {
            arena: arena::reserve(SLACK)?,
            expected_bytes,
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
    pub(crate) fn size(&self) -> usize {
        Self::size_of(self.len, self.rows)
    }

    /// The memory that a table of `rows` stored rows takes.
    pub fn size_of(stored_bytes: usize, rows: usize) -> usize {
        stored_bytes + rows * INDEX_BYTES_PER_ROW
    }

    /// The most that [`Self::size_of`] can be, if the number of rows is not known.
    pub(crate) fn largest_size_of(stored_bytes: usize) -> usize {
        Self::size_of(stored_bytes, stored_bytes / SHORT_HEADER)
    }

    pub(crate) fn has_only_short_rows(&self) -> bool {
        self.longest <= SHORT_ROW_BYTES
    }

    pub(crate) fn stored(&self) -> &[u8] {
        &self.arena[..self.len]
    }

    pub(crate) fn clear(&mut self) {
        (self.len, self.rows, self.indexed, self.duplicate_keys) = (0, 0, 0, 0);
        self.longest = 0;
        self.index.forget();
        self.links.clear();
        self.matched.clear();
    }

    /// Adds `rows` rows in their stored form. They can be found after [`Self::index`].
    pub(crate) fn append(&mut self, stored: &[u8], rows: usize) -> Result<()> {
        let end = self.len + stored.len();
        if end + SLACK > self.arena.len() {
            let bytes = if end <= self.expected_bytes { self.expected_bytes } else { end * 2 };
            let mut larger = arena::reserve(bytes + SLACK)?;
            larger[..self.len].copy_from_slice(self.stored());
            self.arena = larger;
        }
        self.arena[self.len..end].copy_from_slice(stored);
        self.len = end;
        self.rows += rows;
        Ok(())
    }

    /// Indexes the new rows, apart from those with an empty key, which match nothing.
    pub(crate) fn index(&mut self) -> Result<()> {
        let (first_new, mut shortest) = (self.indexed, usize::MAX);
        if self.index.make_room(self.rows)? {
            (self.indexed, self.duplicate_keys) = (0, 0);
            self.links.clear();
        } else if self.indexed == self.len {
            return Ok(());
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
                self.insert(row, hash);
            }
        }
        self.extend_marks(first_new, shortest.ilog2());
        Ok(())
    }

    /// Makes room for the marks of the rows from `first_new` on, none of which is shorter than
    /// `1 << shift`. If the places must move closer together for that, the old marks are set again.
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
        for row in marked {
            self.mark(Slot::row(row));
        }
    }

    /// A key's first row goes in its slot. From the second on, the slot names the key's last link.
    #[inline(always)]
    fn insert(&mut self, row: usize, hash: u64) {
        let (place, slot) = self
            .index
            .seek(hash, |slot| self.row(self.first_row(slot)).key.equals(self.row(row).key));
        let Some(slot) = slot else {
            self.index.set(place, hash, Slot::row(row));
            return;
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
    }

    #[inline(always)]
    fn hash(&self, key: Piece) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(key.bytes());
        hasher.finish()
    }

    /// The table must have been indexed since it was last cleared.
    pub(crate) fn find(&self, key: Piece) -> Option<Slot> {
        self.index.seek(self.hash(key), |slot| self.row(self.first_row(slot)).key.equals(key)).1
    }

    /// Looks up the keys of at most [`BATCH_ROWS`] rows, and notes that those found have matched.
    #[inline(never)]
    pub(crate) fn find_all(&self, batch: &Batch, hits: &mut [Hit]) {
        self.locate_all::<true>(batch, hits);
        // This is a pass of its own, as a first match is hard to predict and takes an atomic write.
        hits[..batch.rows.len()].iter().filter_map(|hit| hit.slot).for_each(|slot| self.mark(slot));
    }

    /// The look-ups alone. `WILL_MARK` if the rows' marks are worth bringing into the cache too.
    #[inline(always)]
    pub(crate) fn locate_all<const WILL_MARK: bool>(&self, &batch: &Batch, hits: &mut [Hit]) {
        let (mut hashes, mut guesses) = ([0; BATCH_ROWS], [Guess::default(); BATCH_ROWS]);
        let (arena, guesses) = (&*self.arena, &mut guesses[..batch.rows.len()]);
        for (hash, row) in hashes.iter_mut().zip(batch.rows) {
            *hash = self.hash(batch.key(row));
        }
        self.index.guess_all(&hashes, guesses);
        if self.len > CACHED_BYTES {
            // Reads each likely row and its mark, only to bring them into the cache.
            let touch = |guess: &Guess| {
                let row = guess.single_row().unwrap_or(0);
                arena[row]
                    ^ arena[row + SLACK * 3 / 4]
                    ^ u8::from(WILL_MARK && self.is_matched(row))
            };
            black_box(guesses.iter().fold(0, |all, guess| all ^ touch(guess)));
        }
        // The guess is usually right, and the key's only row. Anything else takes a full search.
        for ((hit, guess), row) in hits.iter_mut().zip(&*guesses).zip(batch.rows) {
            let key = batch.key(row);
            if let Some(at) = guess.single_row()
                && let Some(found) = load_short(&arena[at..], 0)
                && found.key.piece(&arena[at..]).equals(key)
            {
                *hit = Hit {
                    slot: Some(Slot::row(at)),
                    is_simple: found.value.len() <= SHORT_ROW_BYTES,
                    label: found.label,
                    value: found.value,
                };
            } else {
                let slot = if guess.is_absent() { None } else { self.find(batch.key(row)) };
                *hit = Hit { slot, ..Hit::default() };
            }
        }
    }

    /// The label and value of a simple hit.
    #[inline(always)]
    pub(crate) fn label_and_value(&self, hit: &Hit) -> [Piece<'_>; 2] {
        let at = hit.slot.map_or(0, Slot::target);
        [hit.label, hit.value].map(|span| Piece::within(&self.arena, at + span.start(), span.len()))
    }

    #[inline(always)]
    pub(crate) fn first_row(&self, slot: Slot) -> usize {
        if slot.has_several() {
            self.links[self.links[slot.target()].next].row
        } else {
            slot.target()
        }
    }

    /// The rows with one key, in the order they came.
    pub(crate) fn rows_of(&self, slot: Slot) -> impl Iterator<Item = usize> {
        let last = slot.target();
        let first = slot.has_several().then(|| self.links[last].next);
        let links = std::iter::successors(first, move |&link| {
            (link != last).then(|| self.links[link].next)
        });
        links.map(|link| self.links[link].row).chain((!slot.has_several()).then_some(last))
    }

    /// Brings the starts of some rows into the cache.
    pub(crate) fn touch(&self, rows: impl Iterator<Item = usize>) {
        black_box(rows.fold(0, |all, row| all ^ self.arena[row] ^ self.arena[row + SLACK * 3 / 4]));
    }

    #[inline(always)]
    pub(crate) fn row(&self, at: usize) -> RowRef<'_> {
        self.row_and_next(at).0
    }

    #[inline(always)]
    fn row_and_next(&self, at: usize) -> (RowRef<'_>, usize) {
        let bytes = &self.arena[at..];
        let row = load(bytes, 0).expect("the arena has slack after its rows");
        (RowRef::of(&Batch { keys: bytes, values: bytes, rows: &[] }, &row), at + row.value.end())
    }

    /// The keys of the first rows that share their key with another row.
    pub fn repeated_keys(&self) -> impl Iterator<Item = &[u8]> {
        self.links.iter().take(BATCH_ROWS).map(|link| self.row(link.row).key.bytes())
    }

    /// Where each row is, in the order they came.
    pub(crate) fn offsets(&self) -> impl Iterator<Item = usize> {
        let within = |at: usize| (at < self.len).then_some(at);
        std::iter::successors(within(0), move |&at| within(self.row_and_next(at).1))
    }

    /// Keys in no particular order, so that any stretch of them is a fair sample.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.index.slots().map(|slot| self.row(self.first_row(slot)).key.bytes())
    }

    #[inline(always)]
    fn matched_bit(&self, row: usize) -> (&AtomicU64, u64) {
        let place = row >> self.place_shift;
        (&self.matched[place / 64], 1 << (place % 64))
    }

    #[inline(always)]
    pub(crate) fn is_matched(&self, row: usize) -> bool {
        let (word, bit) = self.matched_bit(row);
        word.load(Relaxed) & bit != 0
    }

    /// Notes that the rows of a used slot have matched.
    #[inline(always)]
    pub(crate) fn mark(&self, slot: Slot) {
        let mark = |row| {
            let (word, bit) = self.matched_bit(row);
            word.fetch_or(bit, Relaxed);
        };
        if !self.is_matched(self.first_row(slot)) {
            self.rows_of(slot).for_each(mark);
        }
    }

    pub(crate) fn matched_count(&self) -> u64 {
        self.matched.iter().map(|word| u64::from(word.load(Relaxed).count_ones())).sum()
    }
}
