//! Opens a stream: refuses what is not text, converts it, and steps over titles and the header.

use std::io::{Cursor, Read};

use bstr::ByteSlice;
use encoding_rs::{Encoding, UTF_8};
use memchr::memchr2_iter;
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::strings::Text;
use mrjoin_rows::{Context, Result, bail, ensure};

use super::blocks::{BlockReader, HEAD_BYTES, MAX_ROW_BYTES, Origin, fill, whole_rows};
use super::decode::{Decoded, encoding_for, is_utf16};
use super::dialect::Dialect;
use super::fields::Splitter;
use super::infer::dialect::other_delimiter;
use super::layout::Layout;
use super::reorder::{Reordered, Rewriter, column_order};
use super::scan::{BOM, Marks};
use super::select::list;
use super::signature;

/// A stream whose first bytes can be looked at before it is read.
pub struct TextStream<'a> {
    source: Box<dyn Read + Send + 'a>,
    origin: Origin,
    head: Buffer,
    complete: bool,
    encoding: Option<String>,
    /// The values that its folders add to each row.
    pub(crate) folders: Vec<Option<Text>>,
}

impl<'a> TextStream<'a> {
    /// Opens `source`, which is converted from `encoding` if there is one.
    pub fn new(
        source: impl Read + Send + 'a,
        origin: Origin,
        encoding: Option<&str>,
    ) -> Result<Self> {
        Self::open(Box::new(source), origin, encoding, false)
    }

    /// As [`Self::new`], but a UTF-16 byte-order mark overrules `encoding`.
    pub fn detecting_utf16(
        source: impl Read + Send + 'a,
        origin: Origin,
        encoding: Option<&str>,
    ) -> Result<Self> {
        Self::open(Box::new(source), origin, encoding, true)
    }

