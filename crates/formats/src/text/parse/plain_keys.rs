//! A quick test for the keys that are already in their one spelling.

use memchr::memchr;
use mrjoin_rows::Result;
use mrjoin_rows::bytes::Piece;

use crate::text::key::{KeyType, normal};
use crate::text::layout::Layout;
use crate::text::scan::Marks;

/// A set of short strings that may also claim others of the same first byte and length.
#[derive(Clone)]
pub struct Sieve([u64; 256]);

impl Sieve {
    /// Apart from the case of their first letters.
    pub fn of<'a>(strings: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut lengths = [0; 256];
        for string in strings.into_iter().filter(|string| !string.is_empty()) {
            for first in [string[0].to_ascii_lowercase(), string[0].to_ascii_uppercase()] {
                lengths[usize::from(first)] |= 1 << (string.len() % 64);
            }
        }
        Self(lengths)
    }

    #[inline(always)]
    pub fn may_have(&self, first: u8, len: usize) -> bool {
        self.0[usize::from(first)] >> (len % 64) & 1 != 0
    }
}

pub struct PlainKeys {
    unusual: Sieve,
    /// Whether `7.0` is `7` in some part.
    has_integers: bool,
}

impl PlainKeys {
    /// Keys that start with one of `odd_starts` are not plain.
    pub fn new(layout: &Layout, odd_starts: impl IntoIterator<Item = u8>) -> Result<Self> {
        let types: Vec<_> =
            (0..layout.key_columns()?.len()).map(|part| layout.key_type(part)).collect();
        let nulls: Vec<_> = types.iter().flat_map(|it| it.nulls(layout.nulls.as_deref())).collect();
        let mut unusual = Sieve::of(nulls.iter().map(|null| &**null));
        for first in (0..=b' ').chain(*b"\"=").chain(odd_starts) {
            unusual.0[usize::from(first)] = u64::MAX;
        }
        Ok(Self { unusual, has_integers: types.contains(&&KeyType::Integers) })
    }

    pub fn except(mut self, others: &Sieve) -> Self {
        self.unusual.0.iter_mut().zip(others.0.iter()).for_each(|(own, other)| *own |= other);
        self
    }

    /// Whether only the ends of a key in this block can keep it from being plain.
    pub fn is_simple(&self, block: &[u8], marks: &Marks) -> bool {
        marks.is_ascii && !(self.has_integers && memchr(b'.', block).is_some())
    }

    /// `is_simple` is the answer for the block that `part` is from.
    #[inline(always)]
    pub fn has(&self, part: Piece, is_simple: bool) -> bool {
        let bytes = part.bytes();
        let (Some(&first), Some(&last)) = (bytes.first(), bytes.last()) else { return false };
        last > b' '
            && !self.unusual.may_have(first, bytes.len())
            && (is_simple || self.has_plain_middle(part))
    }

    #[inline(always)]
    fn has_plain_middle(&self, part: Piece) -> bool {
        const TOP_BITS: u64 = u64::from_le_bytes([0x80; 8]);
        // One word shows all that matters of a short key. The bytes before it can only raise
        // a false alarm.
        let Some(end) = part.last_word() else { return self.is_normal(part.bytes()) };
        let mut all = end;
        if part.len() > 8 {
            let (words, _) = part.bytes().as_chunks();
            all = words.iter().fold(all, |all, word| all | u64::from_le_bytes(*word));
        }
        let [.., third, second, _] = end.to_le_bytes();
        let is_doubtful = (all & TOP_BITS != 0) | (second == b'.') | (third == b'.');
        !is_doubtful || self.is_normal(part.bytes())
    }

    #[cold]
    #[inline(never)]
    fn is_normal(&self, part: &[u8]) -> bool {
        !(self.has_integers && part.contains(&b'.')) && *normal(part) == *part
    }
}
