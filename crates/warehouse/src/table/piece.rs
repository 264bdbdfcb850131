//! The parts of a typed table that one thread decodes: row groups, stripes, or ranges of lines.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use mrjoin_formats::prune::Pruner;
use mrjoin_formats::split::FileRange;
use mrjoin_formats::text::blocks::Origin;
use mrjoin_formats::text::options::TypedFormat;
use mrjoin_formats::types::CellType;
use mrjoin_rows::bytes::{self, Buffer};
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::{Context, Result, ensure};
use mrjoin_store::{Reader, refilled};

use super::TypedTable;
use crate::avro::AvroFile;
use crate::build::{Column, build_one};
use crate::columnar::{Batches, ColumnarFile, Group};
use crate::contain::decoding;
use crate::json::{JsonColumns, Lines};
use crate::orc::OrcFile;
use crate::parquet::read::ParquetFile;
use crate::render::{self, push_string};

const JSON_PIECE_BYTES: u64 = 8 << 20;
const JSON_TEXT_BYTES: usize = 128 << 10;

#[derive(Clone)]
pub struct Piece {
    table: Arc<TypedTable>,
    range: FileRange,
    /// Absent for JSON lines.
    columnar: Option<(Arc<OpenFile>, Group)>,
    rows_before: u64,
}

struct OpenFile {
    file: Box<dyn ColumnarFile>,
    types: Vec<CellType>,
    /// The file's column for each of the table's.
    places: Vec<Option<usize>>,
}

pub(super) fn open_columnar(
    format: TypedFormat,
    range: &FileRange,
) -> Result<Box<dyn ColumnarFile>> {
    let (file, name) = (&range.file, &range.name);
    ensure!(
        file.is_splittable(),
        "{name} is compressed as a whole; unpack it, as its format needs to be read out of order"
    );
    ensure!(
        file.location.capabilities().ranged_reads,
        "{name} must be read out of order, which `hadoop fs` cannot do; copy it to HDFS"
    );
    decoding(name, || {
        Ok(match format {
            TypedFormat::Orc => Box::new(OrcFile::open(file)?) as Box<dyn ColumnarFile>,
            TypedFormat::Avro => Box::new(AvroFile::open(file)?),
            TypedFormat::Parquet | TypedFormat::JsonLines => Box::new(ParquetFile::open(file)?),
        })
    })
}

/// `range` in pieces, if its file can be cut.
pub(super) fn json_ranges(range: FileRange) -> Vec<FileRange> {
    let Some(size) = range.file.size.filter(|_| range.file.is_splittable()) else {
        return vec![range];
    };
    let (start, end) = (range.range.start, range.range.end.min(size));
    let piece =
        |start: u64| FileRange { range: start..end.min(start + JSON_PIECE_BYTES), ..range.clone() };
    (start..end).step_by(JSON_PIECE_BYTES as usize).map(piece).collect()
}

/// Where `name` is among `names`: at `likely`, or else anywhere, or else in another letter case, as
/// Hive and Spark match columns.
pub(super) fn place_of(names: &[Text], name: &Text, likely: usize) -> Option<usize> {
    let exact = Some(likely)
        .filter(|&at| names.get(at) == Some(name))
        .or_else(|| names.iter().position(|it| it == name));
    exact.or_else(|| names.iter().position(|it| it.eq_ignore_ascii_case(name)))
}

impl Piece {
    /// The pieces that start in `range`, without those that a `pruner` rules out.
    pub fn all(
        table: &Arc<TypedTable>,
        range: FileRange,
        mut pruner: Option<&mut Pruner>,
    ) -> Vec<Result<Self>> {
        let piece = |range, columnar, rows_before| {
            Ok(Self { table: Arc::clone(table), range, columnar, rows_before })
        };
        if table.format == TypedFormat::JsonLines || range.file.size == Some(0) {
            return json_ranges(range).into_iter().map(|range| piece(range, None, 0)).collect();
        }
        let file = match open_columnar(table.format, &range) {
            Ok(file) => file,
            Err(error) => return vec![Err(error)],
        };
        let ((names, types), mut places) = (file.columns(), vec![None; table.types.len()]);
        for (at, name) in names.iter().enumerate() {
            match place_of(&table.names, name, at).map(|column| places[column].replace(at)) {
                Some(None) => {}
                _ => {
                    return vec![Err(mrjoin_rows::error!(
                        "{}: its column {} cannot be lined up with the other files'",
                        range.name,
                        excerpt(&**name)
                    ))];
                }
            }
        }
        let (file, mut rows_before, mut pieces) =
            (Arc::new(OpenFile { file, types, places }), 0, Vec::new());
        for group in file.file.groups() {
            let is_own = range.range.contains(&group.bytes.start) && group.rows != Some(0);
            let rows = group.rows.unwrap_or(0);
            if is_own
                && pruner
                    .as_mut()
                    .is_none_or(|pruner| file.file.may_keep(&group, pruner, &file.places))
            {
                pieces.push(piece(range.clone(), Some((Arc::clone(&file), group)), rows_before));
            }
            rows_before += rows;
        }
        pieces
    }

