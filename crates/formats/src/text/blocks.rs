//! Cuts a stream into blocks of whole rows.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

use memchr::{memchr, memchr_iter, memrchr, memrchr2};
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Context, Error, Result, bail, ensure};

use super::dialect::{Dialect, Escape};
use super::scan::Marks;

/// How much of a stream is looked at before it is read, unless its rows are long.
pub(crate) const HEAD_BYTES: usize = 64 << 10;
pub const MAX_ROW_BYTES: usize = 64 << 20;
pub const UNCLOSED_QUOTE_REMEDY: &str = "Close it, or pass --escape '\\' if a backslash escapes \
                                         quotes here, or --no-quotes if they are ordinary characters";

/// Where a stream comes from.
#[derive(Clone, Debug)]
pub struct Origin {
    /// Printable, for messages.
    pub name: Arc<str>,
    extent: Extent,
}

/// Which part of a file a stream is.
#[derive(Clone, Copy, Debug)]
enum Extent {
    File,
    Split { offset: u64, lacks_returns: bool },
    Rows { rows_before: u64 },
}

impl Origin {
    /// A whole file.
    pub fn file(name: impl ToString) -> Self {
        Self { name: name.to_string().into(), extent: Extent::File }
    }

    /// The part of a file from byte `offset` on, which may end before the file does.
    pub fn split(name: impl ToString, offset: u64) -> Self {
        Self { extent: Extent::Split { offset, lacks_returns: false }, ..Self::file(name) }
    }

    /// Data rows that have lost their titles and header, and follow `rows_before` others.
    pub fn rows(name: impl ToString, rows_before: u64) -> Self {
        Self { extent: Extent::Rows { rows_before }, ..Self::file(name) }
    }

    /// A split in which every CR has been turned into a line end, as Hadoop does by default.
    pub fn split_without_returns(name: impl ToString, offset: u64) -> Self {
        Self { extent: Extent::Split { offset, lacks_returns: true }, ..Self::file(name) }
    }

    /// Where a split starts in its file, and 0 for any other stream.
    pub fn offset(&self) -> u64 {
        match self.extent {
            Extent::Split { offset, .. } => offset,
            Extent::File | Extent::Rows { .. } => 0,
        }
    }

    pub fn is_split(&self) -> bool {
        matches!(self.extent, Extent::Split { .. })
    }

    /// Whether the stream starts as a file does, with any titles and header.
    pub fn has_head(&self) -> bool {
        matches!(self.extent, Extent::File | Extent::Split { offset: 0, .. })
    }
}

/// Whole rows, each with its line end.
pub struct Block {
    pub rows: Buffer,
    /// Present if the reader had to scan the rows to find their end.
    marks: Option<Marks>,
    origin: Origin,
    /// Absent if the rows are no longer those of a file.
    lines_before: Option<u64>,
}

impl Default for Block {
    fn default() -> Self {
        Self::unnumbered("")
    }
}

impl Block {
    /// An empty block that messages will call `name`, until a reader fills it.
    pub fn unnumbered(name: &str) -> Self {
        Self {
            rows: Buffer::default(),
            marks: None,
            origin: Origin::file(name),
            lines_before: None,
        }
    }

    /// The reader's marks for these rows, if it made any.
    pub fn marks(&self) -> Option<&Marks> {
        self.marks.as_ref()
    }

    /// Marks an error in these rows as one that may come from where their file was cut.
    pub(crate) fn blame_cut(&self, error: Error) -> Error {
        if self.origin.offset() > 0 && error.kind() == mrjoin_rows::ErrorKind::Invalid {
            error.with_kind(mrjoin_rows::ErrorKind::MalformedAfterCut)
        } else {
            error
        }
    }

    /// Names the file and the line that holds the byte `at`.
    pub fn position(&self, at: usize) -> String {
        let Some(lines_before) = self.lines_before else { return self.origin.name.to_string() };
        let line = lines_before + count_lines(&self.rows.bytes()[..at]) + 1;
        let name = &self.origin.name;
        match self.origin.extent {
            Extent::File | Extent::Split { offset: 0, .. } => format!("{name}, line {line}"),
            Extent::Split { offset, .. } => format!("{name}, line {line} after byte {offset}"),
            Extent::Rows { rows_before } => format!("{name}, line {}", rows_before + line),
        }
    }
}

