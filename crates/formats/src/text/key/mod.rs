//! Which cells are the same key, and which are missing.

pub mod date;
pub mod iso;
pub mod number;
pub mod sample;
pub mod scale;

use std::borrow::Cow;
use std::fmt;

use bstr::ByteSlice;
use icu_normalizer::ComposingNormalizerBorrowed;
use mrjoin_rows::strings::Text;
use serde::{Deserialize, Serialize};
use unicase::UniCase;

use self::date::DateFormat;
use self::number::{Point, is_integer};
use super::cell::is_figure;

const NULL: &str = r"\N";
/// Missing values in a column of numbers or dates. In text they are data: `NA` is Namibia.
const NULLS_AMONG_FIGURES: [&str; 11] =
    [NULL, "NA", "N/A", "NULL", "NaN", "na", "n/a", "null", "nan", "Null", "#N/A"];
const ZERO_WIDTH: [char; 7] =
    ['\u{200b}', '\u{200c}', '\u{200d}', '\u{200e}', '\u{200f}', '\u{2060}', '\u{feff}'];

/// How one part of a key is read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyType {
    Words,
    /// Numbers or dates that match as they are written.
    Figures,
    /// The same, but `7.0` is `7`: a data frame writes that once its column has a gap.
    Integers,
    Number(Point),
    Date(DateFormat),
}

impl KeyType {
    /// The type that a column's own cells suggest. They have been made [`normal`].
    pub fn of(cells: &[impl AsRef<[u8]>]) -> Self {
        let is_null = |cell: &[u8]| NULLS_AMONG_FIGURES.iter().any(|it| it.as_bytes() == cell);
        let (mut integers, mut with_point, mut figures, mut words) = (0, 0, 0, 0);
        for cell in cells.iter().map(AsRef::as_ref).filter(|cell| !cell.is_empty()) {
            if is_integer(cell) {
                integers += 1;
            } else if is_integer(number::without_zero_fraction(cell)) {
                with_point += 1;
            } else if is_null(cell) {
                continue;
            } else if is_figure(cell) {
                figures += 1;
            } else {
                words += 1;
            }
            // Testing a word for a date is slow, so stop once the words have decided it.
            if words > 1 + cells.len() / 10 {
                return Self::Words;
            }
        }
        match integers + with_point + figures {
            // A stray word may be a total or a note, if there are two figures for each.
            all if all == 0 || all < words * 2 => Self::Words,
            _ if figures == 0 && (integers == 0 || with_point == 0) => Self::Integers,
            _ => Self::Figures,
        }
    }

    /// The missing values, which match nothing: those `given`, or else this type's usual ones.
    pub fn nulls(&self, given: Option<&[Text]>) -> Vec<Text> {
        let usual = if *self == Self::Words { &[NULL][..] } else { &NULLS_AMONG_FIGURES };
        given.map_or_else(|| usual.iter().map(Text::from).collect(), <[Text]>::to_vec)
    }

    /// Whether a key may differ from its cell in ways that only parsing shows.
    pub fn is_by_value(&self) -> bool {
        matches!(self, Self::Number(_) | Self::Date(_))
    }

    /// Whether equal cells of this type and of `other` are sure to be the same key.
    pub fn meets(&self, other: &Self) -> bool {
        let is_as_written = |it: &Self| matches!(it, Self::Words | Self::Figures);
        (is_as_written(self) && is_as_written(other))
            || std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    /// The one spelling of a [`normal`] cell's value. None for figures that should be a date and
    /// are not; a word stays a word.
    pub fn spell<'a>(&self, cell: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        Some(match self {
            Self::Words | Self::Figures => cell.into(),
            Self::Integers => number::without_zero_fraction(cell).into(),
            Self::Number(point) => point.shortest(cell).unwrap_or(cell.into()),
            Self::Date(format) => match format.parse(cell) {
                Some(moment) => date::spell(moment).into(),
                None if cell.iter().any(u8::is_ascii_digit) => return None,
                None => cell.into(),
            },
        })
    }
}

impl fmt::Display for KeyType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Words => f.write_str("text"),
            Self::Figures => f.write_str("figures"),
            Self::Integers => f.write_str("whole numbers"),
            Self::Number(Point::Dot) => f.write_str("numbers by value"),
            Self::Number(Point::Comma) => f.write_str("numbers with a decimal comma, by value"),
            Self::Date(format) => write!(f, "{format} by value"),
        }
    }
}

/// `cell` without the white space and the marks of no width around it.
pub fn trim(cell: &[u8]) -> &[u8] {
    cell.trim_with(|character| character.is_whitespace() || ZERO_WIDTH.contains(&character))
}

/// What `--ignore-case` makes of a key. Unlike lowering, it makes `ß` and `SS` alike.
pub fn case_folded(text: &str) -> String {
    UniCase::unicode(text).to_folded_case()
}

/// `7` for `007`, and `0` for `000`.
#[inline(always)]
pub fn without_leading_zeros(cell: &[u8]) -> &[u8] {
    let zeros = cell.iter().take_while(|&&byte| byte == b'0').count();
    &cell[zeros.min(cell.len().saturating_sub(1))..]
}

/// `cell` trimmed, without a spreadsheet's `="007"` guard, and in Unicode's composed form.
#[inline]
pub fn normal(cell: &[u8]) -> Cow<'_, [u8]> {
    // Every character with such a first byte is composed and visible, and combines with no other:
    // Latin, Cyrillic, Chinese and most Korean.
    let is_stable = |byte: &u8| matches!(byte, 0..=0xc1 | 0xc3..=0xcb | 0xd0 | 0xd1 | 0xe4..=0xe9 | 0xeb..=0xed);
    let has_plain_ends = cell.first().is_some_and(|&first| first > b' ' && first != b'=')
        && cell[cell.len() - 1] > b' ';
    if has_plain_ends && cell.iter().all(is_stable) { cell.into() } else { normalize(cell) }
}

fn normalize(cell: &[u8]) -> Cow<'_, [u8]> {
    let cell = match trim(cell) {
        [b'=', b'"', guarded @ .., b'"'] => trim(guarded),
        cell => cell,
    };
    match str::from_utf8(cell).map(|text| ComposingNormalizerBorrowed::new_nfc().normalize(text)) {
        Ok(Cow::Owned(composed)) => composed.into_bytes().into(),
        _ => cell.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cut_agrees_with_the_normalizer_on_every_character() {
        for character in '\0'..='\u{ffff}' {
            for text in [format!("{character}"), format!("e{character}"), format!("카{character}")]
            {
                assert_eq!(normal(text.as_bytes()), normalize(text.as_bytes()), "{text:?}");
            }
        }
    }

    #[test]
    fn a_column_has_the_type_of_most_of_its_cells() {
        for (cells, expected) in [
            ("1 2 NA", KeyType::Integers),
            ("1.0 2.0", KeyType::Integers),
            ("1 2 3 Total", KeyType::Integers),
            ("1 1.0", KeyType::Figures),
            ("2020-01-01 NA", KeyType::Figures),
            ("NO NA", KeyType::Words),
            ("NA", KeyType::Words),
            ("1 a", KeyType::Words),
        ] {
            assert_eq!(KeyType::of(&cells.split(' ').collect::<Vec<_>>()), expected, "{cells}");
        }
    }
}
