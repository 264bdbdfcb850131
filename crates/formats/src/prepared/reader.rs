//! Reads a part's lines back as rows, a stretch of keys at a time.

use std::io::{self, Read};

use memchr::memchr;
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::escape::unescape;
use mrjoin_rows::partition::{key_field_hash, of_hash, text_hash};
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Context, Result, bail, ensure};
use mrjoin_store::Reader;
use serde::{Deserialize, Serialize};

use crate::text::blocks::{MAX_ROW_BYTES, Origin};
use crate::text::open::TextStream;

const BLOCK_BYTES: usize = 128 << 10;
/// The key and the row may each be as long as a row can be, and escapes may double them.
const MAX_LINE_BYTES: usize = 4 * MAX_ROW_BYTES + 2;

/// How keys were divided among parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyHash {
    /// `KeyFieldBasedPartitioner`, which `mrjoin prepare` uses.
    KeyField,
    /// Hadoop's default `HashPartitioner` on a `Text` key.
    Text,
}

impl KeyHash {
    pub fn partition(self, key: &[u8], partitions: usize) -> usize {
        of_hash(if self == Self::Text { text_hash(key) } else { key_field_hash(key) }, partitions)
    }
}

/// Which keys belong in a part.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub hash: KeyHash,
    pub partition: usize,
    pub partitions: usize,
}

/// Where a stretch of rows ends.
#[derive(Clone, Copy)]
pub enum Bound<'k> {
    End,
    /// At the first change of key after this many bytes.
    Bytes(usize),
    /// After the last row with this key.
    Through(&'k [u8]),
}

pub struct PartReader<R> {
    source: R,
    name: String,
    /// If present, keys must be in order and in their place.
    placement: Option<Placement>,
    lines: Buffer,
    /// Where the next line starts in `lines`.
    position: usize,
    has_escapes: bool,
    lines_taken: u64,
    /// The key of the last line taken, and its TAB.
    prefix: Vec<u8>,
    is_exhausted: bool,
}

impl<R: Read + Send> PartReader<R> {
    pub fn new(source: R, name: String, placement: Option<Placement>) -> Self {
        let (lines, prefix) = Default::default();
        Self {
            source,
            name,
            placement,
            lines,
            position: 0,
            has_escapes: false,
            lines_taken: 0,
            prefix,
            is_exhausted: false,
        }
    }

    /// The key of the last row that was read.
    pub fn last_key(&self) -> &[u8] {
        self.prefix.strip_suffix(b"\t").unwrap_or_default()
    }

    pub fn into_source(self) -> R {
        self.source
    }

    pub fn is_exhausted(&self) -> bool {
        self.is_exhausted
    }

    /// The next rows, up to `bound`.
    pub fn stretch<'a>(&'a mut self, bound: Bound<'a>) -> Result<TextStream<'a>> {
        let origin = Origin::rows(&self.name, self.lines_taken);
        TextStream::new(Stretch::new(self, bound), origin, None)
    }

    /// The length of the next line, without its LF, once it is in `lines`.
    fn next_length(&mut self) -> Result<Option<usize>> {
        let mut searched = 0;
        loop {
            let rest = &self.lines.bytes()[self.position..];
            if let Some(at) = memchr(b'\n', &rest[searched..]) {
                return Ok(Some(searched + at));
            }
            searched = rest.len();
            ensure!(searched <= MAX_LINE_BYTES, "line {} is too long", self.lines_taken + 1);
            self.lines.drop_front(std::mem::take(&mut self.position));
            let length = self.source.read(&mut self.lines.room(BLOCK_BYTES)[..BLOCK_BYTES])?;
            if length == 0 {
                ensure!(searched == 0, "line {} is truncated", self.lines_taken + 1);
                self.is_exhausted = true;
                return Ok(None);
            }
            self.lines.advance(length);
            self.has_escapes = searched > BLOCK_BYTES || memchr(0x1f, self.lines.bytes()).is_some();
        }
    }

    /// Appends the next row to `rows`, unless it is beyond `bound` or there is none.
    fn take(&mut self, bound: Bound, bytes_so_far: usize, rows: &mut Buffer) -> Result<bool> {
        let Some(length) = self.next_length()? else { return Ok(false) };
        let line = &self.lines.bytes()[self.position..][..length];
        let number = self.lines_taken + 1;
        if self.prefix.is_empty() || !line.starts_with(&self.prefix) {
            let tab = memchr(b'\t', line).with_context(|| {
                format!("line {number} is not `key TAB row`: {}", excerpt(line))
            })?;
            let key = &line[..tab];
            self.check(key, number)?;
            match bound {
                Bound::Bytes(limit) if bytes_so_far >= limit => return Ok(false),
                Bound::Through(last) if key > last => return Ok(false),
                _ => line[..=tab].clone_into(&mut self.prefix),
            }
        }
        let row = &self.lines.bytes()[self.position..][self.prefix.len()..=length];
        if self.has_escapes {
            unescape(row, rows).with_context(|| format!("line {number}"))?;
        } else {
            rows.extend(row);
        }
        (self.position, self.lines_taken) = (self.position + length + 1, number);
        Ok(true)
    }

