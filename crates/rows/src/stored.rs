//! The form in which rows lie in a hash table, a bucket or a temporary file. It leaves the
//! process only in the shuffle lines of an enrichment, which have a version of their own.
//!
//! A stored row is a header, then its key, label, order and value. The header's first byte tells
//! which of three forms it has:
//!
//! | Form | Bytes |
//! |---|---|
//! | short | key length, label length, value length (2) |
//! | ordered | `0xfe`, key length, order length, value length (2) |
//! | long | `0xff`, then the lengths of key, label, order and value (4 each) |

use std::io::Read;

use crate::batch::{BATCH_ROWS, Batch, Row};
use crate::bytes::{Buffer, Piece, Span, Trailer};
use crate::ensure;
use crate::error::Result;

/// The least that a stored row takes.
pub const SHORT_HEADER: usize = 4;
const ORDERED_HEADER: usize = 5;
/// The most that storing adds to the bytes of a row.
pub const LONG_HEADER: usize = 17;
const ORDERED: u8 = 0xfe;
const LONG: u8 = 0xff;
/// In place of a label's length: there is no label, and the key is not stored apart from the value.
const KEY_STARTS_VALUE: u8 = 0xfe;
/// In place of a label's length: the key is shown as it is.
const LABEL_IS_KEY: u8 = 0xff;

impl Batch<'_> {
    /// Appends the stored form of all these rows.
    #[inline(always)]
    pub fn store_all(&self, into: &mut Buffer) {
        for row in self.rows {
            self.store(row, into);
        }
    }

    /// Appends the stored form of one of these rows.
    #[inline(always)]
    pub fn store(&self, row: &Row, into: &mut Buffer) {
        let (key_len, value_len) = (row.key.len(), row.value.len());
        let key_starts_value = std::ptr::eq(self.keys, self.values)
            && row.key.start() == row.value.start()
            && key_len <= value_len;
        if key_starts_value
            && row.label == row.key
            && row.order.is_empty()
            && is_short(key_len, value_len)
        {
            let [low, high] = (value_len as u16).to_le_bytes();
            return into
                .push_after([key_len as u8, KEY_STARTS_VALUE, low, high], [self.value(row)]);
        }
        let label = (row.label != row.key).then(|| self.label(row));
        store(self.key(row), label, self.order(row), [self.value(row)], [()], into);
    }
}

#[inline(always)]
fn is_short(key_len: usize, value_len: usize) -> bool {
    key_len < usize::from(ORDERED) && value_len <= 0xffff
}

/// Appends a row whose value is the pieces of `value`, each with its trailer.
#[inline(always)]
pub fn store<const N: usize>(
    key: Piece,
    label: Option<Piece>,
    order: Piece,
    value: [Piece; N],
    trailers: [impl Trailer; N],
    into: &mut Buffer,
) {
    let value_len =
        (0..N).map(|index| value[index].len() + trailers[index].word().1).sum::<usize>();
    store_head(key, label, order, value_len, into);
    into.push_joined(value, trailers);
}

/// Appends all of a row but its value, which must follow.
#[inline(always)]
pub fn store_head(
    key: Piece,
    label: Option<Piece>,
    order: Piece,
    value_len: usize,
    into: &mut Buffer,
) {
    let fits = is_short(key.len(), value_len);
    let (key_len, [low, high]) = (key.len() as u8, (value_len as u16).to_le_bytes());
    match label {
        None if fits && order.is_empty() => {
            into.push_after([key_len, LABEL_IS_KEY, low, high], [key]);
        }
        None if fits && order.len() <= 0xff => {
            into.push_after([ORDERED, key_len, order.len() as u8, low, high], [key, order]);
        }
        Some(label) if fits && order.is_empty() && label.len() < usize::from(KEY_STARTS_VALUE) => {
            into.push_after([key_len, label.len() as u8, low, high], [key, label]);
        }
        _ => store_long(key.bytes(), label.map(Piece::bytes), order.bytes(), value_len, into),
    }
}

