//! A Parquet file whose row groups are made on several threads, and appended in their order.

use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use arrow_schema::{Field, Schema};
use bytes::Bytes;
use mrjoin_formats::types::CellType;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::sink::Sink;
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Context, Error, Result};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory};
use parquet::basic;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};
use serde::{Deserialize, Serialize};

use super::encoder::Encoder;
use crate::arrow_types;
use crate::build::Column;

/// The library gets the columns that have too many values for our own dictionaries, so it should give up early.
const DICTIONARY_BYTES: usize = 32 << 10;

/// Of the Parquet columns that mrjoin encodes. Those that it copies keep their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "they are the codecs' own names")]
pub enum Compression {
    #[default]
    Snappy,
    Zstd,
    Gzip,
    Lz4,
    Brotli,
    None,
}

impl std::fmt::Display for Compression {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Compression {
    pub(super) fn codec(self) -> basic::Compression {
        match self {
            Self::Snappy => basic::Compression::SNAPPY,
            Self::Zstd => basic::Compression::ZSTD(Default::default()),
            Self::Gzip => basic::Compression::GZIP(Default::default()),
            Self::Lz4 => basic::Compression::LZ4_RAW,
            Self::Brotli => basic::Compression::BROTLI(Default::default()),
            Self::None => basic::Compression::UNCOMPRESSED,
        }
    }
}

/// The form of an output's files.
pub struct ParquetOutput {
    pub columns: Vec<Column>,
    pub(super) compression: Compression,
    fields: Vec<Field>,
    schema: SchemaDescriptor,
    properties: Arc<WriterProperties>,
    factory: ArrowRowGroupWriterFactory,
}

/// One leaf column of a row group.
pub(super) enum Chunk {
    Encoded(Box<ArrowColumnChunk>),
    /// Its metadata counts from the start of these bytes.
    Stored(Bytes, Box<ColumnCloseResult>),
}

/// Keeps the kind of an error that came from the output.
pub(super) fn own_error(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) if cause.is::<io::Error>() => {
            (*cause.downcast::<io::Error>().expect("it is one")).into()
        }
        other => mrjoin_rows::error!("cannot write Parquet: {other}"),
    }
}

impl ParquetOutput {
    pub fn new(columns: Vec<Column>, compression: Compression) -> Result<Arc<Self>> {
        let field = |column: &Column| {
            let name = str::from_utf8(&column.name).ok().with_context(|| {
                format!("the name {} is not UTF-8, which Parquet needs; name the file's encoding with --encoding", excerpt(&*column.name))
            })?;
            Ok(arrow_types::field(name, column.cell_type.as_ref().unwrap_or(&CellType::String))
                .with_nullable(!column.is_required))
        };
        let fields = columns.iter().map(field).collect::<Result<Vec<_>>>()?;
        let arrow = Arc::new(Schema::new(fields.clone()));
        let schema = ArrowSchemaConverter::new().convert(&arrow).map_err(own_error)?;
        // Copied chunks come with no index of their pages, and a file has one for all or for none.
        let properties = WriterProperties::builder()
            .set_compression(compression.codec())
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_data_page_row_count_limit(1 << 17)
            .set_write_batch_size(4096);
        let properties = Arc::new(properties.build());
        let model = SerializedFileWriter::new(
            io::sink(),
            schema.root_schema_ptr(),
            Arc::clone(&properties),
        )
        .map_err(own_error)?;
        let factory = ArrowRowGroupWriterFactory::new(&model, arrow);
        Ok(Arc::new(Self { columns, compression, fields, schema, properties, factory }))
    }

    /// The leaves of one of the columns.
    pub(super) fn leaves(&self, column: usize) -> impl Iterator<Item = ColumnDescPtr> {
        let leaves = (0..self.schema.num_columns())
            .filter(move |&leaf| self.schema.get_column_root_idx(leaf) == column);
        leaves.map(|leaf| self.schema.column(leaf))
    }

    /// An encoder for each column of one row group.
    pub(super) fn encoders(&self) -> Result<Vec<Encoder<'_>>> {
        let mut encoders: Vec<_> =
            self.fields.iter().map(|field| Encoder::new(field, self.compression)).collect();
        for (leaf, writer) in
            self.factory.create_column_writers(0).map_err(own_error)?.into_iter().enumerate()
        {
            encoders[self.schema.get_column_root_idx(leaf)]
                .leaves
                .push((self.schema.column(leaf), writer));
        }
        Ok(encoders)
    }
}

/// One part of a sink, as a writer.
struct Part<'a>(&'a mut dyn Sink, usize);

impl Write for Part<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(self.1, bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) struct FileWriter<'a> {
    file: SerializedFileWriter<BufWriter<Part<'a>>>,
    pending: VecDeque<JoinHandle<Result<Vec<Chunk>>>>,
    threads: usize,
}

impl<'a> FileWriter<'a> {
    pub fn new(
        output: &ParquetOutput,
        sink: &'a mut dyn Sink,
        part: usize,
        resources: &Resources,
    ) -> Result<Self> {
        let part = BufWriter::with_capacity(resources.block_size, Part(sink, part));
        let file = SerializedFileWriter::new(
            part,
            output.schema.root_schema_ptr(),
            Arc::clone(&output.properties),
        );
        Ok(Self {
            file: file.map_err(own_error)?,
            pending: VecDeque::new(),
            threads: resources.threads,
        })
    }

    /// Starts to make the next row group.
    pub fn add(
        &mut self,
        make: impl FnOnce() -> Result<Vec<Chunk>> + Send + 'static,
    ) -> Result<()> {
        self.pending.push_back(
            thread::Builder::new().spawn(make).context("cannot start a thread; lower --threads")?,
        );
        self.append_beyond(if self.threads > 1 { self.threads } else { 0 })
    }

    fn append_beyond(&mut self, pending: usize) -> Result<()> {
        while self.pending.len() > pending
            && let Some(thread) = self.pending.pop_front()
        {
            let chunks = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            let mut group = self.file.next_row_group().map_err(own_error)?;
            for chunk in chunks {
                match chunk {
                    Chunk::Encoded(chunk) => chunk.append_to_row_group(&mut group),
                    Chunk::Stored(bytes, metadata) => group.append_column(&bytes, *metadata),
                }
                .map_err(own_error)?;
            }
            group.close().map_err(own_error)?;
        }
        Ok(())
    }

    /// Writes the footer, and gives the sink back.
    pub fn finish(mut self) -> Result<&'a mut dyn Sink> {
        self.append_beyond(0)?;
        let part = self.file.into_inner().map_err(own_error)?;
        Ok(part.into_inner().map_err(io::IntoInnerError::into_error)?.0)
    }
}
