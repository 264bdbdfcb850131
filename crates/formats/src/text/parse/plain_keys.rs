//! A quick test for the keys that are already in their one spelling.

use memchr::memchr;
use mrjoin_rows::bytes::Piece;
use mrjoin_rows::strings::Text;

use crate::text::key::{KeyType, normal};
use crate::text::scan::Marks;
use crate::text::spec::ScanSpec;

/// A quick filter for a few strings: a bit for each first byte and length. It never misses one of
/// them, but it also passes any other string that starts alike and is as long.
pub struct StringFilter([u64; 256]);

impl StringFilter {
    /// Passes `strings`, with their first letters in either case.
    pub fn of<'a>(strings: impl IntoIterator<Item = &'a Text>) -> Self {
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

/// Knows the keys that need no trimming, unquoting or normalising, and are not missing values.
pub struct PlainKeys {
    /// The missing values, and all keys with a first byte that calls for a closer look.
    unusual: StringFilter,
    /// Whether `7.0` is `7` in some part.
    has_integers: bool,
}

impl PlainKeys {
    /// Keys that start with one of `odd_starts`, or that may be one of `odd_keys`, are not plain.
    pub fn new(spec: &ScanSpec, odd_starts: &[u8], odd_keys: &[Text]) -> Self {
        let mut parts = 0..spec.schema.key.len();
        let nulls: Vec<_> = parts.clone().flat_map(|part| spec.layout.nulls_of(part)).collect();
        let mut unusual = StringFilter::of(nulls.iter().chain(odd_keys));
        for first in (0..=b' ').chain(*b"\"=").chain(odd_starts.iter().copied()) {
            unusual.0[usize::from(first)] = u64::MAX;
        }
        let has_integers = parts.any(|part| *spec.layout.key_type(part) == KeyType::Integers);
        Self { unusual, has_integers }
    }

    /// Whether only the ends of a key in this block can keep it from being plain.
    pub fn is_simple(&self, block: &[u8], marks: &Marks) -> bool {
        marks.is_ascii && !(self.has_integers && memchr(b'.', block).is_some())
    }

    /// Whether `part` is surely plain. `is_simple` is [`Self::is_simple`] of its block.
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
        // A key can only change if it has a byte beyond ASCII, or ends in `.0` or `.00`. Its last
        // eight bytes are loaded as one word. For a shorter key they include bytes from before it,
        // which can only send it to the exact test.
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