/// Counts LFs, or CRs in text that has none.
fn count_lines(bytes: &[u8]) -> u64 {
    match memchr_iter(b'\n', bytes).count() {
        0 => memchr_iter(b'\r', bytes).count() as u64,
        lines => lines as u64,
    }
}

pub struct BlockReader<'a> {
    source: Box<dyn Read + Send + 'a>,
    origin: Origin,
    dialect: Dialect,
    /// The start of the row that the last block left out.
    partial: Vec<u8>,
    lines: u64,
    exhausted: bool,
    max_row_bytes: usize,
}

impl<'a> BlockReader<'a> {
    pub fn new(source: impl Read + Send + 'a, origin: Origin, dialect: &Dialect) -> Self {
        Self {
            source: Box::new(source),
            origin,
            dialect: dialect.clone(),
            partial: Vec::new(),
            lines: 0,
            exhausted: false,
            max_row_bytes: MAX_ROW_BYTES,
        }
    }

    pub fn with_row_limit(self, max_row_bytes: usize) -> Self {
        Self { max_row_bytes, ..self }
    }

    /// Makes line numbers count the lines `taken` off the front of the source, such as a header.
    pub(crate) fn after(self, taken: &[u8]) -> Self {
        Self { lines: count_lines(taken), ..self }
    }

    /// The bytes that no block has held yet.
    pub fn into_rest(self) -> impl Read + Send + 'a {
        // A terminal that is read again would wait for a second end of input.
        let limit = if self.exhausted { 0 } else { u64::MAX };
        io::Cursor::new(self.partial).chain(self.source.take(limit))
    }

    /// Fills `block` with about `size` bytes, or with one longer row. False at the end.
    pub fn read(&mut self, block: &mut Block, size: usize) -> Result<bool> {
        block.origin.clone_from(&self.origin);
        block.lines_before = Some(self.lines);
        block.rows.clear();
        let mut marks = block.marks.take().unwrap_or_default();
        block.rows.extend(&self.partial);
        let mut target = size.max(self.partial.len() + 1);
        let (end, is_scanned) = loop {
            if !self.exhausted {
                self.exhausted =
                    fill(&mut self.source, &self.origin.name, &mut block.rows, target)?;
            }
            if self.exhausted && block.rows.bytes().last().is_some_and(|&byte| byte != b'\n') {
                block.rows.push_byte(b'\n');
            }
            match whole_rows(block.rows.bytes(), &self.dialect, &mut marks) {
                (Some(end), is_scanned) => break (end, is_scanned),
                _ if block.rows.is_empty() => return Ok(false),
                _ if self.exhausted || target > self.max_row_bytes => self.refuse(block)?,
                _ => target = (target * 2).min(self.max_row_bytes + 2),
            }
        };
        self.partial.clear();
        self.partial.extend(&block.rows.bytes()[end..]);
        block.rows.truncate(end);
        self.lines += count_lines(block.rows.bytes());
        if is_scanned {
            marks.keep_rows_before(end);
            block.marks = Some(marks);
        }
        let lacks_returns = matches!(self.origin.extent, Extent::Split { lacks_returns: true, .. });
        ensure!(
            !(lacks_returns && block.marks().is_some_and(|marks| marks.has_quoted_breaks)),
            "{}: a quoted field holds a line break, which Hadoop alters unless the job has -D textinputformat.record.delimiter=$'\\n'",
            self.origin.name
        );
        Ok(true)
    }

    /// Always fails, with the reason why the row that starts `block` has no end.
    fn refuse(&self, block: &Block) -> Result<()> {
        let (position, row) = (block.position(0), excerpt(block.rows.bytes()));
        let limit = self.max_row_bytes >> 20;
        let is_in_quotes = Marks::of(block.rows.bytes(), &self.dialect).ends_in_quotes;
        let unsplit = "must not be split: gzip it, or raise \
                       mapreduce.input.fileinputformat.split.minsize above its size";
        let remedy = UNCLOSED_QUOTE_REMEDY;
        let is_cut = self.origin.is_split();
        match (is_in_quotes, self.exhausted) {
            (true, false) => {
                bail!("{position}: unclosed quote, still open after {limit} MB: {row}. {remedy}")
            }
            (true, true) if is_cut => bail!(
                CutInsideRow: "{position}: unclosed quote at the end of the split: {row}. {remedy}. A file with \
                 line breaks inside quotes {unsplit}"
            ),
            (true, true) => bail!("{position}: unclosed quote: {row}. {remedy}"),
            (false, false) => {
                bail!("{position}: the row is longer than the limit of {limit} MB: {row}")
            }
            (false, true) if is_cut => bail!(
                CutInsideRow: "{position}: escaped line break at the end of the split: {row}. Such a file \
                 {unsplit}"
            ),
            (false, true) => bail!(
                "{position}: the last row ends in a backslash: {row}. Pass --escape none if \
                 backslashes are ordinary characters here"
            ),
        }
    }
}

