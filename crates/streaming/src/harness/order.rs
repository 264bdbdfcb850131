//! Sort keys: bytes whose plain order is the order that Hadoop's comparator gives to the keys.
//!
//! `sort` can then compare whole lines with no options. That is its fastest mode, and the only one
//! in which GNU, BSD and Hadoop agree on blanks, signs and byte positions.

use crate::key_fields::KeySpec;

/// Follows a sort key in a line. It is less than any byte of one, so a prefix sorts first.
pub const END_OF_KEY: u8 = 1;

/// Stands before an escaped NUL or `END_OF_KEY`, and itself.
const LOW_ESCAPE: u8 = 2;
/// Stands before an escaped LF, and itself.
const LF_ESCAPE: u8 = b'\n' + 1;
const ESCAPE_OFFSET: u8 = b'A';

#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    /// The default comparator.
    Bytes,
    /// KeyFieldBasedComparator.
    KeyFields { specs: Vec<KeySpec>, separator: u8 },
}

#[derive(Default)]
pub struct SortKeyBuffers {
    fields: Vec<u8>,
    escaped: Vec<u8>,
}

impl Order {
    #[inline]
    pub fn sort_key<'a>(&self, key: &'a [u8], scratch: &'a mut SortKeyBuffers) -> &'a [u8] {
        let Self::KeyFields { specs, separator } = self else {
            return escape(key, &mut scratch.escaped);
        };
        let fields = &mut scratch.fields;
        fields.clear();
        for spec in specs {
            let start = fields.len();
            match spec.select(key, *separator) {
                None => fields.push(b' '),
                Some(field) if spec.numeric => push_number(field, fields),
                Some(field) => push_text(field, fields),
            }
            if spec.reverse {
                invert(&mut fields[start..]);
            }
        }
        escape(fields, &mut scratch.escaped)
    }
}

/// Reverses the order of encodings, none of which may be a prefix of another.
fn invert(bytes: &mut [u8]) {
    for byte in bytes {
        *byte = !*byte;
    }
}

fn push_text(field: &[u8], out: &mut Vec<u8>) {
    out.push(b't');
    for &byte in field {
        if byte <= 1 { out.extend([1, byte]) } else { out.push(byte) }
    }
    out.push(0);
}

/// A number is an optional `-`, digits and an optional fraction. Anything else counts as zero.
fn push_number(field: &[u8], out: &mut Vec<u8>) {
    fn leading_digits(bytes: &[u8]) -> (&[u8], &[u8]) {
        bytes.split_at(bytes.iter().take_while(|byte| byte.is_ascii_digit()).count())
    }
    let unsigned = field.strip_prefix(b"-").unwrap_or(field);
    let zeros = unsigned.iter().take_while(|&&byte| byte == b'0').count();
    let (whole, rest) = leading_digits(&unsigned[zeros..]);
    let fraction = rest.strip_prefix(b".").map_or(&[][..], |rest| leading_digits(rest).0);
    let fraction =
        &fraction[..fraction.iter().rposition(|&byte| byte != b'0').map_or(0, |n| n + 1)];
    let is_zero = whole.is_empty() && fraction.is_empty();
    let is_negative = unsigned.len() < field.len() && !is_zero;

    // Hadoop orders equal whole numbers by the byte that follows their digits or, if there is
    // none, by their first byte: 07 before 7, and words by their first letter.
    let tie_break = match rest.first() {
        Some(b'.') | None if is_negative => b'-',
        None if !is_zero => field[0],
        Some(b'.') | None => whole.first().copied().unwrap_or(b'0'),
        Some(&byte) => byte,
    };

    out.push(if is_negative { b'n' } else { b'p' });
    let magnitude = out.len();
    match u8::try_from(whole.len() + usize::from(b'0')) {
        Ok(short) if short < u8::MAX => out.push(short),
        _ => out.extend([u8::MAX].into_iter().chain(whole.len().to_be_bytes())),
    }
    out.extend_from_slice(whole);
    out.extend_from_slice(fraction);
    out.push(b' ');
    if fraction.is_empty() {
        // Java's bytes are signed.
        out.push(tie_break ^ 0x80);
    }
    if is_negative {
        invert(&mut out[magnitude..]);
    }
}

