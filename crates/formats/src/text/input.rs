//! The data rows of one side, through all of its files.

use mrjoin_rows::Result;

use super::blocks::{Block, BlockReader};
use super::layout::Layout;
use super::open::TextStream;

pub struct TextInput<'a> {
    layout: Layout,
    current: Option<BlockReader<'a>>,
    /// Opened one at a time, so that any number of files needs one descriptor.
    waiting: Box<dyn Iterator<Item = Result<TextStream<'a>>> + Send + 'a>,
    skipped: u64,
}

impl<'a> TextInput<'a> {
    pub fn new(
        layout: &Layout,
        inputs: impl Iterator<Item = Result<TextStream<'a>>> + Send + 'a,
    ) -> Self {
        Self { layout: layout.clone(), current: None, waiting: Box::new(inputs.fuse()), skipped: 0 }
    }

    pub fn of_one(layout: &Layout, input: TextStream<'a>) -> Self {
        Self::new(layout, std::iter::once(Ok(input)))
    }

    /// Fills `block` with about `size` bytes of one file. False after the last file.
    pub fn read(&mut self, block: &mut Block, size: usize) -> Result<bool> {
        loop {
            if let Some(reader) = &mut self.current
                && reader.read(block, size)?
            {
                return Ok(true);
            }
            self.current = None;
            let Some(input) = self.waiting.next() else { return Ok(false) };
            let (reader, skipped) = input?.into_rows(&self.layout)?;
            self.current = Some(reader);
            self.skipped += skipped;
        }
    }

    /// The titles and headers stepped over so far.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }
}
