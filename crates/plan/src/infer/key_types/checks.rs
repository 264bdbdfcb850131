//! Stops a join whose keys differ in a way that only the user can judge.

use std::borrow::Cow;

use bstr::ByteSlice;
use mrjoin_formats::options::KeyOptions;
use mrjoin_formats::text::key::number::{self, without_zero_fraction};
use mrjoin_formats::text::key::sample::Column;
use mrjoin_formats::text::key::{case_folded, without_leading_zeros};
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Result, bail, ensure};

use super::Comparison;
use super::overlap::Overlap;
use crate::spelling::essence;

/// A spreadsheet shows a number of more digits with an exponent, and saves what it shows.
const SHOWN_DIGITS: usize = 11;

impl Comparison<'_> {
    pub(super) fn check_encodings(&self) -> Result<()> {
        for side in Side::BOTH {
            let others = &self.cells[side.other()];
            if let Some(cell) = self.cells[side].iter().find(|cell| !cell.is_utf8())
                && self.cells[side].iter().all(|cell| cell.is_ascii() || !cell.is_utf8())
                && others.iter().all(|cell| cell.is_utf8())
                && !others.iter().all(|cell| cell.is_ascii())
            {
                bail!(
                    "{}: the key {} is not UTF-8, as those of the {} are; name the file's encoding, \
                     as in {} windows-1252",
                    self.names[side],
                    excerpt(cell),
                    side.other(),
                    self.options[side].flag("encoding")
                );
            }
        }
        Ok(())
    }

    /// Small files show before any output that only their spelling keeps all keys apart.
    pub(super) fn check_punctuation(&self, are_integers: bool) -> Result<()> {
        if are_integers || self.key_options.folds() || !(self.is_whole.left && self.is_whole.right)
        {
            return Ok(());
        }
        let overlap = Overlap::new(&self.cells, |_, cell| {
            let mut bare = Vec::new();
            essence(cell, &mut bare);
            Some((cell, bare.into()))
        });
        ensure!(
            overlap.exact > 0 || overlap.near == 0,
            "the keys of {} and {} match only apart from their spelling ({}); write them alike, or \
             pass --key-type text if they are different keys",
            self.names.left,
            self.names.right,
            overlap.example
        );
        Ok(())
    }

    pub(super) fn check_rounding(&self) -> Result<()> {
        for side in Side::BOTH {
            let is_rounded = |cell: &&Cow<[u8]>| {
                let Some((mantissa, _)) = cell.split_once_str("E+") else { return false };
                number::parse_any(cell).is_some_and(|full| {
                    full.len() > SHOWN_DIGITS.max(mantissa.len())
                        && !self.cells[side.other()].contains(&full)
                })
            };
            if let Some(cell) = self.cells[side].iter().find(is_rounded) {
                bail!(
                    "{}: a spreadsheet has rounded long ids in the key, such as {}; save them again \
                     as text, or pass --key-type text to match them as they are",
                    self.names[side],
                    excerpt(cell)
                );
            }
        }
        Ok(())
    }

    /// Case and zeros can be meant, so they are never ignored unasked.
    pub(super) fn check_case_and_zeros(&self, are_integers: bool) -> Result<()> {
        let KeyOptions { ignore_case, ignore_leading_zeros, .. } = *self.key_options;
        let all = || self.cells.left.iter().chain(&self.cells.right);
        let has = |test: fn(&u8) -> bool| all().any(|it| it.iter().any(test) || !it.is_ascii());
        let len = |cell: &Cow<[u8]>| without_zero_fraction(cell).len();
        let first_len = all().next().map(len);
        let may_be_padded =
            all().any(|cell| cell[0] == b'0') && all().any(|cell| Some(len(cell)) != first_len);
        if !(may_be_padded || (has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase))) {
            return Ok(());
        }
        let spelled = Sides::new(|side| {
            let cells = self.cells[side].iter();
            let cells =
                cells.map(|cell| if are_integers { without_zero_fraction(cell) } else { cell });
            cells.map(|cell| fold(cell, ignore_case, ignore_leading_zeros)).collect::<Column>()
        });
        let overlap =
            |case, zeros| Overlap::new(&spelled, |_, cell| Some((cell, fold(cell, case, zeros))));
        let both = overlap(true, true);
        let fewest = both.keys.left.min(both.keys.right);
        // Among thousands of ids in mixed case, one or two may be alike by chance.
        let is_most = both.near > both.exact && (both.near >= 3 || both.near * 10 >= fewest);
        // Zeros pad only the short numbers, however many the long ones are.
        let is_padded =
            |side: Side| self.cells[side].iter().any(|cell| cell.len() > 1 && cell[0] == b'0');
        let only_one_pads = are_integers && is_padded(Side::Left) != is_padded(Side::Right);
        if !(is_most || (only_one_pads && both.near >= 9)) {
            return Ok(());
        }
        let (what, flags) = if overlap(true, false).near == both.near {
            ("letter case", "--ignore-case")
        } else if overlap(false, true).near == both.near {
            ("leading zeros", "--ignore-leading-zeros")
        } else {
            ("letter case and leading zeros", "--ignore-case --ignore-leading-zeros")
        };
        bail!(
            "many keys of {} and {} match only apart from {what} ({}); pass {flags} to match them, \
             or --key-type text if they are different keys",
            self.names.left,
            self.names.right,
            both.example
        )
    }
}

/// The key that `--ignore-case` and `--ignore-leading-zeros` would make of `cell`.
fn fold(cell: &[u8], case: bool, zeros: bool) -> Cow<'_, [u8]> {
    let cell = if zeros { without_leading_zeros(cell) } else { cell };
    let may_change = case && cell.iter().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii());
    match str::from_utf8(cell) {
        Ok(text) if may_change && text.is_ascii() => cell.to_ascii_lowercase().into(),
        Ok(text) if may_change => case_folded(text).into_bytes().into(),
        _ => cell.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_is_folded_as_the_join_folds_it() {
        assert_eq!(fold("Straße".as_bytes(), true, false), fold(b"STRASSE", true, false));
    }
}
