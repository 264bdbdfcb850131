//! The lines that belong to a byte range of a file, by Hadoop's rule.
//!
//! A range owns each line whose first byte `p` has `start < p <= end`, and the range at 0 also
//! owns the first line. So adjoining ranges own every line exactly once.
//!
//! Only LF ends a line here. The Streaming harness applies the same rule to Hadoop's other line ends.

use std::io::{self, Read};
use std::ops::Range;

use memchr::memchr;

pub(crate) struct RangeLines<R> {
    /// Positioned at `position`.
    file: R,
    position: u64,
    end: u64,
    /// Set until the first line break, as the bytes before it belong to the range before.
    is_skipping: bool,
    finished: bool,
}

impl<R: Read> RangeLines<R> {
    /// `file` must be positioned at the range's start.
    pub(crate) fn new(file: R, range: Range<u64>) -> Self {
        let Range { start, end } = range;
        Self { file, position: start, end, is_skipping: start > 0, finished: false }
    }
}

impl<R: Read> Read for RangeLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.finished && !buffer.is_empty() {
            let mut length = self.file.read(buffer)?;
            self.finished = length == 0;
            let before_end = self.end.saturating_sub(self.position).min(length as u64) as usize;
            self.position += length as u64;
            // The first line break at or after the end of the range closes its last line.
            if let Some(last_break) = memchr(b'\n', &buffer[before_end..length]) {
                length = before_end + last_break + 1;
                self.finished = true;
            }
            if self.is_skipping {
                let Some(first_break) = memchr(b'\n', &buffer[..length]) else {
                    // A range within one line owns none, and need not find that line's end.
                    self.finished |= self.position >= self.end;
                    continue;
                };
                buffer.copy_within(first_break + 1..length, 0);
                length -= first_break + 1;
                self.is_skipping = false;
            }
            if length > 0 {
                return Ok(length);
            }
        }
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owned(text: &[u8], range: Range<usize>, buffer_size: usize) -> Vec<u8> {
        let mut lines = RangeLines::new(&text[range.start..], range.start as u64..range.end as u64);
        let (mut buffer, mut all) = (vec![0; buffer_size], Vec::new());
        while let length @ 1.. = lines.read(&mut buffer).unwrap() {
            all.extend_from_slice(&buffer[..length]);
        }
        all
    }

    #[test]
    fn a_line_that_starts_on_a_boundary_belongs_to_the_range_before() {
        assert_eq!(owned(b"ab\ncd\nef\n", 0..3, 64), b"ab\ncd\n");
        assert_eq!(owned(b"ab\ncd\nef\n", 3..9, 64), b"ef\n");
    }

    #[test]
    fn adjoining_ranges_own_every_line_once() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: Vec<u8> =
                (0..random.usize(1..40)).map(|_| b"abc\r\n"[random.usize(..5)]).collect();
            let (step, buffer_size) = (random.usize(1..12), random.usize(1..20));
            let ranges = (0..text.len()).step_by(step).map(|at| at..text.len().min(at + step));
            let pieces: Vec<_> = ranges.map(|range| owned(&text, range, buffer_size)).collect();
            assert_eq!(pieces.concat(), text);
            let whole = pieces.iter().filter(|piece| !piece.is_empty()).rev().skip(1);
            assert!(whole.into_iter().all(|piece| piece.ends_with(b"\n")));
        }
    }

    #[test]
    fn a_range_within_a_long_line_is_not_read_to_its_end() {
        let mut line = io::repeat(b'x').take(1 << 20);
        assert_eq!(RangeLines::new(&mut line, 10..20).read(&mut [0; 8]).unwrap(), 0);
        assert_eq!(line.limit(), (1 << 20) - 16);
    }
}
