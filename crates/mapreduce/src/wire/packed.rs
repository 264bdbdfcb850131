//! Lines that hold many rows of one bucket, which spare the shuffle its cost for each line.

use std::io::Write;

use bstr::ByteSlice;
use memchr::{memchr, memchr3};
use mrjoin_formats::text::parse::{RowSource, ScanSpec};
use mrjoin_plan::bind::BoundInput;
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::escape::{ESCAPE, escape, unescape};
use mrjoin_rows::partition::partition_of;
use mrjoin_rows::side::Side;
use mrjoin_rows::{Context, Result, ensure};

use super::plain::{splits_again, tag};

/// Stands for LF within a packed line.
const PACKED_LINE_END: u8 = 0x1e;
const PACKED_MARK: &[u8] = b"\x1fp";
pub(super) const STORED_MARK: &[u8] = b"\x1fe";
/// Long enough that the shuffle's cost per line no longer counts.
pub(crate) const PACKED_LINE_BYTES: usize = 32 << 10;
/// Each packed line lists its columns, so a longer list would cost more than it saves.
const MAX_KEPT_COLUMNS: usize = 200;

/// As [`partition_of`], when rows are packed into `buckets` buckets.
pub fn packed_partition_of(key: &[u8], buckets: usize, reducers: usize) -> usize {
    let (bucket, digits) =
        (mrjoin_engine::partitions::bucket_of(key, 0, buckets), bucket_digits(buckets));
    partition_of(format!("{bucket:0digits$}").as_bytes(), reducers)
}

/// Bucket numbers are padded to one width, so that they sort the same way in every locale.
pub(super) fn bucket_digits(buckets: usize) -> usize {
    (buckets - 1).to_string().len()
}

/// The columns that a mapper should pack, rising, or None if it should pack whole rows.
pub(crate) fn kept_columns(input: &BoundInput) -> Option<Vec<usize>> {
    if !splits_again(&input.spec.layout.dialect) {
        return None;
    }
    let mut kept = input.needed.as_ref()?.used_columns()?;
    // The first column stays first, or another could come to start the row with bytes that look
    // like a byte-order mark.
    kept.insert(0);
    let is_narrower = kept.len() < input.spec.schema.width? && kept.len() <= MAX_KEPT_COLUMNS;
    is_narrower.then(|| kept.into_iter().collect())
}

/// For a side's packed rows, which have only the columns `kept`, or are whole.
pub(crate) fn packed_spec<'a>(
    input: &BoundInput<'a>,
    kept: Option<&[usize]>,
) -> Result<ScanSpec<'a>> {
    let spec = input.spec.clone();
    let Some(kept) = kept else { return Ok(ScanSpec { source: RowSource::Shuffled, ..spec }) };
    let schema = input.needed.as_ref().and_then(|needed| needed.project(kept));
    let schema = schema.with_context(|| {
        format!(
            "{}-mapper's job file left out columns that this join needs; give every command the same --job",
            spec.side.singular()
        )
    })?;
    Ok(ScanSpec { schema, source: RowSource::Projected(kept.to_vec()), ..spec })
}

/// What all of a mapper's packed lines have in common.
pub(crate) struct Packing {
    side: Side,
    buckets: usize,
    /// The list of kept columns that follows the length, or nothing.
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
        ensure!(
            !value.starts_with(STORED_MARK),
            "the mappers have the job file of an enrichment; give every command the same --job"
        );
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

    /// Appends the rows, each with its LF.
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

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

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
}
