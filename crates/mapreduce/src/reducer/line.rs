//! A block of shuffle lines, divided into runs that share a key and a tag.

use std::io::Read;

use memchr::memchr;
use mrjoin_formats::text::blocks::{Block, BlockReader, MAX_ROW_BYTES, Origin};
use mrjoin_formats::text::dialect::Dialect;
use mrjoin_formats::text::scan::Marks;
use mrjoin_rows::batch::Row;
use mrjoin_rows::bytes::{Piece, Span};
use mrjoin_rows::escape::ESCAPE;
use mrjoin_rows::side::Side;
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Result, bail};

use crate::wire::NOTICE_TAG;

/// TAB, the tag, TAB.
const TAG_BYTES: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Rows(Side),
    Notice,
}

#[derive(Default)]
pub struct Lines {
    pub block: Block,
    pub has_escapes: bool,
    marks: Marks,
    /// The rows of a run all have the span of its first key.
    rows: Vec<Row>,
    /// Each run's kind and first row.
    runs: Vec<(Kind, usize)>,
}

impl Lines {
    /// Divides the lines that have been read into `block`.
    pub fn divide(&mut self) -> Result<()> {
        let (bytes, base) = (self.block.rows.bytes(), self.block.rows.padded());
        self.has_escapes = memchr(ESCAPE, bytes).is_some();
        self.marks.scan(bytes, &Dialect::lines());
        self.runs.clear();
        let mut rows = std::mem::take(&mut self.rows);
        rows.clear();
        // A line that starts with the run's key and tag continues the run, and needs no parsing. No
        // line starts with a line feed, so the first one begins a run.
        let (mut key, mut prefix) = (Span::default(), Piece::new(b"\n"));
        for line in self.marks.rows() {
            if line.len() < prefix.len() || !line.piece(base).slice(0, prefix.len()).equals(prefix)
            {
                if line.is_empty() {
                    continue;
                }
                let (key_len, kind) = self.key_and_kind(line)?;
                key = Span::new(line.start(), line.start() + key_len);
                prefix = line.piece(base).slice(0, key_len + TAG_BYTES);
                self.runs.push((kind, rows.len()));
            }
            rows.push(Row::plain(key, Span::new(line.start() + prefix.len(), line.end())));
        }
        self.rows = rows;
        Ok(())
    }

    fn key_and_kind(&self, line: Span) -> Result<(usize, Kind)> {
        let bytes = line.of(self.block.rows.bytes());
        let key_len = memchr(b'\t', bytes).unwrap_or(bytes.len());
        let kind = match bytes[key_len..] {
            [_, b'1', b'\t', ..] => Kind::Rows(Side::Right),
            [_, b'0', b'\t', ..] => Kind::Rows(Side::Left),
            [_, NOTICE_TAG, b'\t', ..] => Kind::Notice,
            _ => bail!(
                "{}: {} is not `key TAB tag TAB value` with the tag 0 or 1; the reducer reads the \
                 sorted output of station-mapper and record-mapper",
                self.block.position(line.start()),
                excerpt(bytes)
            ),
        };
        Ok((key_len, kind))
    }

    pub fn base(&self) -> &[u8] {
        self.block.rows.padded()
    }

    pub fn runs(&self) -> impl Iterator<Item = (Kind, &[Row])> {
        let ends = self.runs.iter().skip(1).map(|&(_, start)| start).chain([self.rows.len()]);
        self.runs.iter().zip(ends).map(|(&(kind, start), end)| (kind, &self.rows[start..end]))
    }

    /// Each line's kind, its key, and all that follows its tag.
    pub fn each(&self) -> impl Iterator<Item = (Kind, &[u8], &[u8])> {
        let base = self.base();
        self.runs().flat_map(move |(kind, rows)| {
            rows.iter().map(move |row| (kind, row.key.of(base), row.value.of(base)))
        })
    }
}

/// Reads shuffle lines a block at a time.
pub fn lines_of<'a>(input: impl Read + Send + 'a) -> BlockReader<'a> {
    // The key and the value may each be a whole row, and escapes may double them.
    BlockReader::new(input, Origin::file("the reducer's input"), &Dialect::lines())
        .with_row_limit(4 * MAX_ROW_BYTES + 64)
}
