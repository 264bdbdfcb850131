//! Rows of CSV to Parquet.

use std::sync::Arc;

use mrjoin_rows::resources::Resources;
use mrjoin_rows::sink::Sink;
use mrjoin_rows::{Context, Result};

use super::writer::{FileWriter, ParquetOutput};
use crate::build::build_columns;

/// The text of one row group. Readers do well with groups of some hundred thousand rows.
const GROUP_BYTES: std::ops::RangeInclusive<usize> = 1 << 20..=48 << 20;

/// Writes a file to each part of another sink, and leaves that for its owner to finish.
pub struct ParquetSink<'a> {
    output: Arc<ParquetOutput>,
    parts: Option<usize>,
    /// The part that is being written. Its file is absent only after an error.
    part: usize,
    file: Option<FileWriter<'a>>,
    /// Whole rows for the next group, as they came. Each piece is small enough for the cache.
    pieces: Vec<Vec<u8>>,
    bytes: usize,
    resources: Resources,
}

impl<'a> ParquetSink<'a> {
    pub fn new(
        output: Arc<ParquetOutput>,
        sink: &'a mut dyn Sink,
        resources: &Resources,
    ) -> Result<Self> {
        let (parts, file) = (sink.parts(), Some(FileWriter::new(&output, sink, 0, resources)?));
        Ok(Self {
            output,
            parts,
            part: 0,
            file,
            pieces: Vec::new(),
            bytes: 0,
            resources: resources.clone(),
        })
    }

    fn end_group(&mut self) -> Result<()> {
        if std::mem::take(&mut self.bytes) == 0 {
            return Ok(());
        }
        let (output, pieces) = (Arc::clone(&self.output), std::mem::take(&mut self.pieces));
        self.file.as_mut().context("the output has failed")?.add(move || {
            let mut encoders = output.encoders()?;
            for rows in pieces {
                let arrays = build_columns(&output.columns, &rows)?;
                encoders
                    .iter_mut()
                    .zip(&arrays)
                    .try_for_each(|(encoder, array)| encoder.write(array))?;
            }
            Ok(encoders
                .into_iter()
                .map(|it| it.finish())
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect())
        })
    }

    /// Completes the files before `part`, even those with no rows, and starts its own if it has one.
    fn advance_to(&mut self, part: usize) -> Result<()> {
        while self.part < part {
            self.end_group()?;
            let sink = self.file.take().context("the output has failed")?.finish()?;
            self.part += 1;
            if self.part < self.parts.unwrap_or(1) {
                self.file = Some(FileWriter::new(&self.output, sink, self.part, &self.resources)?);
            }
        }
        Ok(())
    }
}

impl Sink for ParquetSink<'_> {
    fn parts(&self) -> Option<usize> {
        self.parts
    }

    fn write(&mut self, part: usize, rows: &[u8]) -> Result<()> {
        self.advance_to(part)?;
        match self.pieces.last_mut() {
            Some(last) if last.len() + rows.len() <= self.resources.block_size => last.extend(rows),
            _ => self.pieces.push(rows.to_vec()),
        }
        self.bytes += rows.len();
        let limit = self.resources.memory / 8 / (self.resources.threads + 1);
        if self.bytes >= limit.clamp(*GROUP_BYTES.start(), *GROUP_BYTES.end()) {
            self.end_group()
        } else {
            Ok(())
        }
    }

    fn finish(&mut self) -> Result<()> {
        self.advance_to(self.parts.unwrap_or(1))
    }
}
