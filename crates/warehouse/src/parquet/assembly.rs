//! Puts a Parquet output together from the numbers of the rows that match.
//!
//! Each row group of the main table gives one of the output. Where each of its rows comes out once,
//! its column chunks are copied without being decoded. Otherwise its rows are picked from its arrays.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use arrow_array::{Array, ArrayRef, UInt32Array, new_empty_array};
use arrow_select::concat::concat;
use arrow_select::take::take;
use mrjoin_formats::split::Split;
use mrjoin_formats::text::options::TypedFormat;
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::pipeline::{lock, run_in_order};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::{Scanners, scan_in_parallel};
use mrjoin_rows::sink::Sink;
use mrjoin_rows::{Context, Result, ensure};
use parquet::basic::Type;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescriptor;

use super::dictionary::{Indexes, NO_ROW, stored_chunk};
use super::encoder::TAKEN_ROWS;
use super::read::stored_range;
use super::writer::{Chunk, FileWriter, ParquetOutput};
use crate::arrow_types::cell_type;
use crate::build::{Column, build_columns};
use crate::contain::decoding;
use crate::table::{Piece, TypedTable};

/// A row group that matches many rows each is cut into groups of this many.
const MOST_GROUP_ROWS: usize = 1 << 23;

const LOST_ORDER: &str = "the look-up table is far larger than its start suggested; raise --memory, or pass --strategy reduce";

/// The row groups of a table, in the order of its scan.
pub struct MainTable(VecDeque<(Piece, u64)>);

impl MainTable {
    /// None unless `splits` are ranges of Parquet or ORC files.
    pub fn of(table: &TypedTable, splits: &[Split]) -> Result<Option<Self>> {
        let (table, mut pieces) = (Arc::new(table.clone()), VecDeque::new());
        for split in splits {
            let (Split::Range(range), TypedFormat::Parquet | TypedFormat::Orc) =
                (split, table.format)
            else {
                return Ok(None);
            };
            for piece in Piece::all(&table, range.clone(), None) {
                let piece = piece?;
                let Some(rows) = piece.row_count().filter(|&rows| rows < u64::from(NO_ROW)) else {
                    return Ok(None);
                };
                pieces.push_back((piece, rows));
            }
        }
        Ok(Some(Self(pieces)))
    }
}

/// The columns that a look-up table gives the output, with all of its rows in the order of its scan.
pub struct LookupColumns(Vec<ArrayRef>);

/// Batches of arrays that have yet to be put together.
struct Gathered {
    batches: Vec<Vec<ArrayRef>>,
    room: Option<usize>,
}

impl Gathered {
    fn new(room: usize) -> Mutex<Self> {
        // Arrow counts the bytes of a column's strings in 31 bits, and the batches are copied once.
        Mutex::new(Self { batches: Vec::new(), room: Some((room / 2).min(i32::MAX as usize)) })
    }

    fn add(&mut self, arrays: Vec<ArrayRef>) -> Result<()> {
        let bytes = arrays.iter().map(|it| it.to_data().get_slice_memory_size().unwrap_or(0)).sum();
        self.room = self.room.and_then(|room| room.checked_sub(bytes));
        ensure!(self.room.is_some(), "the table does not fit");
        self.batches.push(arrays);
        Ok(())
    }

    /// `outcome` is that of the gathering.
    fn finish(
        &self,
        outcome: Result<()>,
        columns: &[&Column],
        threads: usize,
    ) -> Result<Option<LookupColumns>> {
        if self.room.is_none() {
            return Ok(None);
        }
        outcome?;
        let (mut waiting, whole) = (columns.iter().enumerate(), Mutex::new(Vec::new()));
        run_in_order(
            &mut vec![(); threads.min(self.batches.len()).max(1)],
            |_| Ok(waiting.next()),
            |(), (at, column), turn| {
                let arrays: Vec<_> = self.batches.iter().map(|batch| &*batch[at]).collect();
                let array = if arrays.is_empty() {
                    new_empty_array(&column.data_type())
                } else {
                    concat(&arrays).context("a look-up table")?
                };
                turn.wait()?;
                lock(&whole).push(array);
                Ok(())
            },
        )?;
        Ok(Some(LookupColumns(std::mem::take(&mut *lock(&whole)))))
    }
}

impl LookupColumns {
    /// Decodes the `columns` of `table` as the `targets`. None if they would take more than `room`.
    pub fn decode(
        table: MainTable,
        columns: &[usize],
        targets: &[&Column],
        room: usize,
        resources: &Resources,
    ) -> Result<Option<Self>> {
        let (mut waiting, gathered) = (table.0.into_iter(), Gathered::new(room));
        let outcome = run_in_order(
            &mut vec![(); resources.threads],
            |_| Ok(waiting.next()),
            |(), (piece, _), turn| {
                resources.cancel.check()?;
                let own = Gathered::new(room / resources.threads);
                let outcome = piece
                    .each_batch(columns, targets, room / 8, |_, arrays| lock(&own).add(arrays));
                turn.wait()?;
                let (own, gathered) = (&mut *lock(&own), &mut *lock(&gathered));
                gathered.room = gathered.room.filter(|_| own.room.is_some());
                outcome.and_then(|()| {
                    own.batches.drain(..).try_for_each(|arrays| gathered.add(arrays))
                })
            },
        );
        lock(&gathered).finish(outcome, targets, resources.threads)
    }