    fn check(&self, key: &[u8], number: u64) -> Result<()> {
        const REMEDY: &str = "run `mrjoin prepare` on the rows, or use --strategy reduce";
        let Some(Placement { hash, partition, partitions }) = self.placement else { return Ok(()) };
        if key < self.last_key() {
            let (key, last) = (excerpt(key), excerpt(self.last_key()));
            bail!("line {number} is out of order: the key {key} comes after {last}; {REMEDY}");
        }
        let home = hash.partition(key, partitions);
        ensure!(
            home == partition,
            "line {number}: the key {} belongs in part {home} of {partitions}, not in part {partition}; {REMEDY}",
            excerpt(key)
        );
        Ok(())
    }
}

/// All the rows of a prepared part, for a join that has no use for their order.
pub fn all_rows(lines: Reader, file: Origin) -> Result<TextStream<'static>> {
    let name = file.name.to_string();
    let origin = Origin::rows(&name, 0);
    TextStream::new(
        Stretch::new(Box::new(PartReader::new(lines, name, None)), Bound::End),
        origin,
        None,
    )
}

struct Stretch<'k, P> {
    part: P,
    bound: Bound<'k>,
    rows: Buffer,
    /// How much of `rows` has been read.
    delivered: usize,
    earlier_bytes: usize,
    has_ended: bool,
}

impl<'k, P> Stretch<'k, P> {
    fn new(part: P, bound: Bound<'k>) -> Self {
        Self {
            part,
            bound,
            rows: Buffer::default(),
            delivered: 0,
            earlier_bytes: 0,
            has_ended: false,
        }
    }
}

impl<R: Read + Send, P: std::ops::DerefMut<Target = PartReader<R>>> Read for Stretch<'_, P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.delivered == self.rows.len() {
            self.earlier_bytes += std::mem::take(&mut self.delivered);
            self.rows.clear();
            while !self.has_ended && self.rows.len() < BLOCK_BYTES {
                let bytes_so_far = self.earlier_bytes + self.rows.len();
                let taken = self.part.take(self.bound, bytes_so_far, &mut self.rows);
                self.has_ended = !taken?;
            }
        }
        let length = (&self.rows.bytes()[self.delivered..]).read(buffer)?;
        self.delivered += length;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALONE: Placement = Placement { hash: KeyHash::KeyField, partition: 0, partitions: 1 };

    fn rows(part: &mut PartReader<&[u8]>, bound: Bound) -> io::Result<String> {
        io::read_to_string(Stretch::new(part, bound))
    }

    fn refusal(lines: &str, placement: Placement) -> String {
        let mut part = PartReader::new(lines.as_bytes(), "part".into(), Some(placement));
        rows(&mut part, Bound::End).unwrap_err().to_string()
    }

    #[test]
    fn a_stretch_never_divides_a_key() {
        let lines = b"a\t1\na\t2\nab\t3\nb\t4\x1fJ5\nc\t6\n";
        let mut part = PartReader::new(&lines[..], "part".into(), Some(ALONE));
        assert_eq!(rows(&mut part, Bound::Bytes(1)).unwrap(), "1\n2\n");
        assert_eq!(rows(&mut part, Bound::Through(b"aa")).unwrap(), "");
        assert_eq!(rows(&mut part, Bound::Through(b"b")).unwrap(), "3\n4\n5\n");
        assert!(!part.is_exhausted());
        assert_eq!(rows(&mut part, Bound::End).unwrap(), "6\n");
        assert!(part.is_exhausted());
    }

    #[test]
    fn what_would_lose_matches_is_an_error() {
        assert!(refusal("b\t1\na\t2\n", ALONE).contains("line 2 is out of order"));
        assert!(refusal("a\t1\nb\t2", ALONE).contains("line 2 is truncated"));
        assert!(refusal("a\n", ALONE).contains("line 1 is not"));
        assert!(
            refusal("a\t1\n", Placement { partitions: 2, ..ALONE }).contains("belongs in part 1")
        );
    }
}