#[inline(never)]
fn store_long(key: &[u8], label: Option<&[u8]>, order: &[u8], value_len: usize, into: &mut Buffer) {
    let label_len = label.map_or(u32::MAX, |label| label.len() as u32);
    let lengths = [key.len() as u32, label_len, order.len() as u32, value_len as u32];
    let mut header = [LONG; LONG_HEADER];
    header[1..].copy_from_slice(lengths.map(u32::to_le_bytes).as_flattened());
    for bytes in [&header, key, label.unwrap_or_default(), order] {
        into.extend(bytes);
    }
}

/// The row stored at `bytes[at..]`, if its header is there. It ends where its value does.
#[inline(always)]
pub fn load(bytes: &[u8], at: usize) -> Option<Row> {
    if let Some(row) = load_short(bytes, at) {
        return Some(row);
    }
    if let &[ORDERED, key_len, order_len, low, high] = bytes[at..].first_chunk()? {
        let (start, value_len) = (at + ORDERED_HEADER, u16::from_le_bytes([low, high]).into());
        return Some(lay_out(start, key_len.into(), None, order_len.into(), value_len));
    }
    let (lengths, _) = bytes[at..].first_chunk::<LONG_HEADER>()?[1..].as_chunks();
    let length = |index: usize| u32::from_le_bytes(lengths[index]) as usize;
    let label_len = (length(1) != u32::MAX as usize).then_some(length(1));
    Some(lay_out(at + LONG_HEADER, length(0), label_len, length(2), length(3)))
}

/// [`load`] for a row with the usual header, which has no order and a value under 64 KB.
#[inline(always)]
pub fn load_short(bytes: &[u8], at: usize) -> Option<Row> {
    let &[key_len, label_len, low, high] = bytes[at..].first_chunk()?;
    if key_len >= ORDERED {
        return None;
    }
    let (start, key_len) = (at + SHORT_HEADER, usize::from(key_len));
    let value_len = usize::from(u16::from_le_bytes([low, high]));
    Some(match label_len {
        LABEL_IS_KEY => lay_out(start, key_len, None, 0, value_len),
        KEY_STARTS_VALUE => {
            Row::plain(Span::new(start, start + key_len), Span::new(start, start + value_len))
        }
        _ => lay_out(start, key_len, Some(label_len.into()), 0, value_len),
    })
}

#[inline(always)]
fn lay_out(
    start: usize,
    key_len: usize,
    label_len: Option<usize>,
    order_len: usize,
    value_len: usize,
) -> Row {
    let key = Span::new(start, start + key_len);
    let label = label_len.map_or(key, |len| Span::new(key.end(), key.end() + len));
    let order = Span::new(label.end(), label.end() + order_len);
    Row { key, label, order, value: Span::new(order.end(), order.end() + value_len) }
}

/// Each of the rows that are stored one after another in `bytes`. Its spans point into those.
pub fn load_all(bytes: &[u8]) -> impl Iterator<Item = Row> {
    std::iter::successors(load(bytes, 0), |row| load(bytes, row.value.end()))
}

/// Turns a stream of stored rows back into batches.
#[derive(Default)]
pub struct BatchReader {
    bytes: Buffer,
    rows: Vec<Row>,
}

impl BatchReader {
    /// Calls `visit` with all the rows of `source`. No batch is empty.
    pub fn each_batch(
        &mut self,
        mut source: impl Read,
        mut visit: impl FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        const READ_BYTES: usize = 64 << 10;
        self.bytes.clear();
        loop {
            let read = source.read(&mut self.bytes.room(READ_BYTES)[..READ_BYTES])?;
            if read == 0 {
                ensure!(self.bytes.is_empty(), "a temporary file ends within a row");
                return Ok(());
            }
            self.bytes.advance(read);
            let (bytes, base, mut at) = (self.bytes.bytes(), self.bytes.padded(), 0);
            loop {
                self.rows.clear();
                while self.rows.len() < BATCH_ROWS
                    && let Some(row) = load(bytes, at).filter(|row| row.value.end() <= bytes.len())
                {
                    self.rows.push(row);
                    at = row.value.end();
                }
                if self.rows.is_empty() {
                    break;
                }
                visit(&Batch { keys: base, values: base, rows: &self.rows })?;
            }
            self.bytes.drop_front(at);
        }
    }
}
