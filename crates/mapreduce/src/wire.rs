//! The lines that pass from mappers to reducers.
//!
//! ```text
//! key TAB tag TAB value                 a row; the tag is 0 for a station and 1 for a record
//! key TAB tag TAB order TAB value       the same, with --order-by
//! ... US k label TAB value              the same, where the key is not spelled as it is shown
//! bucket TAB tag TAB US p N/LEN: rows   LEN bytes of rows, in one of N buckets
//! ... US p N/LEN/0,2: rows              the same, with only these columns
//! SOH ... TAB ! TAB JSON                a notice from a mapper
//! ```

use std::io::Write;

use bstr::ByteSlice;
use memchr::{memchr, memchr3};
use mrjoin_formats::options::KeyOptions;
use mrjoin_formats::text::dialect::Dialect;
use mrjoin_formats::text::escape::Escape;
use mrjoin_formats::text::key::KeyType;
use mrjoin_formats::text::layout::Layout;
use mrjoin_plan::plan::MAX_BUCKETS;
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::escape::{ESCAPE, escape, unescape};
use mrjoin_rows::partition::{key_field_hash, of_hash, partition_of};
use mrjoin_rows::side::Side;
use mrjoin_rows::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// Stands for LF within a packed line.
const PACKED_LINE_END: u8 = 0x1e;
const PACKED_MARK: &[u8] = b"\x1fp";
pub(crate) const LABEL_MARK: &[u8] = b"\x1fk";
pub(crate) const NOTICE_TAG: u8 = b'!';
/// SOH sorts before any key as a byte. Locales ignore it, but put `¤` before digits and letters.
const NOTICE_KEY: &str = "\x01¤¤ mrjoin";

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

/// As [`partition_of`], when rows are packed into `buckets` buckets.
pub fn packed_partition_of(key: &[u8], buckets: usize, reducers: usize) -> usize {
    let (bucket, digits) =
        (mrjoin_engine::partitions::bucket_of(key, 0, buckets), bucket_digits(buckets));
    partition_of(format!("{bucket:0digits$}").as_bytes(), reducers)
}

/// Numbers of one width sort the same way in every locale.
fn bucket_digits(buckets: usize) -> usize {
    (buckets - 1).to_string().len()
}

/// Whether a side's lines carry whole rows, as opposed to its `text` value. They do unless the
/// line's key and value are enough to make any output from.
pub(crate) fn carries_rows(side: Side, layout: &Layout, key_options: &KeyOptions) -> Result<bool> {
    let keys = layout.key_columns()?;
    let selects_key = match layout.selected_columns()? {
        Some(ranges) => ranges.iter().any(|range| range.contains(&keys[0])),
        None => side == Side::Right,
    };
    Ok(selects_key || !splits_again(layout) || keys.len() > 1 || key_options.folds())
}

/// Whether fields that are put beside new neighbours can be told apart again. They could run into
/// a longer delimiter, or a key could need escapes or lose its spaces.
pub(crate) fn splits_again(layout: &Layout) -> bool {
    let Dialect { shape, escape, skips_spaces, .. } = &layout.dialect;
    shape.delimiter().is_some_and(|it| it.len() == 1) && *escape == Escape::None && !skips_spaces
}

/// What all of a mapper's packed lines have in common.
pub(crate) struct Packing {
    side: Side,
    buckets: usize,
    /// What follows the length.
    columns: String,
}

impl Packing {
    pub fn new(side: Side, buckets: usize, kept: Option<&[usize]>) -> Self {
        let numbers: Vec<_> = kept.into_iter().flatten().map(usize::to_string).collect();
        let columns = kept.map_or(String::new(), |_| format!("/{}", numbers.join(",")));
        Self { side, buckets, columns }
    }

    /// Appends the line for `rows`, each of which ends in LF.
    pub fn push_line(&self, bucket: usize, rows: &[u8], out: &mut Buffer) -> Result<()> {
        let (mut rows, mut escaped) = (rows, Buffer::default());
        if memchr3(b'\r', PACKED_LINE_END, ESCAPE, rows).is_some() {
            escape(rows, |byte| matches!(byte, b'\r' | PACKED_LINE_END | ESCAPE), &mut escaped);
            rows = escaped.bytes();
        }
        let Self { buckets, columns, .. } = self;
        let (digits, tag, mark) =
            (bucket_digits(*buckets), char::from(tag(self.side)), PACKED_MARK.as_bstr());
        write!(out, "{bucket:0digits$}\t{tag}\t{mark}{buckets}/{}{columns}:", rows.len())?;
        push_replacing(rows, b'\n', PACKED_LINE_END, out);
        out.push_byte(b'\n');
        Ok(())
    }
}

fn push_replacing(bytes: &[u8], old: u8, new: u8, out: &mut Buffer) {
    for (to, &byte) in out.room(bytes.len()).iter_mut().zip(bytes) {
        *to = if byte == old { new } else { byte };
    }
    out.advance(bytes.len());
}

/// The value of a packed line.
pub(crate) struct Packed<'a> {
    pub buckets: usize,
    /// The columns that the rows have, unless they are whole.
    pub kept: Option<Vec<usize>>,
    rows: &'a [u8],
}