    /// The same from `rows` whose values are the `targets` as CSV.
    pub fn parse(
        rows: Scanners,
        targets: &[&Column],
        room: usize,
        resources: &Resources,
    ) -> Result<Option<Self>> {
        let (columns, gathered) =
            (targets.iter().copied().cloned().collect::<Vec<_>>(), Gathered::new(room));
        let mut workers = vec![Buffer::default(); resources.threads];
        let outcome =
            scan_in_parallel(rows, &mut workers, &resources.cancel, |text, scanner, turn| {
                text.clear();
                scanner.decode(turn, &mut |batch| {
                    text.push_rows(batch.rows.iter().map(|row| [batch.value(row)]), *b"\n");
                    Ok(())
                })?;
                let arrays = if columns.is_empty() {
                    Vec::new()
                } else {
                    build_columns(&columns, text.bytes())?
                };
                turn.wait()?;
                lock(&gathered).add(arrays)
            });
        lock(&gathered).finish(outcome.map(drop), targets, resources.threads)
    }

    /// None if it gives no columns.
    pub fn rows(&self) -> Option<usize> {
        self.0.first().map(|array| array.len())
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|array| array.get_array_memory_size()).sum()
    }
}

/// What the threads that make row groups share.
struct Recipe {
    output: Arc<ParquetOutput>,
    /// For each column of the output: its table, of which the main one is 0, and its column there.
    /// In a look-up table that counts only those of its [`LookupColumns`].
    sources: Vec<(usize, usize)>,
    lookups: Vec<LookupColumns>,
    memory: usize,
}

pub struct Assembly<'a> {
    recipe: Arc<Recipe>,
    file: FileWriter<'a>,
    main: MainTable,
    /// The number of the first row of the group that is being filled, and of the first after it.
    first: u64,
    end: u64,
    /// For each table, its row in each output row of that group.
    picks: Vec<Vec<u32>>,
}

impl<'a> Assembly<'a> {
    /// `sources` gives each output column's table, and its column in the main table or among the
    /// columns of that look-up.
    pub fn new(
        output: Arc<ParquetOutput>,
        sources: Vec<(usize, usize)>,
        (main, lookups): (MainTable, Vec<LookupColumns>),
        sink: &'a mut dyn Sink,
        resources: &Resources,
    ) -> Result<Self> {
        let (file, picks) =
            (FileWriter::new(&output, sink, 0, resources)?, vec![Vec::new(); lookups.len() + 1]);
        let recipe = Arc::new(Recipe {
            output,
            sources,
            lookups,
            memory: resources.memory / 16 / resources.threads,
        });
        Ok(Self {
            recipe,
            file,
            first: 0,
            end: main.0.front().map_or(0, |&(_, rows)| rows),
            main,
            picks,
        })
    }

    /// Adds an output row, from the number of its `main` row and those of its `matches`.
    #[inline(always)]
    pub fn push(&mut self, main: u64, matches: impl Iterator<Item = Option<u64>>) -> Result<()> {
        if !(self.first..self.end).contains(&main) || self.picks[0].len() == MOST_GROUP_ROWS {
            self.move_to(main)?;
        }
        self.picks[0].push((main - self.first) as u32);
        for (picks, row) in self.picks[1..].iter_mut().zip(matches) {
            picks.push(row.map_or(NO_ROW, |row| row as u32));
        }
        Ok(())
    }

    #[cold]
    fn move_to(&mut self, main: u64) -> Result<()> {
        self.end_group()?;
        while !(self.first..self.end).contains(&main) {
            self.main.0.pop_front();
            let &(_, rows) = self.main.0.front().context(LOST_ORDER)?;
            (self.first, self.end) = (self.end, self.end + rows);
        }
        Ok(())
    }

    fn end_group(&mut self) -> Result<()> {
        let Some((piece, rows)) =
            self.main.0.front().filter(|_| !self.picks[0].is_empty()).cloned()
        else {
            return Ok(());
        };
        let picks: Vec<_> = self
            .picks
            .iter_mut()
            .map(|it| std::mem::replace(it, Vec::with_capacity(it.len())))
            .collect();
        let recipe = Arc::clone(&self.recipe);
        self.file.add(move || recipe.row_group(&piece, rows, &picks))
    }

    pub fn finish(mut self) -> Result<()> {
        self.end_group()?;
        self.file.finish().map(drop)
    }
}