#[inline]
fn escape_for(byte: u8) -> Option<u8> {
    match byte {
        ..=LOW_ESCAPE => Some(LOW_ESCAPE),
        b'\n' | LF_ESCAPE => Some(LF_ESCAPE),
        _ => None,
    }
}

/// Rids `bytes` of NUL, LF and `END_OF_KEY` without changing their order.
#[inline]
fn escape<'a>(bytes: &'a [u8], escaped: &'a mut Vec<u8>) -> &'a [u8] {
    if bytes.iter().all(|&byte| escape_for(byte).is_none()) {
        return bytes;
    }
    escaped.clear();
    for &byte in bytes {
        match escape_for(byte) {
            Some(escape) => escaped.extend([escape, byte + ESCAPE_OFFSET]),
            None => escaped.push(byte),
        }
    }
    escaped
}

/// The key from which [`Order::Bytes`] made `sort_key`.
#[inline]
pub fn original_key<'a>(sort_key: &'a [u8], key: &'a mut Vec<u8>) -> &'a [u8] {
    if sort_key.iter().all(|&byte| escape_for(byte).is_none()) {
        return sort_key;
    }
    key.clear();
    let mut bytes = sort_key.iter().copied();
    while let Some(byte) = bytes.next() {
        key.extend(match byte {
            LOW_ESCAPE | LF_ESCAPE => bytes.next().map(|byte| byte.wrapping_sub(ESCAPE_OFFSET)),
            _ => Some(byte),
        });
    }
    key
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The start of a key's line, as `sort` sees it.
    fn line(order: &Order, key: impl AsRef<[u8]>) -> Vec<u8> {
        let mut scratch = SortKeyBuffers::default();
        let sort_key = order.sort_key(key.as_ref(), &mut scratch);
        assert!(!sort_key.iter().any(|byte| [0, END_OF_KEY, b'\n'].contains(byte)));
        [sort_key, &[END_OF_KEY]].concat()
    }

    fn by(options: &str) -> Order {
        Order::KeyFields { specs: KeySpec::parse_all(options).unwrap(), separator: b' ' }
    }

    #[test]
    fn numbers_keep_hadoops_ties() {
        let huge = "9".repeat(300);
        let keys =
            ["", "-10", "-9.5", "-9", "-.1", "+5", "0", "word", ".5", "07", "7", "7x", &huge];
        let lines = keys.map(|key| line(&by("-n"), key));
        assert!(lines.is_sorted_by(|a, b| a < b));
        for (a, b) in [("-0", "0"), ("-0.0", "00"), ("7.0", "7"), ("1.50", "01.5"), ("-07", "-7")] {
            assert_eq!(line(&by("-n"), a), line(&by("-n"), b), "{a} {b}");
        }
    }

    proptest! {
        #![proptest_config(crate::harness::seeded())]

        #[test]
        fn byte_order_survives_and_keys_come_back(
            a in "[\\x00-\\x0c]{0,3}", b in "[\\x00-\\x0c]{0,3}",
        ) {
            prop_assert_eq!(line(&Order::Bytes, &a).cmp(&line(&Order::Bytes, &b)), a.cmp(&b));
            let (line, mut scratch) = (line(&Order::Bytes, &a), Vec::new());
            prop_assert_eq!(original_key(&line[..line.len() - 1], &mut scratch), a.as_bytes());
        }

        #[test]
        fn fields_compare_in_turn(
            a in ("[\\x00\\x01]{0,2}", -1200..1200), b in ("[\\x00\\x01]{0,2}", -1200..1200),
        ) {
            let order = by("-k1,1r -k2,2n");
            let line = |(text, n): &(String, i32)| {
                line(&order, format!("{text} {}", f64::from(*n) / 8.0))
            };
            prop_assert_eq!(line(&a).cmp(&line(&b)), b.0.cmp(&a.0).then(a.1.cmp(&b.1)));
        }
    }
}
