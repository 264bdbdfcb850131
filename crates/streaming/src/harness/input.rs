//! From a split to the lines on a mapper's stdin.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use mrjoin_rows::{Context, Result, ensure};

use super::lines::{Blocks, LineEnd, LongLines};
use super::records::Glue;
use super::refusals::refusal;
use super::splits::Split;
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
    pub fn new(job: &StreamingJob, glue: Glue) -> Result<Self> {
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
        let Glue::Separator(separator) = glue else {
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
    pub fn feed(&self, split: &Split, stdin: &mut dyn Write) -> Result<u64> {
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
    fn next_line_start(&self, file: &mut File, from: u64, size: u64) -> io::Result<u64> {
        file.seek(SeekFrom::Start(from))?;
        let rest = file.take(size - from);
        let mut blocks = Blocks::with_size(rest, self.line_end(), LongLines::InPieces, 16 * 1024);
        let mut offset = from;
        while let Some(block) = blocks.next()? {
            match self.line_end().first(block) {
                Some(end) => return Ok(offset + end.end as u64),
                None => offset += block.len() as u64,
            }
        }
        Ok(size)
    }

    fn copy_records(&self, from: impl Read, mut offset: u64, to: &mut dyn Write) -> Result<u64> {
        let line_end = self.line_end();
        let mut blocks = Blocks::new(from, line_end, LongLines::InPieces);
        let (mut records, mut in_line, mut lines) = (0, false, Vec::new());
        while let Some(mut block) = blocks.next()? {
            let mut line_offset = offset;
            if offset == 0 {
                offset = block.len() as u64;
                block = block.strip_prefix(BYTE_ORDER_MARK).unwrap_or(block);
            } else {
                offset += block.len() as u64;
            }
            if let (None, Some(count)) = (&self.offset_separator, line_end.count_if_plain(block)) {
                to.write_all(block)?;
                (records, in_line) = (records + count, false);
                continue;
            }
            let mut next_offset = offset - block.len() as u64;
            lines.clear();
            for (line, end) in line_end.lines(block) {
                if let (Some(separator), false) = (&self.offset_separator, in_line) {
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

    use super::*;

    fn feed(format: &InputFormat, text: &str, split_size: u64) -> (u64, String) {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        let size = text.len() as u64;
        let location = Location::local(file.path());
        let input = InputFile { location, size: Some(size), codec: Codec::Plain };
        let (mut records, mut lines) = (0, Vec::new());
        for start in (0..size).step_by(split_size as usize) {
            let split = Split { input: input.clone(), start, length: split_size.min(size - start) };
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
