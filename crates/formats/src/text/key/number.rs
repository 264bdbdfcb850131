//! Numbers by value. They stay decimal digits, since a float would merge long ids.

use std::borrow::Cow;

use bstr::ByteSlice;
use icu_normalizer::ComposingNormalizerBorrowed;
use serde::{Deserialize, Serialize};

/// Beyond the range of any number type that writes exponents.
const MAX_EXPONENT: u32 = 400;

/// What stands before a fraction. The other sign, a space or an apostrophe may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Point {
    Dot,
    Comma,
}

impl Point {
    /// The shortest spelling of `cell`'s value, if it is a number.
    pub fn shortest(self, cell: &[u8]) -> Option<Cow<'_, [u8]>> {
        if is_digits(cell) && cell[0] != b'0' {
            return Some(cell.into());
        }
        if cell.iter().any(|byte| byte.is_ascii_alphabetic() && !b"eE".contains(byte)) {
            return None;
        }
        // Superscripts and fractions would become digits too.
        if cell.chars().any(|it| it.is_numeric() && !matches!(it, '0'..='9' | '０'..='９')) {
            return None;
        }
        let (point, grouping) = if self == Self::Dot { (".", ',') } else { (",", '.') };
        // This turns full-width digits into ASCII, and no-break spaces into plain ones.
        let text = ComposingNormalizerBorrowed::new_nfkc().normalize(cell.to_str().ok()?);
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(&text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let exponent =
            exponent.parse::<i32>().ok().filter(|it| it.unsigned_abs() <= MAX_EXPONENT)?;
        let (whole, fraction) = mantissa.split_once(point).unwrap_or((mantissa, ""));
        let groups: Vec<_> = whole.split([grouping, ' ', '\'']).collect();
        let is_grouped_well = groups.len() == 1
            || ((1..=3).contains(&groups[0].len())
                && !whole.starts_with('0')
                && groups[1..].iter().all(|group| group.len() == 3));
        let digits = groups.concat() + fraction;
        if !is_grouped_well || !is_digits(digits.as_bytes()) {
            return None;
        }
        let significant = digits.trim_start_matches('0');
        let before_point = significant.len() as i64 - fraction.len() as i64 + i64::from(exponent);
        let significant = significant.trim_end_matches('0');
        let sign = if text.starts_with('-') { "-" } else { "" };
        let zeros = |count| "0".repeat(count);
        let shortest = match usize::try_from(before_point) {
            _ if significant.is_empty() => "0".to_owned(),
            Ok(at) if at >= significant.len() => {
                format!("{sign}{significant}{}", zeros(at - significant.len()))
            }
            Ok(at @ 1..) => format!("{sign}{}.{}", &significant[..at], &significant[at..]),
            _ => format!("{sign}0.{}{significant}", zeros(before_point.unsigned_abs() as usize)),
        };
        Some(shortest.into_bytes().into())
    }
}

/// The shortest spelling of the number in `cell`, whichever decimal point it has.
pub fn parse_any(cell: &[u8]) -> Option<Cow<'_, [u8]>> {
    Point::Dot.shortest(cell).or_else(|| Point::Comma.shortest(cell))
}

pub(crate) fn is_digits(cell: &[u8]) -> bool {
    !cell.is_empty() && cell.iter().all(u8::is_ascii_digit)
}

pub fn is_integer(cell: &[u8]) -> bool {
    is_digits(cell.strip_prefix(b"-").unwrap_or(cell))
}

/// `7` for `7.0` or `7.00`, and any other cell as it is. Three zeros may be thousands.
pub fn without_zero_fraction(cell: &[u8]) -> &[u8] {
    match cell {
        [whole @ .., b'.', b'0'] | [whole @ .., b'.', b'0', b'0'] if is_integer(whole) => whole,
        _ => cell,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_one_shortest_spelling() {
        for (point, cell, expected) in [
            (Point::Dot, "007", Some("7")),
            (Point::Dot, "+7.50", Some("7.5")),
            (Point::Dot, "-0.0", Some("0")),
            (Point::Dot, "-.05", Some("-0.05")),
            (Point::Dot, "1e+05", Some("100000")),
            (Point::Dot, "1.25E-3", Some("0.00125")),
            (Point::Dot, "1,234,567.0", Some("1234567")),
            (Point::Dot, "9007199254740993.0", Some("9007199254740993")),
            (Point::Comma, "1.234,50", Some("1234.5")),
            (Point::Comma, "1\u{a0}234", Some("1234")),
            (Point::Dot, "１２．５", Some("12.5")),
            (Point::Dot, "2²", None),
            (Point::Dot, "1,5", None),
            (Point::Dot, "1.2.3", None),
            (Point::Dot, "1e999999", None),
            (Point::Dot, ".", None),
            (Point::Dot, "", None),
        ] {
            assert_eq!(
                point.shortest(cell.as_bytes()).as_deref(),
                expected.map(str::as_bytes),
                "{cell}"
            );
        }
    }
}
