//! Spells text and numbers so that they sort as bytes, and alike in the usual locales.

use mrjoin_rows::bytes::Buffer;

/// A character for each half of a byte. `0` and `z` are left free to mark the end.
const NIBBLES: &[u8; 16] = b"123456789abcdefg";

/// Appends at most `most` nibbles and an end mark, which makes a text sort before any longer one
/// that starts with it, or after it when descending.
pub fn push_nibbles(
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
pub struct Decimal<'a> {
    is_negative: bool,
    /// Digits with at most one point among them, from the first that is not zero to the last.
    digits: &'a [u8],
    /// The power of ten just above the first digit.
    magnitude: i16,
}

impl<'a> Decimal<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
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
    pub fn push(&self, reversed: bool, out: &mut Buffer) {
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
