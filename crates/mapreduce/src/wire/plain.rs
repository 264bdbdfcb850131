//! Lines that hold one row each.

use bstr::ByteSlice;
use mrjoin_formats::text::dialect::{Dialect, Escape};
use mrjoin_formats::text::parse::ScanSpec;
use mrjoin_rows::side::Side;

pub(crate) const LABEL_MARK: &[u8] = b"\x1fk";

/// The second field of a line, which sorts a key's left rows before its right rows.
pub(crate) fn tag(side: Side) -> u8 {
    b'0' + side as u8
}

/// A line's value as its label, if it has one, and the rest.
pub(crate) fn split_label(value: &[u8]) -> (Option<&[u8]>, &[u8]) {
    match value.strip_prefix(LABEL_MARK).and_then(|rest| rest.split_once_str("\t")) {
        Some((label, rest)) => (Some(label), rest),
        None => (None, value),
    }
}

/// Whether a side's lines show how each key is spelled, so that the reducer can use them without
/// parsing. Other keys always come with their whole row, which it parses again.
pub(crate) fn carries_label(spec: &ScanSpec) -> bool {
    spec.schema.key.len() == 1 && !spec.key_options.folds()
}

/// Whether the value of a side's lines is the whole row, and not the side's `text` value.
///
/// The mapper and the reducer must both come to this answer. The shorter value will do only if
/// the reducer can make any output from it, by putting the line's key back in front of it.
pub(crate) fn carries_rows(spec: &ScanSpec) -> bool {
    let value_holds_key = match &spec.schema.selected {
        Some(ranges) => ranges.iter().any(|range| range.contains(&spec.schema.key[0])),
        None => spec.side == Side::Right,
    };
    value_holds_key || !splits_again(&spec.layout.dialect) || !carries_label(spec)
}

/// Whether fields that are put beside new neighbours can be told apart again. They could run into
/// a longer delimiter, or a key could need escapes or lose its spaces.
pub(super) fn splits_again(dialect: &Dialect) -> bool {
    dialect.shape.delimiter().is_some_and(|delimiter| delimiter.len() == 1)
        && dialect.escape == Escape::None
        && !dialect.skips_spaces
}

#[cfg(test)]
mod tests {
    use mrjoin_rows::bytes::Buffer;
    use mrjoin_rows::escape::{escape_key, unescape};
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn escaped_key(key: &[u8]) -> Vec<u8> {
        let mut out = Buffer::default();
        escape_key(key, &mut out);
        [out.bytes(), b"\t"].concat()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn keys_come_back_and_keep_their_order(a in vec(0..40u8, 0..4), b in vec(0..40u8, 0..4)) {
            prop_assert_eq!(escaped_key(&a).cmp(&escaped_key(&b)), a.cmp(&b));
            let mut back = Buffer::default();
            unescape(&escaped_key(&a), &mut back).unwrap();
            prop_assert_eq!(back.bytes(), [&a[..], b"\t"].concat());
        }
    }
}
