//! Turns rows into the lines of prepared parts.

use std::io::{self, Write};

use memchr::{memchr, memchr_iter};
use mrjoin_engine::counters::Counters;
use mrjoin_engine::outlet::Destination;
use mrjoin_engine::sort::SortSpec;
use mrjoin_formats::text::feed::TextInput;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_plan::job::Job;
use mrjoin_rows::partition::partition_of;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::Side;
use mrjoin_rows::{Result, ok};
use mrjoin_store::{Location, PartFile};

use super::part_file;

fn map_rows(
    job: &Job,
    feed: TextInput,
    destination: &Destination,
    rejects: &Rejects,
    resources: &Resources,
) -> Result<Counters> {
    use mrjoin_formats::text::{parse::ScanSpec, scanner::scan_text};
    let spec = ScanSpec::whole_rows(Side::Right, &job.layouts.right, &job.key_options)?;
    let scanners = scan_text(feed, spec, rejects, resources)?;
    let mut counters = Counters::default();
    counters.sides.right =
        crate::mapper::plain::write_lines(scanners, Side::Right, false, destination, resources)?;
    Ok(counters)
}

/// Writes a line for each row, in the order of `feed`. `job` is a [`keying_job`](super::keying_job).
pub(crate) fn write_lines(
    job: &Job,
    feed: TextInput,
    output: impl Write + Send,
    rejects: &Rejects,
    resources: &Resources,
) -> Result<Counters> {
    let destination = Destination::stream(Untagged::new(output));
    map_rows(job, feed, &destination, rejects, resources)
}

/// Sorts the rows in this process, and writes every part into `directory`.
pub(crate) fn write_parts(
    job: &Job,
    feed: TextInput,
    arrangement: SortSpec,
    partitions: usize,
    directory: &Location,
    rejects: &Rejects,
    resources: &Resources,
) -> Result<Counters> {
    let parts = Some((partitions, Box::new(move |key: &[u8]| partition_of(key, partitions)) as _));
    let create =
        |partition| PartFile::create(&directory.join(part_file(partition))).map(Untagged::new);
    let (mut current, mut file, mut rows_written) = (0, create(0)?, 0);
    let mut write = |partition: usize, lines: &[u8]| {
        while current < partition {
            current += 1;
            std::mem::replace(&mut file, create(current)?).output.finish()?;
        }
        rows_written += memchr_iter(b'\n', lines).count() as u64;
        ok(file.write_all(lines)?)
    };
    let counters = SortSpec { parts, sorted: true, ..arrangement }.arrange(
        resources,
        |destination| map_rows(job, feed, destination, rejects, resources),
        &mut write,
    )?;
    write(partitions - 1, b"")?;
    file.output.finish()?;
    Ok(Counters { rows_written, ..counters })
}

/// Drops the tag from shuffle lines, wherever the writes divide them.
struct Untagged<W> {
    output: W,
    field: Field,
    kept: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Key,
    Tag,
    Row,
}

impl<W> Untagged<W> {
    fn new(output: W) -> Self {
        Self { output, field: Field::Key, kept: Vec::new() }
    }
}

impl<W: Write> Write for Untagged<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.kept.clear();
        let mut rest = bytes;
        while !rest.is_empty() {
            let (terminator, next) = match self.field {
                Field::Key => (b'\t', Field::Tag),
                Field::Tag => (b'\t', Field::Row),
                Field::Row => (b'\n', Field::Key),
            };
            let end = memchr(terminator, rest);
            let (field, after) = rest.split_at(end.map_or(rest.len(), |at| at + 1));
            if self.field != Field::Tag {
                self.kept.extend_from_slice(field);
            }
            (self.field, rest) = (if end.is_some() { next } else { self.field }, after);
        }
        self.output.write_all(&self.kept).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tag_goes_however_the_lines_are_cut() {
        let lines = b"a\t1\ta\t1\n\t1\t,x\n";
        for size in 1..lines.len() {
            let mut untagged = Untagged::new(Vec::new());
            lines.chunks(size).for_each(|chunk| untagged.write_all(chunk).unwrap());
            assert_eq!(untagged.output, b"a\ta\t1\n\t,x\n");
        }
    }
}
