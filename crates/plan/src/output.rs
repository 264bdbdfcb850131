//! Headers.

use std::io::{self, Write};

use mrjoin_rows::Result;

use crate::bind::BoundJob;
use crate::job::Job;

/// Puts a table's header before the first row.
pub struct Headed<W> {
    writer: W,
    unwritten: Vec<u8>,
}

impl<W: Write> Headed<W> {
    pub fn new(writer: W, job: &Job) -> Result<Self> {
        Ok(Self { writer, unwritten: BoundJob::new(job)?.header().to_vec() })
    }

    /// Writes the header even if no row follows. A part without rows stays empty instead.
    pub fn write_header(&mut self) -> io::Result<()> {
        self.writer.write_all(&std::mem::take(&mut self.unwritten))
    }

    pub fn into_inner(self) -> W {
        self.writer
    }
}

impl<W: Write> Write for Headed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !bytes.is_empty() {
            self.write_header()?;
        }
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