    /// Refuses a stream that is not text in the expected encoding, and starts converting it.
    fn open(
        mut source: Box<dyn Read + Send + 'a>,
        origin: Origin,
        mut label: Option<&str>,
        detects_utf16: bool,
    ) -> Result<Self> {
        let (name, mut head) = (&origin.name, Buffer::default());
        // No line end is added yet, since that would corrupt UTF-16.
        let complete = fill(&mut source, name, &mut head, HEAD_BYTES)?;
        if detects_utf16 && Encoding::for_bom(head.bytes()).is_some_and(|(_, len)| len == 2) {
            label = Some("utf-16");
        }
        let mut encoding = label.map(encoding_for).transpose()?;
        // A UTF-8 byte-order mark overrules the flag, which may be meant for the other side.
        if encoding.is_some_and(|it| it != UTF_8) && head.bytes().starts_with(BOM) {
            ensure!(
                !origin.is_split(),
                "{name}: a byte-order mark says that this is UTF-8, which later splits cannot know; \
                 give --encoding only for the files that have it"
            );
            (encoding, label) = (Some(UTF_8), Some("utf-8"));
        }
        let expects_utf16 = encoding.is_some_and(is_utf16);
        if origin.has_head() {
            signature::check(head.bytes(), expects_utf16).context(name.clone())?;
        }
        ensure!(
            !(expects_utf16 && origin.is_split()),
            "{name}: Hadoop cuts UTF-16 inside characters; convert the file to UTF-8"
        );
        let mut stream = Self {
            source,
            origin,
            head,
            complete,
            encoding: label.map(Into::into),
            folders: Vec::new(),
        };
        if let Some(encoding) = encoding {
            stream.source = Box::new(Decoded::new(stream.remainder(0), encoding));
            stream.complete = false;
        }
        stream.read_head(HEAD_BYTES)?;
        Ok(stream)
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn encoding(&self) -> Option<&str> {
        self.encoding.as_deref()
    }

    /// Whether the head is the whole stream.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Makes the head at least `len` bytes long, if the stream is.
    pub fn read_head(&mut self, len: usize) -> Result<()> {
        if !self.complete {
            self.complete = fill(&mut self.source, &self.origin.name, &mut self.head, len)?;
        }
        if self.complete && self.head.bytes().last().is_some_and(|&byte| byte != b'\n') {
            self.head.push_byte(b'\n');
        }
        Ok(())
    }

    /// Fails if the stream starts as something other than a table of text does.
    pub(crate) fn check_is_table(&self) -> Result<()> {
        let head = if self.origin.has_head() { self.head.bytes() } else { b"" };
        signature::check_is_table(head).context(self.origin.name.clone())
    }

    /// The head after `skip` lines, read far enough to hold `rows` rows, if the stream has them
    /// within `limit` bytes.
    pub(crate) fn head_with(
        &mut self,
        rows: usize,
        skip: usize,
        dialect: &Dialect,
        limit: usize,
    ) -> Result<&[u8]> {
        let splitter = Splitter::new(dialect, None);
        loop {
            let start = after_lines(self.head.bytes(), skip).unwrap_or(self.head.len());
            let has_enough = || splitter.rows(&self.head.bytes()[start..], rows).len() == rows;
            if self.complete || self.head.len() > limit || has_enough() {
                return Ok(&self.head.bytes()[start..]);
            }
            self.read_head((self.head.len() * 2).min(limit + 2))?;
        }
    }

    /// The head after `skip` lines, read far enough to hold a row.
    pub(crate) fn head_after(&mut self, skip: usize, dialect: &Dialect) -> Result<&[u8]> {
        let len = self.head_with(1, skip, dialect, MAX_ROW_BYTES)?.len();
        let text = &self.head.bytes()[self.head.len() - len..];
        ensure!(
            self.head.len() <= MAX_ROW_BYTES
                || !Splitter::new(dialect, None).rows(text, 1).is_empty(),
            "{}: the first row is longer than the limit of {} MB, or has an unclosed quote",
            self.origin.name,
            MAX_ROW_BYTES >> 20
        );
        Ok(text)
    }

    /// The data rows, and how many title, blank and header lines stood before them.
    pub fn into_rows(mut self, layout: &Layout) -> Result<(BlockReader<'a>, u64)> {
        let Start { at, skipped, order } = self.data_start(layout)?;
        // The layout may have been inferred from another file, so check the delimiter. A later split
        // cannot be checked, since it may start inside quotes.
        let shape = &layout.dialect.shape;
        if self.origin.offset() == 0
            && layout.width > Some(1)
            && let Some(found) = other_delimiter(&layout.dialect, &self.head.bytes()[at..])
        {
            bail!(
                "{}: the columns are separated by {found}, not by {shape}; give every file of a \
                 side one delimiter, and check --delimiter",
                self.origin.name
            );
        }
        let taken = self.head.bytes()[..at].to_vec();
        let (rest, origin) = (self.remainder(at), self.origin);
        let mut reader = BlockReader::new(rest, origin.clone(), &layout.dialect).after(&taken);
        if let Some(rewriter) =
            Rewriter::new(layout, order, &self.folders).context(origin.name.clone())?
        {
            let rows = Reordered::new(reader, rewriter);
            reader = BlockReader::new(rows, origin, &layout.dialect).after(&taken);
        }
        Ok((reader, skipped))
    }

    /// The whole data rows that the head holds, with their columns in the file's order.
    pub fn sample(&mut self, layout: &Layout) -> Result<&[u8]> {
        let start = self.data_start(layout)?.at;
        let text = &self.head.bytes()[start..];
        Ok(&text[..whole_rows(text, &layout.dialect, &mut Marks::default()).0.unwrap_or(0)])
    }

    /// Steps over the titles and the header, and checks that the header is the layout's.
    fn data_start(&mut self, layout: &Layout) -> Result<Start> {
        if !layout.is_text {
            self.check_is_table()?;
        }
        let start = |at, skipped: usize| Start { at, skipped: skipped as u64, order: None };
        if !self.origin.has_head() || (layout.skip == 0 && layout.header.is_none()) {
            return Ok(start(0, 0));
        }
        self.head_after(layout.skip, &layout.dialect)?;
        let (head, name) = (self.head.bytes(), &self.origin.name);
        let Some(below_titles) = after_lines(head, layout.skip) else {
            ensure!(
                !self.origin.is_split() || head.is_empty(),
                "{name}: the first split ends within the {} lines of --skip; raise \
                 mapreduce.input.fileinputformat.split.minsize",
                layout.skip
            );
            return Ok(start(head.len(), line_ends(head).count()));
        };
        let text = &head[below_titles..];
        let first_row = Splitter::new(&layout.dialect, None).rows(text, 1).pop();
        let (Some(header), Some((row, cells))) = (&layout.header, first_row) else {
            return Ok(start(below_titles, layout.skip));
        };
        let lines_above = layout.skip + lines_before(text, row.start());
        let (end, skipped, order) = match column_order(header, &cells) {
            Some(order) => {
                let end = row.end() + after_lines(&text[row.end()..], 1).unwrap_or(1);
                (end, lines_above + 1, order)
            }
            None => {
                // The first row is data if the header is written as a comment above it.
                let comment = last_comment(&text[..row.start()], &layout.dialect);
                let order = comment.and_then(|cells| column_order(header, &cells));
                let order = order.with_context(|| {
                    format!(
                        "{name}: its header ({}) is not the expected one ({}); every file of a \
                         side must start with the same column names",
                        list(&cells.iter().map(Text::from).collect::<Vec<_>>()),
                        list(header)
                    )
                })?;
                (row.start(), lines_above, order)
            }
        };
        let order = Some(order).filter(|order| !order.is_sorted());
        ensure!(
            order.is_none() || !self.origin.is_split(),
            ReorderedColumns: "{name}: its columns are in another order than ({}), which later splits of it cannot \
             know; `mrjoin join` lines such files up by name",
            list(header)
        );
        Ok(Start { order, ..start(below_titles + end, skipped) })
    }

    /// The stream from byte `start` of the head on.
    fn remainder(&mut self, start: usize) -> impl Read + Send + use<'a> {
        let head = Cursor::new(std::mem::take(&mut self.head).bytes()[start..].to_vec());
        let source = std::mem::replace(&mut self.source, Box::new(std::io::empty()));
        // A terminal would wait for a second end of input.
        head.chain(source.take(if self.complete { 0 } else { u64::MAX }))
    }
}