    pub fn stored_bytes(&self) -> u64 {
        let bytes = self.columnar.as_ref().map_or(&self.range.range, |(_, group)| &group.bytes);
        bytes.end.min(self.range.file.size.unwrap_or(0)).saturating_sub(bytes.start)
    }

    pub fn row_count(&self) -> Option<u64> {
        self.columnar.as_ref()?.1.rows
    }

    pub fn origin(&self) -> Origin {
        match (&self.columnar, self.range.range.start) {
            (None, start @ 1..) => {
                Origin::rows(format!("{} after byte {start}", self.range.name), 0)
            }
            _ => Origin::rows(&self.range.name, self.rows_before),
        }
    }

    /// If it is a row group of Parquet that has the table's `column`: the file, the group and the file's column.
    pub fn parquet_column(&self, column: usize) -> Option<(&ParquetFile, usize, usize)> {
        let (open, group) = self.columnar.as_ref()?;
        Some((open.file.as_parquet()?, group.number, open.places[column]?))
    }

    pub fn name(&self) -> &str {
        &self.range.name
    }

    /// The field that a `column` has in every row, if the file does not hold it.
    fn constant(&self, column: usize) -> Buffer {
        let (mut field, table) = (Buffer::default(), &self.table);
        let partition = column.checked_sub(table.names.len());
        if let Some(value) =
            partition.and_then(|at| table.partitions.of_file(&self.range.name).nth(at)?)
        {
            push_string(bytes::Piece::new(value), &mut field);
        }
        field
    }

    /// Its rows as text. The work is all done as they are read, on the reader's thread.
    pub fn rows(&self, used: &Arc<[bool]>, memory: usize) -> Result<Reader> {
        let (piece, used, mut text) = (self.clone(), Arc::clone(used), Buffer::default());
        let constants: Vec<_> = (0..used.len()).map(|column| self.constant(column)).collect();
        let mut push_rows: PushRows = if self.columnar.is_some() {
            let mut batches = Decoder::new(
                piece,
                (0..used.len()).filter(|&column| used[column]).collect(),
                memory,
            );
            Box::new(move |text| batches.push_rows(&constants, text))
        } else {
            let (table, mut lines) = (Arc::clone(&self.table), Lines::open(&self.range)?);
            let columns = JsonColumns::new(&table.names, &table.types);
            Box::new(move |text| {
                while text.len() < JSON_TEXT_BYTES
                    && columns.push_row(&mut lines, &used, table.is_closed, text)?
                {
                    constants[table.names.len()..]
                        .iter()
                        .for_each(|field| text.push_joined([field.piece()], *b","));
                    text.truncate(text.len() - 1);
                    text.push_byte(b'\n');
                }
                Ok(!text.is_empty())
            })
        };
        Ok(refilled(move |bytes| {
            text.clear();
            let has_more = push_rows(&mut text)?;
            bytes.extend_from_slice(text.bytes());
            Ok(has_more)
        }))
    }

