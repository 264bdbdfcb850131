//! Reading in blocks of lines, with Hadoop's idea of where a line ends.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2, memmem, memrchr, memrchr2};

/// Fits in a core's cache, and makes system calls rare.
pub const BLOCK_SIZE: usize = 256 * 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineEnd<'a> {
    /// LF, CRLF or a lone CR.
    Any,
    Exactly(&'a [u8]),
}

impl LineEnd<'_> {
    pub const LF: Self = Self::Exactly(b"\n");

    #[inline]
    pub fn first(self, bytes: &[u8]) -> Option<Range<usize>> {
        match self {
            Self::Any => memchr2(b'\n', b'\r', bytes)
                .map(|at| at..at + 1 + usize::from(bytes[at..].starts_with(b"\r\n"))),
            Self::Exactly(&[byte]) => memchr(byte, bytes).map(|at| at..at + 1),
            Self::Exactly(end) => memmem::find(bytes, end).map(|at| at..at + end.len()),
        }
    }

    /// The position after the last line end that further bytes cannot lengthen.
    fn after_last(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Any => {
                memrchr2(b'\n', b'\r', bytes.strip_suffix(b"\r").unwrap_or(bytes)).map(|at| at + 1)
            }
            Self::Exactly(&[byte]) => memrchr(byte, bytes).map(|at| at + 1),
            // Forwards, since an end such as LF LF can overlap itself.
            Self::Exactly(end) => memmem::find_iter(bytes, end).last().map(|at| at + end.len()),
        }
    }

    /// How many bytes at the end of a read may be the start of a line end.
    fn undecided(self) -> usize {
        match self {
            Self::Any => 1,
            Self::Exactly(end) => end.len() - 1,
        }
    }

    /// Each line of a block with the length of its end, which is 0 if the block stops short of it.
    #[inline]
    pub fn lines(self, mut block: &[u8]) -> impl Iterator<Item = (&[u8], usize)> {
        std::iter::from_fn(move || {
            if block.is_empty() {
                return None;
            }
            let end = self.first(block).unwrap_or(block.len()..block.len());
            let line = &block[..end.start];
            block = &block[end.end..];
            Some((line, end.len()))
        })
    }

    /// The number of lines in a block whose every line ends in a bare LF. Such a block can be
    /// passed on as it is.
    pub fn count_if_plain(self, block: &[u8]) -> Option<u64> {
        let only_lf = self == Self::LF || self == Self::Any && memchr(b'\r', block).is_none();
        (only_lf && block.ends_with(b"\n")).then(|| memchr_iter(b'\n', block).count() as u64)
    }
}

/// What to do with a line that is longer than a block.
#[derive(Clone, Copy)]
pub enum LongLines {
    /// Hand it out in pieces, so that memory stays fixed.
    InPieces,
    /// Hand it out whole, and fail if it has more bytes than this.
    UpTo(usize),
}

pub struct LineBlocks<'a, R> {
    reader: R,
    line_end: LineEnd<'a>,
    long_lines: LongLines,
    buffer: Vec<u8>,
    /// Read but not yet handed out. It never holds a whole line between calls.
    pending: Range<usize>,
}

impl<'a, R: Read> LineBlocks<'a, R> {
    pub fn new(reader: R, line_end: LineEnd<'a>, long_lines: LongLines) -> Self {
        Self::with_size(reader, line_end, long_lines, BLOCK_SIZE)
    }

    pub fn with_size(reader: R, line_end: LineEnd<'a>, long_lines: LongLines, size: usize) -> Self {
        let buffer = vec![0; size + line_end.undecided()];
        Self { reader, line_end, long_lines, buffer, pending: 0..0 }
    }

    /// Whole lines, a piece of a long line, or a last line that has no end.
    pub fn next(&mut self) -> io::Result<Option<&[u8]>> {
        self.buffer.copy_within(self.pending.clone(), 0);
        let mut filled = self.pending.len();
        let end = loop {
            let searched = filled.saturating_sub(self.line_end.undecided());
            if filled == self.buffer.len() {
                match self.long_lines {
                    LongLines::InPieces => break searched,
                    LongLines::UpTo(limit) => self.grow(limit)?,
                }
            }
            match self.reader.read(&mut self.buffer[filled..]) {
                Ok(0) => break filled,
                Ok(length) => filled += length,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            }
            if let Some(end) = self.line_end.after_last(&self.buffer[searched..filled]) {
                break searched + end;
            }
        };
        self.pending = end..filled;
        Ok((end > 0).then(|| &self.buffer[..end]))
    }

    fn grow(&mut self, limit: usize) -> io::Result<()> {
        let length = self.buffer.len();
        if length > limit {
            return Err(io::Error::other(format!("a line is longer than {} MiB", limit >> 20)));
        }
        let longer = (length * 2).min(limit.saturating_add(2));
        self.buffer.try_reserve_exact(longer - length).map_err(|_| {
            io::Error::other(format!("no memory for a line of over {length} bytes"))
        })?;
        self.buffer.resize(longer, 0);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(text: &[u8], end: LineEnd, long: LongLines, size: usize) -> io::Result<Vec<String>> {
        let mut blocks = LineBlocks::with_size(text, end, long, size);
        let (mut lines, mut open) = (Vec::<String>::new(), false);
        while let Some(block) = blocks.next()? {
            for (piece, end_length) in end.lines(block) {
                if !open {
                    lines.push(String::new());
                }
                lines.last_mut().unwrap().push_str(str::from_utf8(piece).unwrap());
                open = end_length == 0;
            }
        }
        Ok(lines)
    }

    #[test]
    fn a_line_over_the_limit_is_an_error() {
        assert_eq!(read(b"abcdef\n", LineEnd::Any, LongLines::UpTo(6), 1).unwrap(), ["abcdef"]);
        assert!(read(b"abcdefghi\n", LineEnd::Any, LongLines::UpTo(6), 1).is_err());
    }

    proptest! {
        #![proptest_config(crate::harness::seeded())]

        #[test]
        fn lines_do_not_depend_on_the_block_size(
            text in "[ab\r\n]{0,40}",
            end in prop::sample::select(&["", "\n", "\n\n", "aab"][..]),
            size in 1..9usize,
        ) {
            let unified = text.replace("\r\n", "\n").replace('\r', "\n");
            let (line_end, expected): (_, Vec<_>) = match end {
                "" => (LineEnd::Any, unified.split_terminator('\n').collect()),
                _ => (LineEnd::Exactly(end.as_bytes()), text.split_terminator(end).collect()),
            };
            for long in [LongLines::InPieces, LongLines::UpTo(99)] {
                prop_assert_eq!(&read(text.as_bytes(), line_end, long, size).unwrap(), &expected);
            }
        }
    }
}
