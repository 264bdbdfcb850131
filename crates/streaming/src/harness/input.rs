//! From a split to the lines on a mapper's stdin.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use mrjoin_rows::{Context, Result, ensure};

use super::lines::{LineBlocks, LineEnd, LongLines};
use super::records::LineFormat;
use super::refusals::refusal;
use super::splits::InputSplit;
use crate::args::StreamingJob;

const TEXT: &str = "org.apache.hadoop.mapred.TextInputFormat";
const N_LINE: &str = "org.apache.hadoop.mapred.lib.NLineInputFormat";
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Debug, Default)]
pub struct InputFormat {
    /// Set for NLineInputFormat.
    pub lines_per_map: Option<usize>,
    record_delimiter: Option<Vec<u8>>,
    /// If set, each line starts with its byte offset and this.
    offset_separator: Option<Vec<u8>>,
}

impl InputFormat {
    pub fn new(job: &StreamingJob, line_format: LineFormat) -> Result<Self> {
        let settings = &job.settings;
        let mut format = Self::default();
        match job.input_format.as_deref() {
            None | Some(TEXT | "TextInputFormat") => {
                let delimiter = settings.get("textinputformat.record.delimiter");
                format.record_delimiter = delimiter.map(Vec::from);
            }
            Some(N_LINE) => {
                let lines = settings.number("mapreduce.input.lineinputformat.linespermap")?;
                format.lines_per_map = Some(lines.map_or(1, std::num::NonZero::<usize>::get));
            }
            Some(class) => {
                let advice = format!("it has {TEXT} and {N_LINE}");
                return Err(refusal(format_args!("-inputformat {class:?}"), &advice));
            }
        }
        let LineFormat::Separator(separator) = line_format else {
            let advice = "the mapper would get offsets and no lines";
            return Err(refusal("keyonlytext for stream.map.input or -io", advice));
        };
        let ignore_key = settings.flag("stream.map.input.ignoreKey")?;
        if !ignore_key.unwrap_or(format.lines_per_map.is_none()) {
            format.offset_separator = Some(separator);
        }
        Ok(format)
    }

    pub fn class(&self) -> &'static str {
        if self.lines_per_map.is_some() { N_LINE } else { TEXT }
    }

    fn line_end(&self) -> LineEnd<'_> {
        self.record_delimiter.as_deref().map_or(LineEnd::Any, LineEnd::Exactly)
    }

    /// Writes the split's records, each ended by LF, and counts them.
    pub fn feed(&self, split: &InputSplit, stdin: &mut dyn Write) -> Result<u64> {
        if !split.input.is_splittable() {
            return self.copy_records(split.input.open()?, 0, stdin);
        }
        let copy_range = |stdin| {
            let mut file = File::open(&split.input.location.path)?;
            let size = split.input.size.unwrap_or_default();
            let start = match split.start {
                0 => 0,
                start => self.next_line_start(&mut file, start, size)?,
            };
            let end = self.next_line_start(&mut file, split.start + split.length, size)?;
            file.seek(SeekFrom::Start(start))?;
            let records =
                self.copy_records((&file).take(end.saturating_sub(start)), start, stdin)?;
            ensure!(file.metadata()?.len() >= size, "it shrank while the job ran");
            Ok(records)
        };
        copy_range(stdin).with_context(|| format!("cannot read {}", split.input.location))
    }

    /// The offset after the first line end at or after `from`. Adjoining splits agree on it.
    ///
    /// This is the rule of [`InputFile::open_lines`](mrjoin_store::InputFile::open_lines), which
    /// knows only LF. Hadoop also ends a line at a lone CR, or at the job's own delimiter.
    fn next_line_start(&self, file: &mut File, from: u64, size: u64) -> io::Result<u64> {
        file.seek(SeekFrom::Start(from))?;
        let rest = file.take(size - from);
        let mut blocks =
            LineBlocks::with_size(rest, self.line_end(), LongLines::InPieces, 16 * 1024);
        let mut offset = from;
        while let Some(block) = blocks.next()? {
            match self.line_end().first(block) {
                Some(end) => return Ok(offset + end.end as u64),
                None => offset += block.len() as u64,
            }
        }
        Ok(size)
    }

    /// `offset` is the position of `from` in its file. Returns the number of records.
    fn copy_records(&self, from: impl Read, mut offset: u64, to: &mut dyn Write) -> Result<u64> {
        let line_end = self.line_end();
        let mut blocks = LineBlocks::new(from, line_end, LongLines::InPieces);
        let (mut records, mut lines) = (0, Vec::new());
        // Set while the last block has ended in the middle of a long line.
        let mut in_line = false;
        while let Some(mut block) = blocks.next()? {
            let mut line_offset = offset;
            if offset == 0 {
                offset = block.len() as u64;
                block = block.strip_prefix(BYTE_ORDER_MARK).unwrap_or(block);
            } else {
                offset += block.len() as u64;
            }
            // The usual case: the lines need no change, so the block is passed on whole.
            if self.offset_separator.is_none()
                && let Some(count) = line_end.count_if_plain(block)
            {
                to.write_all(block)?;
                records += count;
                in_line = false;
                continue;
            }
            let mut next_offset = offset - block.len() as u64;
            lines.clear();
            for (line, end) in line_end.lines(block) {
                if !in_line && let Some(separator) = &self.offset_separator {
                    write!(lines, "{line_offset}")?;
                    lines.extend_from_slice(separator);
                }
                lines.extend_from_slice(line);
                in_line = end == 0;
                if !in_line {
                    lines.push(b'\n');
                    records += 1;
                }
                next_offset += (line.len() + end) as u64;
                line_offset = next_offset;
            }
            to.write_all(&lines)?;
        }
        if in_line {
            to.write_all(b"\n")?;
        }
        Ok(records + u64::from(in_line))
    }
}