    /// Calls `visit` with each batch of some `columns`, as the arrays that `targets` are written from.
    pub fn each_batch(
        &self,
        columns: &[usize],
        targets: &[&Column],
        memory: usize,
        mut visit: impl FnMut(usize, Vec<ArrayRef>) -> Result<()>,
    ) -> Result<()> {
        let mut decoder = Decoder::new(self.clone(), columns.to_vec(), memory);
        while let Some(batch) = decoder.next()? {
            let rows = batch.num_rows();
            let array = |(&column, target): (&usize, &&Column)| match decoder.column(&batch, column)
            {
                Some((array, _)) if *array.data_type() == target.data_type() => {
                    Ok(Arc::clone(array))
                }
                Some((array, own_type)) => build_one(target, rows, render::field(array, own_type)?),
                None => match self.constant(column) {
                    field if field.is_empty() => Ok(new_null_array(&target.data_type(), rows)),
                    field => build_one(target, rows, |_, out| out.push([field.piece()])),
                },
            };
            visit(
                rows,
                columns
                    .iter()
                    .zip(targets)
                    .map(array)
                    .collect::<Result<_>>()
                    .context(self.name())?,
            )?;
        }
        Ok(())
    }
}

/// Appends the next rows, and says whether there were any.
type PushRows = Box<dyn FnMut(&mut Buffer) -> Result<bool> + Send>;

/// Decodes some columns of a group.
struct Decoder {
    piece: Piece,
    /// The table's columns that are wanted, and the file's that are read for them.
    wanted: Vec<usize>,
    read: Vec<usize>,
    memory: usize,
    batches: Option<Batches>,
    rows: u64,
}

impl Decoder {
    fn new(piece: Piece, mut wanted: Vec<usize>, memory: usize) -> Self {
        wanted.sort_unstable();
        let places = piece.columnar.as_ref().map_or(&[][..], |(open, _)| &open.places);
        let mut read: Vec<_> = wanted.iter().filter_map(|&column| places[column]).collect();
        read.sort_unstable();
        read.dedup();
        // Some column must show how many rows there are.
        read.resize(read.len().max(1), 0);
        Self { piece, wanted, read, memory, batches: None, rows: 0 }
    }

    fn open(&self) -> &(Arc<OpenFile>, Group) {
        self.piece.columnar.as_ref().expect("only a columnar piece is decoded")
    }

    fn next(&mut self) -> Result<Option<RecordBatch>> {
        let (open, group) = self.open().clone();
        decoding(&self.piece.range.name, || {
            let batches = match &mut self.batches {
                Some(batches) => batches,
                none => none.insert(open.file.read(&group, &self.read, self.memory)?),
            };
            let batch = batches.next().transpose()?;
            self.rows += batch.as_ref().map_or(0, |batch| batch.num_rows() as u64);
            if group
                .rows
                .is_some_and(|rows| self.rows > rows || (batch.is_none() && self.rows < rows))
            {
                return Err("a group does not have the number of rows that it declares".into());
            }
            Ok(batch)
        })
    }

    /// The array of a table's `column` in `batch`, and its type in this file.
    fn column<'a>(
        &'a self,
        batch: &'a RecordBatch,
        column: usize,
    ) -> Option<(&'a ArrayRef, &'a CellType)> {
        let open = &self.open().0;
        let place = open.places[column].filter(|_| self.wanted.binary_search(&column).is_ok())?;
        Some((batch.column(self.read.binary_search(&place).ok()?), &open.types[place]))
    }

    /// Appends the rows of the next batch. The columns that it lacks have their `constants`.
    fn push_rows(&mut self, constants: &[Buffer], out: &mut Buffer) -> Result<bool> {
        let Some(batch) = self.next()? else { return Ok(false) };
        // Each decoded column comes with all that follows it, up to the next.
        let (mut first, mut columns) = (Buffer::default(), Vec::<(render::Render, Buffer)>::new());
        for (column, constant) in constants.iter().enumerate() {
            if let Some((array, own_type)) = self.column(&batch, column) {
                let name = || {
                    format!(
                        "{}, column {}",
                        self.piece.name(),
                        excerpt(&*self.piece.table.names[column])
                    )
                };
                columns
                    .push((render::field(array, own_type).with_context(name)?, Buffer::default()));
            }
            let end = if column + 1 == constants.len() { b'\n' } else { b',' };
            columns
                .last_mut()
                .map_or(&mut first, |(_, after)| after)
                .push_joined([constant.piece()], [end]);
        }
        let columns: Vec<_> =
            columns.iter().map(|(render, after)| (render, after.piece())).collect();
        decoding(self.piece.name(), || {
            for row in 0..batch.num_rows() {
                out.push([first.piece()]);
                for &(render, after) in &columns {
                    render(row, out);
                    out.push([after]);
                }
            }
            Ok(true)
        })
    }
}
