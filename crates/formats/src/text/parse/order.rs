//! Encodes the `--order-by` column so that comparing bytes gives the wanted order.
//!
//! The encoding has only digits and small letters, which the usual locales sort as bytes do, so
//! it can stand in a shuffle line. Rising text that stays in the process is used as it is.

use mrjoin_rows::bytes::{Buffer, Piece, Span};
use mrjoin_rows::schema::SortColumn;

use crate::text::cell::is_missing;
use crate::text::fields::trim;
use crate::text::spec::{OrderEncoding, ScanSpec};

/// A character for each half of a byte. `0` and `z` are left free to mark the end.
const NIBBLES: &[u8; 16] = b"123456789abcdefg";

pub struct OrderMaker {
    pub column: usize,
    numeric: bool,
    reversed: bool,
    is_verbatim: bool,
}

impl OrderMaker {
    /// None if rows need neither an order nor a check of its column.
    pub fn new(spec: &ScanSpec) -> Option<Self> {
        let SortColumn { column, numeric, reversed } = spec.schema.order?;
        // Only a number can be malformed.
        if spec.order_encoding == OrderEncoding::CheckOnly && !numeric {
            return None;
        }
        let is_verbatim = spec.order_encoding == OrderEncoding::Bytes && !numeric && !reversed;
        Some(Self { column, numeric, reversed, is_verbatim })
    }

    /// Appends the spelling of `cell`. None if a number is wanted and `cell` is something else.
    #[inline(always)]
    pub fn push(&self, cell: Piece, out: &mut Buffer) -> Option<Span> {
        let start = out.len();
        if self.is_verbatim {
            out.push([cell]);
        } else {
            self.spell(cell.bytes(), out)?;
        }
        Some(out.since(start))
    }

    fn spell(&self, cell: &[u8], out: &mut Buffer) -> Option<()> {
        if !self.numeric {
            let nibbles = cell.iter().flat_map(|byte| [byte >> 4, byte & 15]);
            push_nibbles(nibbles, cell.len() * 2, self.reversed, out);
        } else if let Some(number) = Decimal::parse(trim(cell)) {
            number.push(self.reversed, out);
        } else if is_missing(trim(cell)) {
            out.push_byte(b'9');
        } else {
            return None;
        }
        Some(())
    }
}

/// Appends at most `most` nibbles and an end mark, which makes a text sort before any longer one
/// that starts with it, or after it when descending.
fn push_nibbles(
    nibbles: impl Iterator<Item = u8>,
    most: usize,
    descending: bool,
    out: &mut Buffer,
) {
    let flip = if descending { 15 } else { 0 };
    let (room, mut len) = (out.room(most + 1), 0);
    nibbles.for_each(|nibble| {
        room[len] = NIBBLES[usize::from((nibble ^ flip) & 15)];
        len += 1;
    });
    room[len] = if descending { b'z' } else { b'0' };
    out.advance(len + 1);
}

/// A number as it is written, so that long ones keep their exact order.
struct Decimal<'a> {
    is_negative: bool,
    /// Digits with at most one point among them, from the first that is not zero to the last.
    digits: &'a [u8],
    /// The power of ten just above the first digit.
    magnitude: i16,
}

impl<'a> Decimal<'a> {
    fn parse(text: &'a [u8]) -> Option<Self> {
        let is_negative = text.starts_with(b"-");
        let text = &text[usize::from(is_negative || text.starts_with(b"+"))..];
        let (mantissa, exponent) = match text.iter().position(|byte| b"eE".contains(byte)) {
            Some(at) => (&text[..at], str::from_utf8(&text[at + 1..]).ok()?.parse::<i16>().ok()?),
            None => (text, 0),
        };
        let point = mantissa.iter().position(|&byte| byte == b'.').unwrap_or(mantissa.len());
        let digit_count = mantissa.iter().filter(|byte| byte.is_ascii_digit()).count();
        if digit_count == 0 || digit_count + usize::from(point < mantissa.len()) != mantissa.len() {
            return None;
        }
        let Some(first) = mantissa.iter().position(|&byte| byte > b'0') else {
            return Some(Self { is_negative, digits: &[], magnitude: 0 });
        };
        let last = mantissa.iter().rposition(|&byte| byte > b'0')?;
        let places = point as i64 - first as i64 + i64::from(first > point);
        let magnitude = (places + i64::from(exponent)).try_into().ok()?;
        Some(Self { is_negative, digits: &mantissa[first..=last], magnitude })
    }

    /// Appends a class, the magnitude and the digits. The classes are `1` for numbers that come
    /// before zero, `2` for zero, `3` for those after it, and `9` for a missing value.
    fn push(&self, reversed: bool, out: &mut Buffer) {
        if self.digits.is_empty() {
            return out.push_byte(b'2');
        }
        let descending = self.is_negative != reversed;
        out.push_byte(if descending { b'1' } else { b'3' });
        // Flipping the sign bit makes a signed number sort as an unsigned one.
        let biased = (self.magnitude as u16 ^ 0x8000).to_be_bytes();
        let magnitude = biased.into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
        let digits = self.digits.iter().filter(|&&byte| byte != b'.').map(|digit| digit - b'0');
        push_nibbles(magnitude.chain(digits), 4 + self.digits.len(), descending, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spell(cell: &str, numeric: bool, reversed: bool) -> Option<Vec<u8>> {
        let mut out = Buffer::default();
        OrderMaker { column: 0, numeric, reversed, is_verbatim: false }
            .spell(cell.as_bytes(), &mut out)?;
        Some(out.bytes().to_vec())
    }

    #[test]
    fn spellings_sort_as_their_values_do() {
        let numbers = "-1e3 -12.5 -12 -0.001 0 .05 0.5 1 +1.05 009 10 9007199254740992 9007199254740993 1e300";
        for (rising, numeric) in [(numbers, true), (" A a a\0 ab b 北", false)] {
            let cells: Vec<_> = rising.split(' ').collect();
            for pair in cells.windows(2) {
                assert!(
                    spell(pair[0], numeric, false).unwrap()
                        < spell(pair[1], numeric, false).unwrap(),
                    "{pair:?}"
                );
                assert!(
                    spell(pair[0], numeric, true).unwrap() > spell(pair[1], numeric, true).unwrap(),
                    "{pair:?}"
                );
            }
        }
        assert_eq!(spell("1.50", true, false), spell("15e-1", true, false));
    }

    #[test]
    fn missing_numbers_sort_last_and_other_text_is_refused() {
        for reversed in [false, true] {
            assert!(
                ["1e300", "-1e300"]
                    .iter()
                    .all(|it| spell(it, true, reversed) < spell("NA", true, reversed))
            );
        }
        assert_eq!(spell("1,5", true, false), None);
    }
}