#[cfg(test)]
mod tests {
    use mrjoin_store::{Codec, InputFile, Location};
    use proptest::prelude::*;
    use tempfile::NamedTempFile;

    use super::*;

    fn stored(text: &str) -> (NamedTempFile, InputFile) {
        let mut file = NamedTempFile::new().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        let location = Location::local(file.path());
        (file, InputFile { location, size: Some(text.len() as u64), codec: Codec::Plain })
    }

    fn feed(format: &InputFormat, text: &str, split_size: u64) -> (u64, String) {
        let (_file, input) = stored(text);
        let size = text.len() as u64;
        let (mut records, mut lines) = (0, Vec::new());
        for start in (0..size).step_by(split_size as usize) {
            let split =
                InputSplit { input: input.clone(), start, length: split_size.min(size - start) };
            records += format.feed(&split, &mut lines).unwrap();
        }
        (records, String::from_utf8(lines).unwrap())
    }

    #[test]
    fn offsets_count_the_byte_order_mark_that_is_dropped() {
        let format = InputFormat { offset_separator: Some(b":".into()), ..InputFormat::default() };
        assert_eq!(feed(&format, "\u{FEFF}a\r\nb\r\rc", 99), (4, "0:a\n6:b\n8:\n9:c\n".into()));
    }

    proptest! {
        #![proptest_config(crate::harness::seeded())]

        #[test]
        fn a_split_has_the_lines_that_the_store_gives_its_range(
            text in "([ab]{0,6}\n){4,9}",
            start in 0..3u64,
            length in 1..30u64,
        ) {
            let (_file, input) = stored(&text);
            let length = length.min(text.len() as u64 - start);
            let expected = io::read_to_string(input.open_lines(start..start + length).unwrap());
            let mut lines = Vec::new();
            InputFormat::default().feed(&InputSplit { input, start, length }, &mut lines).unwrap();
            prop_assert_eq!(lines, expected.unwrap().into_bytes());
        }

        #[test]
        fn splits_share_out_every_record_once(
            text in "[ab\r\n]{1,40}",
            delimiter in prop::option::of("\n|ab|\r\n"),
            offset_separator in prop::option::of(Just(b"\t".to_vec())),
            split_size in 1..12u64,
        ) {
            let record_delimiter = delimiter.map(Vec::from);
            let format = InputFormat { lines_per_map: None, record_delimiter, offset_separator };
            prop_assert_eq!(feed(&format, &text, split_size), feed(&format, &text, 99));
        }
    }
}
