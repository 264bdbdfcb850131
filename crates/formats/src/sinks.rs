//! Sinks for rows that are lines of text: one stream, or a directory of parts.

use std::io::Write;

use mrjoin_rows::sink::Sink;
use mrjoin_rows::{Context, Result};
use mrjoin_store::PartFile;

/// Writes all rows to one writer, after a header.
pub struct StreamSink<W> {
    writer: W,
    /// Empty once it has been written.
    header: Vec<u8>,
    is_part: bool,
}

impl<W: Write> StreamSink<W> {
    /// A whole table, which has its header even if it has no rows.
    pub fn whole(writer: W, header: &[u8]) -> Self {
        Self { writer, header: header.to_vec(), is_part: false }
    }

    /// One of many parts, which stays empty if it has no rows.
    pub fn part(writer: W, header: &[u8]) -> Self {
        Self { is_part: true, ..Self::whole(writer, header) }
    }

    fn put(&mut self, rows: &[u8]) -> Result<()> {
        let header = std::mem::take(&mut self.header);
        let written = self.writer.write_all(&header).and_then(|()| self.writer.write_all(rows));
        written.context("cannot write the output")
    }
}

impl<W: Write + Send> Sink for StreamSink<W> {
    fn write(&mut self, _: usize, rows: &[u8]) -> Result<()> {
        if rows.is_empty() { Ok(()) } else { self.put(rows) }
    }

    fn finish(&mut self) -> Result<()> {
        if self.is_part { Ok(()) } else { self.put(b"") }
    }
}

/// Writes a file for each part. The parts come in order, so one file is open at a time.
pub struct PartsSink<'a, F> {
    count: usize,
    header: &'a [u8],
    create: F,
    open: Option<StreamSink<PartFile>>,
    started: usize,
}

impl<'a, F: Fn(usize) -> Result<PartFile>> PartsSink<'a, F> {
    /// `create` starts the file of the part with a given number.
    pub fn new(count: usize, header: &'a [u8], create: F) -> Self {
        Self { count, header, create, open: None, started: 0 }
    }

    /// Starts the parts before `end`, even those that get no rows.
    fn start_parts(&mut self, end: usize) -> Result<()> {
        while self.started < end {
            self.close_part()?;
            self.open = Some(StreamSink::part((self.create)(self.started)?, self.header));
            self.started += 1;
        }
        Ok(())
    }

    fn close_part(&mut self) -> Result<()> {
        self.open.take().map_or(Ok(()), |part| part.writer.finish())
    }
}

impl<F: Fn(usize) -> Result<PartFile> + Send> Sink for PartsSink<'_, F> {
    fn parts(&self) -> Option<usize> {
        Some(self.count)
    }

    fn write(&mut self, part: usize, rows: &[u8]) -> Result<()> {
        self.start_parts(part + 1)?;
        self.open.as_mut().expect("a part has been started").write(part, rows)
    }

    fn finish(&mut self) -> Result<()> {
        self.start_parts(self.count)?;
        self.close_part()
    }
}
