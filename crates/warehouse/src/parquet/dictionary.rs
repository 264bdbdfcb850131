//! Writes columns as dictionaries, such as a look-up table's, of the rows that a row group uses.
//!
//! Each value is then encoded once, however many rows have it. And all columns of one table have
//! the same page of indexes, which is packed and compressed once.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use bytes::Bytes;
use mrjoin_rows::{Context, Result};
use parquet::basic::{Encoding, Type as PhysicalType};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::ByteArray;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::writer::{Chunk, Compression, own_error};
use crate::arrow_types::native_values;

/// In place of a row's number, where there is no match.
pub const NO_ROW: u32 = u32::MAX;
/// Longer bounds would swell the footer, which every reader loads.
const MOST_BOUND_BYTES: usize = 256;

/// Which rows of a table the rows of a group have.
pub struct Indexes {
    /// The table's rows that are in use, in the order of the dictionary.
    used: Vec<u32>,
    rows: usize,
    nulls: u64,
    is_nullable: bool,
    /// The data page, and its length before it was compressed.
    page: (Bytes, usize),
    compression: Compression,
}

impl Indexes {
    /// `rows` are numbers below `table_rows`, or [`NO_ROW`]. None if it would be of no use.
    pub fn new(
        rows: &[u32],
        table_rows: usize,
        is_nullable: bool,
        compression: Compression,
    ) -> Option<Self> {
        // A bit for each row of the table stays in the cache, and gives the used rows in their order.
        let mut bits = vec![0u64; table_rows.div_ceil(64)];
        let present = || rows.iter().copied().filter(|&row| row != NO_ROW);
        present().for_each(|row| bits[row as usize / 64] |= 1 << (row % 64));
        let (mut used, mut ranks) = (Vec::new(), Vec::with_capacity(bits.len()));
        for (mut word, first) in bits.iter().copied().zip((0..).step_by(64)) {
            ranks.push(used.len() as u32);
            while word != 0 {
                used.push(first + word.trailing_zeros());
                word &= word - 1;
            }
        }
        let rank = |row: u32| {
            ranks[row as usize / 64]
                + (bits[row as usize / 64] & ((1 << (row % 64)) - 1)).count_ones()
        };

        let count = present().count();
        let mut levels = Vec::new();
        if count == rows.len() {
            push_varint(count << 1, &mut levels);
            levels.push(1);
        } else {
            push_packed(
                rows.iter().map(|&row| u32::from(row != NO_ROW)),
                rows.len(),
                1,
                &mut levels,
            );
        }
        let width = (used.len().checked_sub(1)? as u32).bit_width().max(1);
        let mut page = if is_nullable {
            [&(levels.len() as u32).to_le_bytes()[..], &levels].concat()
        } else {
            Vec::new()
        };
        page.push(width as u8);
        push_packed(present().map(rank), count, width, &mut page);
        Some(Self {
            used,
            rows: rows.len(),
            nulls: (rows.len() - count) as u64,
            page: compress(page, compression)?,
            is_nullable,
            compression,
        })
    }

