//! The job's input files, and the byte ranges of them that its map tasks get.

use std::cmp::Reverse;
use std::fmt;

use mrjoin_rows::{Context, Result, bail, ensure};
use mrjoin_store::glob::{hadoop_glob, is_glob, is_hidden_from_hadoop, unescape_glob};
use mrjoin_store::{Codec, FileKind, InputFile, Location, Status};

use super::lines::{LineBlocks, LineEnd, LongLines};
use super::paths;
use crate::args::StreamingJob;
use crate::settings::Settings;

const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
const IGNORE_SUBDIRECTORIES: &str =
    "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";

/// A file's last split may be this much larger than the others.
const SLOP: f64 = 1.1;

#[derive(Clone, Debug)]
pub struct InputSplit {
    pub input: InputFile,
    pub start: u64,
    pub length: u64,
}

impl fmt::Display for InputSplit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "file:{}:{}+{}", self.input.location, self.start, self.length)
    }
}

/// The splits in the order of their map tasks: largest first.
pub fn plan(job: &StreamingJob, lines_per_map: Option<usize>) -> Result<Vec<InputSplit>> {
    let inputs = list(job)?;
    let split_size = split_size(job, inputs.iter().filter_map(|input| input.size).sum())?;
    let mut splits = Vec::new();
    for input in inputs {
        let size = input.size.unwrap_or_default();
        let ranges = match lines_per_map {
            Some(lines) => by_lines(&input, lines)?,
            None if input.is_splittable() => by_size(size, split_size),
            None => vec![(0, size)],
        };
        let split = |(start, length)| InputSplit { input: input.clone(), start, length };
        splits.extend(ranges.into_iter().map(split));
    }
    splits.sort_by_key(|split| Reverse(split.length));
    Ok(splits)
}

/// A cluster's defaults, unless the arguments ask for Hadoop's local runner or file system.
fn split_size(job: &StreamingJob, total: u64) -> Result<u64> {
    let settings = &job.settings;
    let on_local_runner = settings.get("mapreduce.framework.name") == Some("local")
        || job.others.iter().any(|(name, value)| name == "jt" && value == "local");
    let wanted_maps = settings.number::<u64>("mapreduce.job.maps")?.unwrap_or(2);
    let goal = if on_local_runner { total } else { total / wanted_maps.max(1) };
    let least = settings.number("mapreduce.input.fileinputformat.split.minsize")?.unwrap_or(1);
    Ok(goal.min(block_size(settings)?).max(least).max(1))
}

fn block_size(settings: &Settings) -> Result<u64> {
    let default = if settings.get("fs.defaultFS").is_some() { 32 << 20 } else { 128 << 20 };
    Ok(settings.number("fs.local.block.size")?.unwrap_or(default))
}

fn by_size(size: u64, split_size: u64) -> Vec<(u64, u64)> {
    let (mut ranges, mut start) = (Vec::new(), 0);
    while (size - start) as f64 / split_size as f64 > SLOP {
        ranges.push((start, split_size));
        start += split_size;
    }
    ranges.push((start, size - start));
    ranges
}

/// NLineInputFormat's ranges. Each starts on the last byte of the line before its first.
fn by_lines(input: &InputFile, lines_per_map: usize) -> Result<Vec<(u64, u64)>> {
    ensure!(input.is_splittable(), "NLineInputFormat cannot read compressed {}", input.location);
    let mut blocks = LineBlocks::new(input.open()?, LineEnd::Any, LongLines::InPieces);
    let (mut ends, mut offset, mut lines) = (Vec::new(), 0, 0);
    while let Some(block) = blocks.next()? {
        for (line, end) in LineEnd::Any.lines(block) {
            offset += (line.len() + end) as u64;
            lines += usize::from(end > 0);
            if lines == lines_per_map {
                ends.push(offset);
                lines = 0;
            }
        }
    }
    if ends.last().copied().unwrap_or(0) < offset {
        ends.push(offset);
    }
    let (mut ranges, mut start) = (Vec::new(), 0);
    for end in ends {
        ranges.push((start, end - 1 - start));
        start = end - 1;
    }
    Ok(ranges)
}

/// Every file that `-input` names, as often as it names it.
fn list(job: &StreamingJob) -> Result<Vec<InputFile>> {
    let mut lister = Lister {
        recursive: job.settings.flag(RECURSIVE)? == Some(true),
        ignore_subdirectories: job.settings.flag(IGNORE_SUBDIRECTORIES)? == Some(true),
        inputs: Vec::new(),
    };
    for pattern in &job.inputs {
        let location = Location::local(paths::local(pattern)?);
        // To Hadoop a name with a wildcard is a pattern, even if a file has that very name.
        let mut matches = match location.stat()? {
            Some(status) if !is_glob(pattern) => vec![(location.clone(), status)],
            None if !is_glob(pattern) && pattern.contains('\\') => unescaped(&location)?,
            _ => hadoop_glob(&location)?,
        };
        matches.retain(|(found, _)| !found.path.file_name().is_some_and(is_hidden_from_hadoop));
        ensure!(!matches.is_empty(), "Hadoop skips {location}: its name starts with _ or a dot");
        for (found, status) in matches {
            lister.add(found, status)?;
        }
    }
    Ok(lister.inputs)
}

/// The file of a pattern that has backslashes but no wildcard.
fn unescaped(pattern: &Location) -> Result<Vec<(Location, Status)>> {
    let file = pattern.with_path(unescape_glob(&pattern.path.to_string_lossy()));
    let status = file.stat()?.with_context(|| format!("cannot read {file}: no such file"))?;
    Ok(vec![(file, status)])
}

struct Lister {
    recursive: bool,
    ignore_subdirectories: bool,
    inputs: Vec<InputFile>,
}

impl Lister {
    fn add(&mut self, location: Location, status: Status) -> Result<()> {
        if status.kind != FileKind::Directory {
            return self.add_file(location, status);
        }
        for (name, status) in location.list()? {
            if is_hidden_from_hadoop(&name) {
                continue;
            }
            let entry = location.join(name);
            let status = status.with_context(|| format!("{entry} is a link that leads nowhere"))?;
            if status.kind != FileKind::Directory || self.recursive {
                self.add(entry, status)?;
            } else if !self.ignore_subdirectories {
                bail!("{entry} is not a file; to read it add -D {RECURSIVE}=true");
            }
        }
        Ok(())
    }

    fn add_file(&mut self, file: Location, status: Status) -> Result<()> {
        ensure!(
            status.kind == FileKind::File,
            "{file} is a pipe or a device; save it to a file first"
        );
        let by_name = Codec::from_extension(&file.path);
        let input = InputFile::new(file, status)?;
        match input.codec {
            // Opening it fails with the format's name, which is better now than in a task.
            Codec::Foreign(_) => drop(input.open()?),
            Codec::ReadOnly(packing) if !packing.is_known_to_hadoop() => bail!(
                "Hadoop has no codec for {}, which is {} data",
                input.location,
                packing.name()
            ),
            codec => ensure!(
                codec == by_name || status.size == 0,
                "Hadoop picks a codec by the file's name, so the name of {} must end in {}",
                input.location,
                codec.extension()
            ),
        }
        self.inputs.push(input);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_split_takes_up_to_a_tenth_more() {
        assert_eq!(by_size(210, 100), [(0, 100), (100, 110)]);
        assert_eq!(by_size(211, 100), [(0, 100), (100, 100), (200, 11)]);
        assert_eq!(by_size(0, 1), [(0, 0)]);
    }
}
