//! A byte buffer that appends short pieces with fixed-size copies.

use crate::piece::{Piece, Span};

/// A piece up to this long is copied as this many bytes; the next one overwrites the excess.
const SHORT: usize = 32;
const WORD: usize = 8;
/// What one append of short pieces may write. As a constant, it lets one check cover them all.
const SHORT_ROOM: usize = 144;
/// A buffer doubles up to this size, and then grows by an eighth.
const DOUBLING_BYTES: usize = 4 << 10;

/// The few bytes that follow a piece, such as a delimiter.
pub trait Trailer: Copy {
    const MAX_LEN: usize;

    /// The bytes, and how many of them count.
    fn word(self) -> ([u8; WORD], usize);
}

impl Trailer for () {
    const MAX_LEN: usize = 0;

    #[inline(always)]
    fn word(self) -> ([u8; WORD], usize) {
        ([0; WORD], 0)
    }
}

impl Trailer for u8 {
    const MAX_LEN: usize = 1;

    #[inline(always)]
    fn word(self) -> ([u8; WORD], usize) {
        ([self, 0, 0, 0, 0, 0, 0, 0], 1)
    }
}

/// Up to seven bytes, and their number in the eighth.
#[derive(Clone, Copy, Default)]
pub struct Separator(u64);

impl Separator {
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let mut word = [bytes.len() as u8; WORD];
        word[..WORD - 1].get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(Self(u64::from_le_bytes(word)))
    }
}

impl Trailer for Separator {
    const MAX_LEN: usize = WORD;

    #[inline(always)]
    fn word(self) -> ([u8; WORD], usize) {
        (self.0.to_le_bytes(), (self.0 >> 56) as usize % WORD)
    }
}

/// A growing byte string that keeps spare bytes after its end.
#[derive(Clone, Default)]
pub struct Buffer {
    storage: Vec<u8>,
    len: usize,
}

impl Buffer {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.storage[..self.len]
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.storage[..self.len]
    }

    /// The contents and the spare bytes after them: the base for [`Span::piece`].
    #[inline(always)]
    pub fn padded(&self) -> &[u8] {
        &self.storage
    }

    #[inline(always)]
    pub fn piece(&self) -> Piece<'_> {
        // Without spare bytes after it, even an empty piece is copied the slow way.
        if self.storage.is_empty() {
            Piece::EMPTY
        } else {
            Piece::within(&self.storage, 0, self.len)
        }
    }

    /// The span of what was appended since the length was `start`.
    #[inline(always)]
    pub fn since(&self, start: usize) -> Span {
        Span::new(start, self.len)
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub fn drop_front(&mut self, len: usize) {
        if len > 0 {
            self.storage.copy_within(len..self.len, 0);
            self.len -= len;
        }
    }

    /// At least `len` writable bytes after the contents; [`Self::advance`] adds them.
    #[inline]
    pub fn room(&mut self, len: usize) -> &mut [u8] {
        room(&mut self.storage, self.len, len)
    }

    #[inline(always)]
    pub fn advance(&mut self, len: usize) {
        self.len += len;
    }

    #[inline]
    pub fn extend(&mut self, bytes: &[u8]) {
        self.room(bytes.len())[..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
    }

    #[inline(always)]
    pub fn push_byte(&mut self, byte: u8) {
        self.push_after([byte], []);
    }

    #[inline(always)]
    pub fn push<const N: usize>(&mut self, pieces: [Piece; N]) {
        self.push_after([], pieces);
    }

    /// Appends a few fixed bytes and then the pieces.
    #[inline(always)]
    pub fn push_after<const M: usize, const N: usize>(
        &mut self,
        lead: [u8; M],
        pieces: [Piece; N],
    ) {
        self.len = append::<SHORT, _, _, _>(&mut self.storage, self.len, lead, pieces, [(); N]);
    }

    /// Appends each piece with its trailer after it.
    #[inline(always)]
    pub fn push_joined<const N: usize>(&mut self, pieces: [Piece; N], trailers: [impl Trailer; N]) {
        self.len = append::<SHORT, _, _, _>(&mut self.storage, self.len, [], pieces, trailers);
    }

    /// [`Self::push_joined`] for many rows, with the length kept in a register.
    #[inline(always)]
    pub fn push_rows<'a, const N: usize>(
        &mut self,
        rows: impl Iterator<Item = [Piece<'a>; N]>,
        trailers: [impl Trailer; N],
    ) {
        let mut len = self.len;
        for pieces in rows {
            len = append::<SHORT, _, _, _>(&mut self.storage, len, [], pieces, trailers);
        }
        self.len = len;
    }

    /// Appends runs of cells, each with its separator.
    #[inline(always)]
    pub fn push_stretches<'a>(&mut self, stretches: impl Iterator<Item = (Piece<'a>, Separator)>) {
        self.len = stretches.fold(self.len, |len, (cells, after)| {
            append::<{ 2 * SHORT }, _, _, _>(&mut self.storage, len, [], [cells], [after])
        });
    }

    /// Appends whole rows, which tend to be longer than fields.
    #[inline(always)]
    pub fn push_whole_rows<'a>(&mut self, rows: impl Iterator<Item = Piece<'a>>) {
        self.len = rows.fold(self.len, |len, row| {
            append::<{ 2 * SHORT }, _, _, _>(&mut self.storage, len, [], [row], [()])
        });
    }
}

