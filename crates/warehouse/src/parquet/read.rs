//! Parquet files.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::Array;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use bytes::Bytes;
use mrjoin_formats::prune::Pruner;
use mrjoin_formats::text::key::KeyType;
use mrjoin_formats::text::key::number::Point;
use mrjoin_formats::text::options::KeyKind;
use mrjoin_rows::bytes::Buffer;
use mrjoin_store::{InputFile, Reader};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};

use crate::arrow_types::cell_type;
use crate::columnar::{Batches, ColumnarFile, Group, batch_rows};
use crate::contain::Decoded;
use crate::file_bytes::FileBytes;
use crate::render;

pub struct ParquetFile {
    pub bytes: FileBytes,
    metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    pub fn open(file: &InputFile) -> Decoded<Self> {
        // Arrow's own notes would only choose among forms of the same values.
        let (bytes, options) =
            (FileBytes::new(file), ArrowReaderOptions::new().with_skip_arrow_metadata(true));
        let mut metadata = ArrowReaderMetadata::load(&bytes, options.clone())?;
        let footer = Arc::clone(metadata.metadata());
        if footer.row_groups().iter().map(|group| group.num_rows()).sum::<i64>()
            != footer.file_metadata().num_rows()
        {
            return Err("its row groups do not have all of its rows".into());
        }
        let notes = footer.file_metadata().key_value_metadata().into_iter().flatten();
        let is_from_spark = notes.into_iter().any(|note| note.key.starts_with("org.apache.spark."));
        let roots = footer.file_metadata().schema_descr().root_schema().get_fields();
        let mut fields: Vec<Field> =
            metadata.schema().fields().iter().map(|field| (**field).clone()).collect();
        for (field, root) in fields.iter_mut().zip(roots).filter(|(_, root)| root.is_primitive()) {
            // Spark's are instants in microseconds, and have years that nanoseconds cannot count.
            if is_from_spark && root.get_physical_type() == PhysicalType::INT96 {
                field.set_data_type(DataType::Timestamp(TimeUnit::Microsecond, None));
            }
        }
        let schema = Arc::new(Schema::new(fields));
        if schema.fields() != metadata.schema().fields() {
            metadata =
                ArrowReaderMetadata::try_new(Arc::clone(&footer), options.with_schema(schema))?;
        }
        let file = Self { bytes, metadata };
        // A group that no split holds would be lost.
        if file
            .groups()
            .iter()
            .any(|group| group.rows != Some(0) && group.bytes.start >= file.bytes.size)
        {
            return Err("a row group starts beyond its end".into());
        }
        Ok(file)
    }

    /// The chunks of a `column` in a `group`: one for each of its leaves.
    pub fn chunks(
        &self,
        group: usize,
        column: usize,
    ) -> impl Iterator<Item = &ColumnChunkMetaData> {
        let schema = self.metadata.parquet_schema();
        let chunks = self.metadata.metadata().row_group(group).columns().iter().enumerate();
        chunks
            .filter(move |&(leaf, _)| schema.get_column_root_idx(leaf) == column)
            .map(|(_, chunk)| chunk)
    }

    pub fn field(&self, column: usize) -> &Field {
        self.metadata.schema().field(column)
    }

    /// The least and the greatest value of a `column` in a `group`, as text.
    fn bounds(&self, group: usize, column: usize) -> Option<[Buffer; 2]> {
        let (field, groups) = (self.field(column), [self.metadata.metadata().row_group(group)]);
        // Old writers compared bytes and unsigned numbers as signed.
        self.chunks(group, column).next()?.statistics().filter(|it| !it.is_min_max_deprecated())?;
        let converter = StatisticsConverter::try_new(
            field.name(),
            self.metadata.schema(),
            self.metadata.parquet_schema(),
        )
        .ok()?;
        let bound = |array: arrow_array::ArrayRef| {
            let mut text = Buffer::default();
            render::text(&array, &cell_type(field)).ok().filter(|_| array.is_valid(0))?(
                0, &mut text,
            );
            Some(text).filter(|text| text.bytes() != b"nan")
        };
        Some([
            bound(converter.row_group_mins(groups).ok()?)?,
            bound(converter.row_group_maxes(groups).ok()?)?,
        ])
    }
}

pub fn stored_range(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let (start, length) = chunk.byte_range();
    start..start.saturating_add(length)
}

impl ColumnarFile for ParquetFile {
    fn schema(&self) -> Arc<Schema> {
        Arc::clone(self.metadata.schema())
    }

    fn groups(&self) -> Vec<Group> {
        let group = |(number, group): (usize, &parquet::file::metadata::RowGroupMetaData)| {
            let ranges = || group.columns().iter().map(stored_range);
            let (start, end) = (ranges().map(|it| it.start).min(), ranges().map(|it| it.end).max());
            Group {
                number,
                bytes: start.unwrap_or(0)..end.unwrap_or(0),
                rows: Some(group.num_rows() as u64),
            }
        };
        self.metadata.metadata().row_groups().iter().enumerate().map(group).collect()
    }

    fn read(&self, group: &Group, columns: &[usize], memory: usize) -> Decoded<Batches> {
        let chunks: Vec<_> =
            columns.iter().flat_map(|&column| self.chunks(group.number, column)).collect();
        let size = |of: fn(&ColumnChunkMetaData) -> i64| {
            chunks.iter().map(|chunk| of(chunk) as u64).sum::<u64>()
        };
        // Chunks that do not fit are read a page at a time.
        let fits = size(ColumnChunkMetaData::compressed_size) <= memory as u64;
        let bytes = self
            .bytes
            .fetching(chunks.iter().filter(|_| fits).map(|chunk| stored_range(chunk)).collect())?;
        let reader =
            ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, self.metadata.clone())
                .with_projection(ProjectionMask::roots(
                    self.metadata.parquet_schema(),
                    columns.iter().copied(),
                ))
                .with_row_groups(vec![group.number])
                .with_batch_size(batch_rows(
                    size(ColumnChunkMetaData::uncompressed_size) * 2,
                    group.rows.unwrap_or(0),
                ));
        Ok(Box::new(reader.build()?.map(|batch| Ok(batch?))))
    }

    fn may_keep(&self, group: &Group, pruner: &mut Pruner, places: &[Option<usize>]) -> bool {
        pruner.tests.iter_mut().all(|(filter, test)| {
            // Text is trimmed and composed before it is compared, so its bounds say nothing.
            let kind = match filter.cell_type {
                KeyType::Number(Point::Dot) => KeyKind::Number,
                KeyType::Date(_) => KeyKind::Date,
                _ => return true,
            };
            let column = places[filter.column]
                .filter(|&at| cell_type(self.field(at)).key_kind() == Some(kind));
            let bounds = column.and_then(|column| self.bounds(group.number, column));
            bounds.is_none_or(|[least, most]| test.may_keep(least.bytes(), most.bytes()))
        })
    }

    fn as_parquet(&self) -> Option<&ParquetFile> {
        Some(self)
    }
}

impl Length for FileBytes {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for FileBytes {
    type T = Reader;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Reader> {
        Ok(self.reader(start)?)
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        Ok(self.bytes(start, length as u64)?)
    }
}
