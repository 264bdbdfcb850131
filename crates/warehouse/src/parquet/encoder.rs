//! Encodes one column of a row group: as a dictionary while that suits it, or else with the library.

use arrow_array::{ArrayRef, UInt32Array};
use arrow_schema::Field;
use arrow_select::take::take;
use mrjoin_rows::{Context, Result};
use parquet::arrow::arrow_writer::{ArrowColumnWriter, compute_leaves};
use parquet::schema::types::ColumnDescPtr;

use super::dictionary::{Indexes, NO_ROW};
use super::distinct::Distinct;
use super::writer::{Chunk, Compression, own_error};

/// So many rows are gathered at a time, which keeps them in the cache.
pub(super) const TAKEN_ROWS: usize = 4096;

pub(super) struct Encoder<'a> {
    field: &'a Field,
    compression: Compression,
    /// Holds all rows so far, until they go to the `leaves`.
    distinct: Option<Distinct>,
    pub leaves: Vec<(ColumnDescPtr, ArrowColumnWriter)>,
}

impl<'a> Encoder<'a> {
    pub fn new(field: &'a Field, compression: Compression) -> Self {
        Self { field, compression, distinct: Some(Distinct::default()), leaves: Vec::new() }
    }

    pub fn write(&mut self, array: &ArrayRef) -> Result<()> {
        if let Some(distinct) = &mut self.distinct
            && distinct.add(array)?
        {
            return Ok(());
        }
        self.give_up_dictionary()?;
        let leaves = compute_leaves(self.field, array).map_err(own_error)?;
        self.leaves
            .iter_mut()
            .zip(&leaves)
            .try_for_each(|((_, writer), leaf)| writer.write(leaf).map_err(own_error))
    }

    /// Writes these `rows` of `array`, and a null for each [`NO_ROW`].
    pub fn write_rows(&mut self, array: &ArrayRef, rows: &[u32]) -> Result<()> {
        for rows in rows.chunks(TAKEN_ROWS) {
            let rows: UInt32Array =
                rows.iter().map(|&row| (row != NO_ROW).then_some(row)).collect();
            self.write(&take(array, &rows, None).context("cannot write Parquet")?)?;
        }
        Ok(())
    }

    fn give_up_dictionary(&mut self) -> Result<()> {
        let Some(distinct) = self.distinct.take() else { return Ok(()) };
        distinct.values()?.map_or(Ok(()), |values| self.write_rows(&values, &distinct.rows))
    }

    pub fn finish(mut self) -> Result<Vec<Chunk>> {
        if let Some(distinct) = &self.distinct
            && let Some(values) = distinct.values()?
            && let Some(indexes) = Indexes::new(
                &distinct.rows,
                values.len(),
                self.field.is_nullable(),
                self.compression,
            )
            && let Some(chunk) = indexes.chunk(&values, self.leaves[0].0.clone())?
        {
            return Ok(vec![chunk]);
        }
        self.give_up_dictionary()?;
        let close = |(_, writer): (_, ArrowColumnWriter)| {
            Ok(Chunk::Encoded(writer.close().map_err(own_error)?.into()))
        };
        self.leaves.into_iter().map(close).collect()
    }
}