    /// The chunk of one of the table's columns. None if it must be encoded row by row: if it has
    /// nulls, which would need a page of its own, or a rarer type.
    pub fn chunk(&self, array: &ArrayRef, leaf: ColumnDescPtr) -> Result<Option<Chunk>> {
        let has_nulls =
            array.null_count() > 0 && self.used.iter().any(|&row| array.is_null(row as usize));
        let dictionary = if has_nulls || leaf.max_def_level() != i16::from(self.is_nullable) {
            None
        } else {
            self.dictionary(array, leaf.physical_type())
        };
        let Some((values, statistics)) = dictionary else { return Ok(None) };
        let Some((buf, length)) = compress(values, self.compression) else { return Ok(None) };

        let mut stored = TrackedWrite::new(Vec::with_capacity(buf.len() + self.page.0.len() + 128));
        let mut pages = SerializedPageWriter::new(&mut stored);
        let dictionary = Page::DictionaryPage {
            buf,
            num_values: self.used.len() as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        let first = pages.write_page(CompressedPage::new(dictionary, length)).map_err(own_error)?;
        let data = Page::DataPage {
            buf: self.page.0.clone(),
            num_values: self.rows as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let second = pages.write_page(CompressedPage::new(data, self.page.1)).map_err(own_error)?;
        let metadata = ColumnChunkMetaData::builder(leaf)
            .set_compression(self.compression.codec())
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
            .set_num_values(self.rows as i64)
            .set_total_compressed_size((first.compressed_size + second.compressed_size) as i64)
            .set_total_uncompressed_size(
                (first.uncompressed_size + second.uncompressed_size) as i64,
            )
            .set_dictionary_page_offset(Some(0))
            .set_data_page_offset(second.offset as i64)
            .set_statistics(statistics);
        let bytes = stored.into_inner().map_err(own_error)?.into();
        Ok(Some(stored_chunk(
            bytes,
            metadata.build().context("cannot write Parquet")?,
            self.rows as u64,
        )))
    }

    /// The used values in Parquet's plain encoding, and their statistics.
    fn dictionary(
        &self,
        array: &ArrayRef,
        physical: PhysicalType,
    ) -> Option<(Vec<u8>, Statistics)> {
        let decimals = || native_values::<i128>(array);
        Some(match (array.data_type(), physical) {
            (DataType::Int32 | DataType::Date32 | DataType::Time32(_), PhysicalType::INT32) => {
                let values = native_values::<i32>(array);
                self.fixed(|row| values[row], i32::to_le_bytes)
            }
            (
                DataType::Int64 | DataType::Timestamp(..) | DataType::Time64(_),
                PhysicalType::INT64,
            ) => {
                let values = native_values::<i64>(array);
                self.fixed(|row| values[row], i64::to_le_bytes)
            }
            (DataType::Decimal128(..), PhysicalType::INT32) => {
                let values = decimals();
                self.fixed(|row| values[row] as i32, i32::to_le_bytes)
            }
            (DataType::Decimal128(..), PhysicalType::INT64) => {
                let values = decimals();
                self.fixed(|row| values[row] as i64, i64::to_le_bytes)
            }
            (DataType::Utf8, _) => self.strings(array)?,
            _ => return None,
        })
    }

    fn fixed<T, const N: usize>(
        &self,
        value: impl Fn(usize) -> T,
        bytes: impl Fn(T) -> [u8; N],
    ) -> (Vec<u8>, Statistics)
    where
        T: Copy + Ord,
        Statistics: From<ValueStatistics<T>>,
    {
        let values: Vec<_> = self.used.iter().map(|&row| value(row as usize)).collect();
        let statistics =
            self.statistics(values.iter().min().copied(), values.iter().max().copied());
        (values.into_iter().map(bytes).collect::<Vec<_>>().into_flattened(), statistics)
    }

    fn strings(&self, array: &ArrayRef) -> Option<(Vec<u8>, Statistics)> {
        let strings = array.as_string::<i32>();
        let values = || self.used.iter().map(|&row| strings.value(row as usize).as_bytes());
        let mut plain = Vec::with_capacity(values().map(|value| 4 + value.len()).sum());
        let (mut least, mut most) = (values().next()?, values().next()?);
        for value in values() {
            plain.extend((value.len() as u32).to_le_bytes());
            plain.extend_from_slice(value);
            // The first bytes nearly always decide, and cost no call.
            if value.first() <= least.first() && value < least {
                least = value;
            } else if value.first() >= most.first() && value > most {
                most = value;
            }
        }
        let bound = |value: &[u8]| {
            (least.len().max(most.len()) <= MOST_BOUND_BYTES)
                .then(|| ByteArray::from(value.to_vec()))
        };
        Some((plain, self.statistics(bound(least), bound(most))))
    }

    fn statistics<T>(&self, least: Option<T>, most: Option<T>) -> Statistics
    where
        Statistics: From<ValueStatistics<T>>,
    {
        ValueStatistics::new(least, most, None, Some(self.nulls), false).into()
    }
}

pub(super) fn stored_chunk(bytes: Bytes, metadata: ColumnChunkMetaData, rows: u64) -> Chunk {
    let bytes_written = bytes.len() as u64;
    let close = ColumnCloseResult {
        bytes_written,
        rows_written: rows,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Chunk::Stored(bytes, Box::new(close))
}

/// A page and its own length. None for the codecs that only the Parquet library applies.
fn compress(page: Vec<u8>, compression: Compression) -> Option<(Bytes, usize)> {
    let length = i32::try_from(page.len()).ok()? as usize;
    let compressed = match compression {
        Compression::None => page,
        Compression::Snappy => snap::raw::Encoder::new().compress_vec(&page).ok()?,
        Compression::Zstd => zstd::bulk::compress(&page, 1).ok()?,
        Compression::Gzip | Compression::Lz4 | Compression::Brotli => return None,
    };
    Some((compressed.into(), length))
}

fn push_varint(mut value: usize, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Appends one bit-packed run of `count` values, each `width` bits wide.
fn push_packed(values: impl Iterator<Item = u32>, count: usize, width: u32, out: &mut Vec<u8>) {
    let groups = count.div_ceil(8);
    push_varint(groups << 1 | 1, out);
    let end = out.len() + groups * width as usize;
    out.reserve(groups * width as usize + 8);
    let (mut waiting, mut bits) = (0u64, 0);
    for value in values {
        waiting |= u64::from(value) << bits;
        bits += width;
        if bits >= 32 {
            out.extend((waiting as u32).to_le_bytes());
            (waiting, bits) = (waiting >> 32, bits - 32);
        }
    }
    out.extend(waiting.to_le_bytes());
    out.resize(end, 0);
}