impl Recipe {
    fn row_group(&self, piece: &Piece, rows: u64, picks: &[Vec<u32>]) -> Result<Vec<Chunk>> {
        let is_whole = picks[0].iter().copied().eq(0..rows as u32);
        ensure!(is_whole || picks[0].is_sorted(), LOST_ORDER);
        let indexes = |(table, rows): (&LookupColumns, &Vec<u32>)| {
            Indexes::new(rows, table.rows()?, true, self.output.compression)
        };
        let indexes: Vec<_> = self.lookups.iter().zip(&picks[1..]).map(indexes).collect();

        let (mut chunks, mut decoded) = (Vec::new(), Vec::new());
        for (at, (&(table, column), mut encoder)) in
            self.sources.iter().zip(self.output.encoders()?).enumerate()
        {
            let Some(lookup) = table.checked_sub(1) else {
                let copied = if is_whole { self.copy(piece, column, at, rows)? } else { None };
                decoded.extend(copied.is_none().then_some((at, encoder)));
                chunks.push(copied.unwrap_or_default());
                continue;
            };
            let array = &self.lookups[lookup].0[column];
            if let (Some(indexes), Some(leaf)) = (&indexes[lookup], self.output.leaves(at).next())
                && let Some(chunk) = indexes.chunk(array, leaf)?
            {
                chunks.push(vec![chunk]);
                continue;
            }
            encoder.write_rows(array, &picks[table])?;
            chunks.push(encoder.finish()?);
        }

        if !decoded.is_empty() {
            let (columns, targets): (Vec<_>, Vec<_>) = decoded
                .iter()
                .map(|&(at, _)| (self.sources[at].1, &self.output.columns[at]))
                .unzip();
            let (mut first, mut rest) = (0, &picks[0][..]);
            piece.each_batch(&columns, &targets, self.memory, |count, arrays| {
                let own = rest
                    .split_off(..rest.partition_point(|&row| row < first + count as u32))
                    .unwrap_or_default();
                for rows in own.chunks(TAKEN_ROWS) {
                    let rows: UInt32Array = rows.iter().map(|row| row - first).collect();
                    for ((_, encoder), array) in decoded.iter_mut().zip(&arrays) {
                        encoder.write(&take(array, &rows, None).context(piece.name())?)?;
                    }
                }
                first += count as u32;
                Ok(())
            })?;
        }
        for (at, encoder) in decoded {
            chunks[at] = encoder.finish()?;
        }
        Ok(chunks.into_iter().flatten().collect())
    }

    /// The stored chunks of the main table's `column`, if they are just what the output's column `at` needs.
    fn copy(
        &self,
        piece: &Piece,
        column: usize,
        at: usize,
        rows: u64,
    ) -> Result<Option<Vec<Chunk>>> {
        let Some((file, group, column)) = piece.parquet_column(column) else { return Ok(None) };
        let (chunks, leaves): (Vec<_>, Vec<_>) =
            (file.chunks(group, column).collect(), self.output.leaves(at).collect());
        let stored: i64 = chunks.iter().map(|chunk| chunk.compressed_size()).sum();
        let (own, wanted) = (file.field(column), &self.output.columns[at]);
        let is_alike = own.data_type().equals_datatype(&wanted.data_type())
            && Some(cell_type(own)) == wanted.cell_type
            && chunks.len() == leaves.len()
            && chunks
                .iter()
                .zip(&leaves)
                .all(|(chunk, leaf)| storage(chunk.column_descr()) == storage(leaf));
        if !is_alike || stored as usize > self.memory.max(64 << 20) {
            return Ok(None);
        }
        let copy = |(chunk, leaf): (&ColumnChunkMetaData, _)| {
            let range = stored_range(chunk);
            let mut metadata = ColumnChunkMetaData::builder(leaf)
                .set_compression_codec(chunk.compression_codec())
                .set_encodings_mask(*chunk.encodings_mask())
                .set_num_values(chunk.num_values())
                .set_total_compressed_size(chunk.compressed_size())
                .set_total_uncompressed_size(chunk.uncompressed_size())
                .set_dictionary_page_offset(chunk.dictionary_page_offset().map(|_| 0))
                .set_data_page_offset(chunk.data_page_offset() - range.start as i64);
            if let Some(statistics) = chunk.statistics().filter(|it| !it.is_min_max_deprecated()) {
                metadata = metadata.set_statistics(statistics.clone());
            }
            Ok(stored_chunk(
                file.bytes.bytes(range.start, range.end - range.start)?,
                metadata.build()?,
                rows,
            ))
        };
        decoding(piece.name(), || chunks.into_iter().zip(leaves).map(copy).collect()).map(Some)
    }
}

/// All that the encoding of a leaf's pages depends on.
fn storage(leaf: &ColumnDescriptor) -> impl PartialEq {
    let length = (leaf.physical_type() == Type::FIXED_LEN_BYTE_ARRAY).then(|| leaf.type_length());
    (leaf.physical_type(), length, leaf.max_def_level(), leaf.max_rep_level())
}