impl<'a> Packed<'a> {
    /// None if `value` is that of a plain line.
    pub fn parse(value: &'a [u8]) -> Result<Option<Self>> {
        let Some(value) = value.strip_prefix(PACKED_MARK) else { return Ok(None) };
        let parts = || {
            let (sizes, rows) = value.split_once_str(":")?;
            let mut sizes = sizes.to_str().ok()?.splitn(3, '/');
            let (buckets, len) = (sizes.next()?.parse().ok()?, sizes.next()?);
            let kept = sizes.next().map(|list| list.split(',').map(str::parse).collect());
            let is_whole = len.parse() == Ok(rows.len()) && rows.ends_with(&[PACKED_LINE_END]);
            is_whole.then_some(Self { buckets, kept: kept.transpose().ok()?, rows })
        };
        parts().map(Some).context("a packed line is truncated or damaged")
    }

    pub fn unpack(&self, out: &mut Buffer) -> Result<()> {
        if memchr(ESCAPE, self.rows).is_none() {
            push_replacing(self.rows, PACKED_LINE_END, b'\n', out);
            return Ok(());
        }
        let mut escaped = Buffer::default();
        push_replacing(self.rows, PACKED_LINE_END, b'\n', &mut escaped);
        unescape(escaped.bytes(), out)
    }
}

/// How a mapper read its side.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Declaration {
    pub layout: Layout,
    #[serde(rename = "keying")]
    pub key_options: KeyOptions,
    pub buckets: Option<usize>,
    /// Whether packed rows are to come out sorted, as a line per row would by itself.
    pub sorted: bool,
}

impl Declaration {
    /// Whether a reducer that has not been told would read the side's lines correctly.
    pub fn goes_without_saying(&self) -> bool {
        let Layout { dialect, key, columns, pads_from, key_types, nulls, is_lenient, .. } =
            &self.layout;
        let usual = Layout::default();
        // Lines carry the label of a key that a type has changed, but both sides must know of types
        // that change most keys.
        (dialect.of_cut_rows(), key, columns) == (usual.dialect, &usual.key, &usual.columns)
            && self.layout.names().is_none()
            && pads_from.is_none()
            && nulls.is_none()
            && !is_lenient
            && !key_types.iter().any(KeyType::is_by_value)
            && (&self.key_options, self.buckets, self.sorted)
                == (&KeyOptions::default(), None, false)
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Notice {
    /// If `confirms`, a [`Notice::Done`] follows unless the mapper is killed.
    Start {
        side: Side,
        declaration: Box<Declaration>,
        confirms: bool,
    },
    Done {
        side: Side,
    },
    Rejected {
        rows: u64,
        limit: u64,
    },
    Failed {
        side: Side,
        error: String,
    },
}

impl Notice {
    /// One line for each of `reducers` reducers, with a key that the partitioner sends there.
    pub fn lines(&self, reducers: usize) -> Vec<u8> {
        let json = serde_json::to_string(self).expect("a notice has only string keys");
        let (mut reached, mut lines) = (std::collections::HashSet::new(), Vec::new());
        // Numbers in base 31 step through consecutive hashes, and so through all reducers.
        for number in (0..).take_while(|&number| number < reducers * 3) {
            let digits = (0..5)
                .rev()
                .map(|place| char::from(b'A' + (number / 31usize.pow(place) % 31) as u8));
            let key = format!("{NOTICE_KEY} {}", digits.collect::<String>());
            if reached.insert(of_hash(key_field_hash(key.as_bytes()), reducers)) {
                lines.extend(format!("{key}\t{}\t{json}\n", char::from(NOTICE_TAG)).as_bytes());
            }
        }
        lines
    }

    pub fn parse(json: &[u8]) -> Result<Self> {
        let notice = serde_json::from_slice(json)
            .context("a mapper's notice is damaged, or from another version of mrjoin")?;
        if let Self::Start { declaration, .. } = &notice {
            declaration.layout.check()?;
            ensure!(
                declaration.buckets.is_none_or(|count| (1..=MAX_BUCKETS).contains(&count)),
                "bad bucket count"
            );
        }
        Ok(notice)
    }
}

/// The line that makes the reducer fail when a shell has hidden a mapper's failure.
pub fn failure_line(side: Side, error: &str) -> Vec<u8> {
    Notice::Failed { side, error: error.to_owned() }.lines(1)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use mrjoin_rows::escape::escape_key;

    use super::*;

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

        #[test]
        fn any_bytes_pack_into_one_line(mut rows in vec(0..40u8, 0..60)) {
            rows.push(b'\n');
            let (mut line, mut back) = (Buffer::default(), Buffer::default());
            Packing::new(Side::Right, 512, Some(&[0, 2])).push_line(7, &rows, &mut line).unwrap();
            let value = line.bytes().strip_prefix(b"007\t1\t").unwrap().strip_suffix(b"\n").unwrap();
            prop_assert!(value.find_byteset(b"\r\n").is_none());
            Packed::parse(value).unwrap().unwrap().unpack(&mut back).unwrap();
            prop_assert_eq!(back.bytes(), &rows[..]);
            prop_assert!(Packed::parse(&value[..value.len() - 1]).is_err());
        }
    }

    #[test]
    fn a_notice_reaches_every_reducer_once() {
        for reducers in [1, 2, 7, 31, 961, 5000] {
            let lines = Notice::Done { side: Side::Right }.lines(reducers);
            let keys = lines.lines().map(|line| line.split_str("\t").next().unwrap());
            let mut reached: Vec<_> =
                keys.map(|key| of_hash(key_field_hash(key), reducers)).collect();
            reached.sort_unstable();
            assert_eq!(reached, (0..reducers).collect::<Vec<_>>());
        }
    }
}
