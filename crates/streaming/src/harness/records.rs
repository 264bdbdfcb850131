//! Between lines and Hadoop's pairs of key and value.

use std::io::Read;

use memchr::{memchr_iter, memmem};

use super::lines::{LineBlocks, LineEnd, LongLines};

/// The longest line that a program may write. Hadoop's own bound is its heap.
const LONGEST_LINE: usize = 256 << 20;

/// A program's stdout in blocks of whole lines.
pub fn output_blocks<R: Read>(stdout: R) -> LineBlocks<'static, R> {
    LineBlocks::new(stdout, LineEnd::Any, LongLines::UpTo(LONGEST_LINE))
}

/// How a line of a program's output becomes a key and a value.
#[derive(Clone, Debug, PartialEq)]
pub enum LineParser {
    /// `keyonlytext`: the line is the key, and there is no value.
    KeyOnly,
    /// The key ends at the separator after this many fields. With fewer, the value is empty.
    Fields { count: usize, separator: Vec<u8> },
}

impl LineParser {
    #[inline]
    pub fn apply<'a>(&self, line: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        let Self::Fields { count, separator } = self else { return (line, b"") };
        let found = match separator[..] {
            [byte] => memchr_iter(byte, line).nth(count - 1),
            _ => memmem::find_iter(line, separator).nth(count - 1),
        };
        found.map_or((line, b""), |at| (&line[..at], &line[at + separator.len()..]))
    }
}

/// How a key and a value become a line: what stands between them.
#[derive(Clone, Debug, PartialEq)]
pub enum LineFormat {
    KeyOnly,
    Separator(Vec<u8>),
}

impl LineFormat {
    #[inline]
    pub fn append(&self, key: &[u8], value: &[u8], lines: &mut Vec<u8>) {
        lines.extend_from_slice(key);
        if let Self::Separator(separator) = self {
            match separator[..] {
                [byte] => lines.push(byte),
                _ => lines.extend_from_slice(separator),
            }
            lines.extend_from_slice(value);
        }
        lines.push(b'\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_with_too_few_fields_gains_a_separator() {
        let parser = LineParser::Fields { count: 2, separator: b"::".into() };
        let mut lines = Vec::new();
        for line in ["a::b::c::d", "a::b", "a:::b", ""] {
            let (key, value) = parser.apply(line.as_bytes());
            LineFormat::Separator(b"\t".into()).append(key, value, &mut lines);
        }
        assert_eq!(lines, b"a::b\tc::d\na::b\t\na:::b\t\n\t\n");
    }
}
