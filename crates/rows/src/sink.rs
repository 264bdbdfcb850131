//! Where the finished rows of a stage go.

use crate::error::Result;

/// Takes the rows of an output in their order, and gives them their header, parts and codec.
pub trait Sink: Send {
    /// The number of parts, if each key's rows must go to the part that Hadoop would give them.
    fn parts(&self) -> Option<usize> {
        None
    }

    /// Appends whole, finished rows to a part. Parts come in rising order.
    fn write(&mut self, part: usize, rows: &[u8]) -> Result<()>;

    /// Completes the output after its last row.
    fn finish(&mut self) -> Result<()>;
}

impl Sink for &mut dyn Sink {
    fn parts(&self) -> Option<usize> {
        (**self).parts()
    }

    fn write(&mut self, part: usize, rows: &[u8]) -> Result<()> {
        (**self).write(part, rows)
    }

    fn finish(&mut self) -> Result<()> {
        (**self).finish()
    }
}

/// For rows that no one wants.
pub struct Discard;

impl Sink for Discard {
    fn write(&mut self, _: usize, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
