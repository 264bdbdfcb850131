//! A task's share of the output directory.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use mrjoin_rows::{Context, Result, ensure};
use mrjoin_store::{OutputDir, PartFile, part_name};

use super::job::JobConfig;
use super::lines::{BLOCK_SIZE, LineEnd};
use super::records::{LineFormat, LineParser, output_blocks};

/// Writes one `part-NNNNN` as TextOutputFormat does.
pub struct PartWriter<'a> {
    directory: &'a OutputDir,
    name: String,
    lazy: bool,
    /// How the lines that are written here were cut into keys and values.
    parser: &'a LineParser,
    line_format: LineFormat,
    file: Option<PartFile>,
    pending: Vec<u8>,
    records: u64,
}

impl<'a> PartWriter<'a> {
    pub fn new(
        job: &JobConfig,
        directory: &'a OutputDir,
        number: usize,
        parser: &'a LineParser,
    ) -> Self {
        let line_format = match parser {
            LineParser::KeyOnly => LineFormat::KeyOnly,
            LineParser::Fields { .. } => LineFormat::Separator(job.output_separator.clone()),
        };
        Self {
            directory,
            name: part_name(number) + job.output_codec.extension(),
            lazy: job.args.lazy_output,
            parser,
            line_format,
            file: None,
            pending: Vec::new(),
            records: 0,
        }
    }

    /// Writes all that a program prints.
    pub fn copy(&mut self, stdout: &mut dyn Read) -> Result<()> {
        let mut blocks = output_blocks(stdout);
        while let Some(block) = blocks.next().context("cannot read the program's output")? {
            if *self.parser == LineParser::KeyOnly
                && let Some(lines) = LineEnd::Any.count_if_plain(block)
            {
                self.flush()?.write_all(block)?;
                self.records += lines;
                continue;
            }
            for (line, _) in LineEnd::Any.lines(block) {
                let (key, value) = self.parser.apply(line);
                self.write(key, value)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn write(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.line_format.append(key, value, &mut self.pending);
        self.records += 1;
        if self.pending.len() >= BLOCK_SIZE { self.flush().map(drop) } else { Ok(()) }
    }

    /// Returns the number of records written.
    pub fn finish(mut self) -> Result<u64> {
        if self.records > 0 || !self.lazy {
            self.flush()?;
        }
        if let Some(file) = self.file {
            file.finish()?;
        }
        Ok(self.records)
    }

    /// Writes the pending lines to the file, which the first call makes, and returns that file.
    fn flush(&mut self) -> Result<&mut PartFile> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(self.directory.create_file(&self.name)?),
        };
        file.write_all(&self.pending)?;
        self.pending.clear();
        Ok(file)
    }
}

/// Moves what a task made under `mapreduce.task.output.dir` into the job's output.
pub fn commit_side_files(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let destination = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            match fs::create_dir(&destination) {
                Err(_) if destination.is_dir() => {}
                created => created?,
            }
            commit_side_files(&entry.path(), &destination)?;
        } else {
            ensure!(!destination.exists(), "the output already has a {:?}", entry.file_name());
            fs::rename(entry.path(), destination)?;
        }
    }
    Ok(fs::remove_dir(from)?)
}