/// Where a file's data starts.
struct Start {
    at: usize,
    /// The lines before it.
    skipped: u64,
    /// The file's column for each of the layout's, if they differ.
    order: Option<Vec<usize>>,
}

/// The cells of the last line of `comments`, without its mark. Headers are often written so.
pub(crate) fn last_comment(comments: &[u8], dialect: &Dialect) -> Option<Vec<Vec<u8>>> {
    let line = comments.trim_ascii_end().rsplit(|byte| b"\r\n".contains(byte)).next()?;
    let line = line.strip_prefix(BOM).unwrap_or(line).strip_prefix(&**dialect.comment.as_ref()?)?;
    let line = [line.trim_start_with(|character| character == ' '), b"\n"].concat();
    Splitter::new(&dialect.of_cut_rows(), None).rows(&line, 1).pop().map(|(_, cells)| cells)
}

/// The offset after each line end.
fn line_ends(text: &[u8]) -> impl Iterator<Item = usize> {
    let breaks = memchr2_iter(b'\n', b'\r', text);
    breaks.filter(|&at| !text[at..].starts_with(b"\r\n")).map(|at| at + 1)
}

/// The offset after `count` lines, if `text` has as many.
fn after_lines(text: &[u8], count: usize) -> Option<usize> {
    count.checked_sub(1).map_or(Some(0), |last| line_ends(text).nth(last))
}

/// The number of lines that end before the byte `at`.
pub(crate) fn lines_before(text: &[u8], at: usize) -> usize {
    line_ends(&text[..at]).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_file_gets_its_line_end_after_it_is_converted() {
        for file in [&b"\xff\xfe1\0\n\0"[..], b"\xff\xfe1\0", b"\xfe\xff\x001"] {
            let opened = TextStream::detecting_utf16(file, Origin::file("f"), None).unwrap();
            assert_eq!(opened.head.bytes(), b"1\n");
        }
    }
}