#[inline(always)]
fn room(storage: &mut Vec<u8>, used: usize, len: usize) -> &mut [u8] {
    if storage.len() < used + len + SHORT_ROOM {
        // A small buffer doubles; a large one must not take much more memory than it uses.
        storage.resize(used + len + used.min(DOUBLING_BYTES).max(used / 8) + 2 * SHORT_ROOM, 0);
    }
    &mut storage[used..]
}

/// Appends `lead`, and each piece with its trailer, after `used` bytes. Returns the new length.
///
/// Each piece is copied as `COPY` bytes, whatever its length, which needs no call and no loop. If a
/// piece is longer than that, or either buffer ends too soon, [`append_long`] starts again.
#[inline(always)]
fn append<const COPY: usize, const M: usize, const N: usize, T: Trailer>(
    storage: &mut Vec<u8>,
    used: usize,
    lead: [u8; M],
    pieces: [Piece; N],
    trailers: [T; N],
) -> usize {
    const { assert!(M + N * (COPY + T::MAX_LEN) <= SHORT_ROOM) };
    'short: {
        let Some(room) = storage.get_mut(used..).and_then(<[u8]>::first_chunk_mut::<SHORT_ROOM>)
        else {
            break 'short;
        };
        room[..M].copy_from_slice(&lead);
        let mut at = M;
        for index in 0..N {
            let (piece, (word, word_len)) = (pieces[index], trailers[index].word());
            let Some(chunk) = piece.chunk::<COPY>(0).filter(|_| piece.len() <= COPY) else {
                break 'short;
            };
            room[at..at + COPY].copy_from_slice(chunk);
            at += piece.len();
            room[at..at + T::MAX_LEN].copy_from_slice(&word[..T::MAX_LEN]);
            at += word_len;
        }
        return used + at;
    }
    std::hint::cold_path();
    append_long(
        storage,
        used,
        lead,
        std::array::from_fn(|index| (pieces[index], trailers[index])) as [_; N],
    )
}

#[inline(never)]
fn append_long<const M: usize, const N: usize>(
    storage: &mut Vec<u8>,
    used: usize,
    lead: [u8; M],
    parts: [(Piece, impl Trailer); N],
) -> usize {
    let room =
        room(storage, used, parts.iter().fold(M, |total, (piece, _)| total + piece.len() + WORD));
    room[..M].copy_from_slice(&lead);
    let mut at = M;
    for (piece, trailer) in parts {
        let (word, word_len) = trailer.word();
        room[at..at + piece.len()].copy_from_slice(piece.bytes());
        at += piece.len();
        room[at..at + WORD].copy_from_slice(&word);
        at += word_len;
    }
    used + at
}

impl<T: AsRef<[u8]> + ?Sized> From<&T> for Buffer {
    fn from(bytes: &T) -> Self {
        let mut buffer = Self::default();
        buffer.extend(bytes.as_ref());
        buffer
    }
}

impl std::io::Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.extend(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
