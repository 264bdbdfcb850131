//! Encodes the `--order-by` column so that comparing bytes gives the wanted order.
//!
//! The encoding has only digits and small letters, which the usual locales sort as bytes do, so
//! it can stand in a shuffle line. Rising text that stays in the process is used as it is.

use mrjoin_rows::bytes::{Buffer, Piece, Span};
use mrjoin_rows::schema::SortColumn;

use super::sortable::{Decimal, push_nibbles};
use crate::text::cell::is_missing;
use crate::text::fields::trim;
use crate::text::spec::{OrderEncoding, ScanSpec};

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