/// The length of the whole rows at the start of `bytes`, and whether it took `marks` to find it.
pub(crate) fn whole_rows(
    bytes: &[u8],
    dialect: &Dialect,
    marks: &mut Marks,
) -> (Option<usize>, bool) {
    // A final CR may be the first half of a CRLF.
    let limit = bytes.len() - usize::from(bytes.ends_with(b"\r"));
    let may_hide_breaks = (dialect.quotes && memchr(b'"', bytes).is_some())
        || (dialect.escape == Escape::Everywhere && memchr(b'\\', bytes).is_some());
    let last = if may_hide_breaks {
        marks.scan(bytes, dialect);
        marks.last_row_end(limit)
    } else if dialect.keeps_returns {
        memrchr(b'\n', bytes)
    } else {
        memrchr2(b'\n', b'\r', &bytes[..limit])
    };
    (last.map(|last| last + 1 + usize::from(bytes[last..].starts_with(b"\r\n"))), may_hide_breaks)
}

/// Reads until `buffer` holds `len` bytes. True if the source, called `name`, ended first.
pub(crate) fn fill(
    source: &mut dyn Read,
    name: &str,
    buffer: &mut Buffer,
    len: usize,
) -> Result<bool> {
    while buffer.len() < len {
        // Growing by steps keeps a small input from paying for a large block.
        let wanted = (len - buffer.len()).min(buffer.padded().len().max(8192));
        match source.read(&mut buffer.room(wanted)[..wanted]) {
            Ok(0) => return Ok(true),
            Ok(read) => buffer.advance(read),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error).context(format!("cannot read {name}")),
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::dialect::Shape;

    fn blocks(text: &[u8], size: usize) -> Result<Vec<Vec<u8>>> {
        let dialect = Dialect { keeps_returns: false, ..Dialect::new(Shape::comma(), None) };
        let mut reader = BlockReader::new(text, Origin::file("f"), &dialect).with_row_limit(32);
        let (mut block, mut blocks) = (Block::default(), Vec::new());
        while reader.read(&mut block, size)? {
            blocks.push(block.rows.bytes().to_vec());
        }
        Ok(blocks)
    }

    #[test]
    fn no_block_size_cuts_a_row_or_a_crlf() {
        let rows = [&b"a\r\n"[..], b"\"b\r\nc\",5\"\r", b"d\r\n", b"e\n"];
        let text = rows.concat();
        let ends: Vec<_> = (1..=rows.len()).map(|count| rows[..count].concat()).collect();
        for size in 1..30 {
            let blocks = blocks(text.strip_suffix(b"\n").unwrap(), size).unwrap();
            assert_eq!(blocks.concat(), text);
            assert!((1..blocks.len()).all(|count| ends.contains(&blocks[..count].concat())));
        }
    }

    #[test]
    fn an_unclosed_quote_or_a_long_row_is_refused_with_its_line() {
        let message = |text: &[u8]| blocks(text, 4).unwrap_err().to_string();
        assert!(message(b"a\nb,\"c\nd\n").starts_with("f, line 2: unclosed quote"));
        assert!(message(&[b'x'; 40]).starts_with("f, line 1: the row is longer"));
    }
}
