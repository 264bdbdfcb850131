//! The first rows of a file, with their places in it.

use mrjoin_rows::bytes::Span;
use mrjoin_rows::strings::excerpt;

use crate::text::cell::Cells;
use crate::text::fields::Splitter;
use crate::text::open::lines_before;

pub const SAMPLE_ROWS: usize = 300;

/// The sample's rows, without blank ones and comments.
pub struct Rows<'a> {
    pub text: &'a [u8],
    pub spans: Vec<Span>,
    pub cells: Vec<Cells>,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a [u8], splitter: &Splitter) -> Self {
        let (spans, cells) = splitter.rows(text, SAMPLE_ROWS).into_iter().unzip();
        Self { text, spans, cells }
    }

    pub fn lines_above(&self, row: usize) -> usize {
        lines_before(self.text, self.spans[row].start())
    }

    pub fn shown(&self, row: usize) -> String {
        excerpt(self.spans[row].of(self.text))
    }

    /// The lines above the first row.
    pub fn lead(&self) -> &'a [u8] {
        &self.text[..self.spans.first().map_or(self.text.len(), |row| row.start())]
    }
}
