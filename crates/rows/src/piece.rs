//! Short byte strings, copied and compared a vector at a time.
//!
//! Most keys and rows are shorter than the fixed cost of a `memcpy` call. A [`Piece`] remembers
//! the bytes that follow it, so that it can be handled in one fixed-size step that reads past its
//! end, without `unsafe`.

use wide::u8x16;

const LANES: usize = 16;

/// A range of bytes in a buffer. It does not borrow the buffer, so its user must know which one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    start: u32,
    len: u32,
}

impl Span {
    #[inline(always)]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, len: (end - start) as u32 }
    }

    #[inline(always)]
    pub fn start(self) -> usize {
        self.start as usize
    }

    #[inline(always)]
    pub fn end(self) -> usize {
        self.start() + self.len()
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len as usize
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn of(self, buffer: &[u8]) -> &[u8] {
        &buffer[self.start()..self.end()]
    }

    #[inline(always)]
    pub fn piece(self, buffer: &[u8]) -> Piece<'_> {
        Piece { base: buffer, start: self.start(), len: self.len() }
    }
}

/// A byte string together with whatever follows it in its buffer.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    base: &'a [u8],
    start: usize,
    len: usize,
}

impl<'a> Piece<'a> {
    pub const EMPTY: Piece<'static> = Piece { base: &[0; 32], start: 0, len: 0 };

    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::within(bytes, 0, bytes.len())
    }

    #[inline(always)]
    pub fn within(base: &'a [u8], start: usize, len: usize) -> Self {
        Self { base, start, len }
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.base[self.start..self.start + self.len]
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn slice(self, start: usize, end: usize) -> Self {
        Self::within(self.base, self.start + start, end - start)
    }

    /// The `N` bytes from `at` on, if the buffer goes on that far.
    #[inline(always)]
    pub(crate) fn chunk<const N: usize>(self, at: usize) -> Option<&'a [u8; N]> {
        self.base.get(self.start + at..self.start + at + N)?.first_chunk()
    }

    #[inline(always)]
    fn padded_chunk<const N: usize>(self, at: usize) -> [u8; N] {
        self.chunk(at).copied().unwrap_or_else(|| padded(self.base, self.start + at))
    }

    #[inline(always)]
    fn vector(self, at: usize) -> u8x16 {
        u8x16::from_array(self.padded_chunk(at))
    }

    /// The eight bytes that end where this does, as a little-endian word.
    #[inline(always)]
    pub fn last_word(self) -> Option<u64> {
        Some(u64::from_le_bytes(*self.base.get(..self.start + self.len)?.last_chunk()?))
    }

    /// Whether any byte belongs to `class`.
    #[inline(always)]
    pub fn holds(self, class: impl ByteClass) -> bool {
        let whole = if self.len > LANES { self.bytes().as_chunks().0 } else { &[] };
        let found = whole
            .iter()
            .fold(u8x16::splat(0), |found, &lanes| found | class.members(u8x16::from_array(lanes)));
        // The last vector reads past the end, so a member counts only if it comes before that.
        let at = whole.len() * LANES;
        let first_in_rest =
            (class.members(self.vector(at)).to_bitmask() | 1 << LANES).trailing_zeros();
        (found.to_bitmask() != 0) | ((first_in_rest as usize) < self.len - at)
    }

    #[inline(always)]
    pub fn equals(self, other: Piece) -> bool {
        if self.len != other.len {
            return false;
        }
        match (self.chunk(0), other.chunk(0)) {
            (Some(&one), Some(&two)) if self.len <= LANES => {
                let same = u8x16::from_array(one).simd_eq(u8x16::from_array(two)).to_bitmask();
                (!same).trailing_zeros() as usize >= self.len
            }
            _ => self.bytes() == other.bytes(),
        }
    }

    /// A number that sorts as the bytes from `depth` on do, as far as their first seven tell.
    ///
    /// Its high bytes are those seven, padded with zeros. Its low byte is how many bytes remain, up
    /// to eight. So equal words mean equal strings, unless the low byte is eight.
    #[inline(always)]
    pub fn sort_word(self, depth: usize) -> u64 {
        let depth = depth.min(self.len);
        let remaining = (self.len - depth).min(8);
        let word = self.padded_chunk(depth);
        u64::from_be_bytes(word) & !(u64::MAX >> (8 * remaining.min(7))) | remaining as u64
    }
}

#[cold]
fn padded<const N: usize>(base: &[u8], start: usize) -> [u8; N] {
    std::array::from_fn(|at| base.get(start + at).copied().unwrap_or(0))
}

/// A set of bytes that can be tested for in a vector.
pub trait ByteClass: Copy {
    /// Sets the top bit of each lane that holds a member.
    fn members(self, lanes: u8x16) -> u8x16;
}

impl<const N: usize> ByteClass for &[u8; N] {
    #[inline(always)]
    fn members(self, lanes: u8x16) -> u8x16 {
        self.iter().fold(u8x16::splat(0), |found, &byte| found | lanes.simd_eq(u8x16::splat(byte)))
    }
}

impl<A: ByteClass, B: ByteClass> ByteClass for (A, B) {
    #[inline(always)]
    fn members(self, lanes: u8x16) -> u8x16 {
        self.0.members(lanes) | self.1.members(lanes)
    }
}

/// The bytes of the first class that are not in the second.
#[derive(Clone, Copy)]
pub struct Except<A, B>(pub A, pub B);

impl<A: ByteClass, B: ByteClass> ByteClass for Except<A, B> {
    #[inline(always)]
    fn members(self, lanes: u8x16) -> u8x16 {
        self.0.members(lanes) & !self.1.members(lanes)
    }
}

/// The bytes below the space.
#[derive(Clone, Copy)]
pub struct Controls;

impl ByteClass for Controls {
    #[inline(always)]
    fn members(self, lanes: u8x16) -> u8x16 {
        (lanes & u8x16::splat(0xe0)).simd_eq(u8x16::splat(0))
    }
}

#[derive(Clone, Copy)]
pub struct NonAscii;

impl ByteClass for NonAscii {
    #[inline(always)]
    fn members(self, lanes: u8x16) -> u8x16 {
        lanes
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::buffer::Buffer;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_follows_a_piece_never_counts(
            base in vec(0..3u8, 0..80), a in 0..80usize, b in 0..80usize, other in vec(0..3u8, 0..4),
        ) {
            let span = Span::new(a.min(b).min(base.len()), a.max(b).min(base.len()));
            let (piece, bytes) = (span.piece(&base), span.of(&base));
            prop_assert_eq!(piece.holds(&[0]), bytes.contains(&0));
            prop_assert!(piece.equals(Piece::new(bytes)));
            prop_assert_eq!(piece.equals(Piece::new(&other)), bytes == other);
            let order = piece.sort_word(0).cmp(&Piece::new(&other).sort_word(0));
            prop_assert_eq!(order, bytes.cmp(&other));
            let mut buffer = Buffer::default();
            buffer.push([piece, Piece::new(&other), piece]);
            prop_assert_eq!(buffer.bytes(), [bytes, &other, bytes].concat());
        }
    }
}
