//! One partition through the system's `sort`, and back into records.

use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::process::Command;

use memchr::{memchr, memchr_iter};
use mrjoin_rows::strings::printable;
use mrjoin_rows::{Context, Result, ensure};
use mrjoin_store::pipe::is_broken_pipe;

use super::attempt::JobContext;
use super::collector::ITEM_MARK;
use super::lines::{LineBlocks, LineEnd, LongLines};
use super::order::{END_OF_KEY, original_key};
use super::process::{Process, SUCCESS, wide_pipe};
use super::spills::{Partition, Spills};

/// The least memory that a task's collector or `sort` gets.
pub const MIN_MEMORY: usize = 1 << 20;

/// A `sort` that has read its input and begun to write.
pub struct Sorted<'a> {
    process: Process<'a>,
    stdout: BufReader<PipeReader>,
    stderr: PipeReader,
    partition: Partition,
    /// Whether the collector wrote each record's key beside its value.
    carries_keys: bool,
}

#[derive(Default)]
pub struct Delivered {
    pub records: u64,
    /// Runs of equal keys.
    pub groups: u64,
}

impl<'a> Sorted<'a> {
    /// Runs `sort` on a partition, with `memory` bytes. `None` if the partition is empty.
    pub fn start(
        context: &JobContext<'a>,
        spills: &Spills,
        partition: usize,
        memory: usize,
    ) -> Result<Option<Self>> {
        let Some(partition) = spills.take(partition) else { return Ok(None) };
        let (child_stdin, mut stdin) = wide_pipe()?;
        let (stdout, child_stdout) = wide_pipe()?;
        let (stderr, child_stderr) = io::pipe()?;
        // Only options that GNU's and the BSDs' `sort` share.
        let mut command = Command::new("sort");
        command.env("LC_ALL", "C").arg("-S").arg(format!("{}K", memory.max(MIN_MEMORY) >> 10));
        command.arg("-T").arg(context.scratch());
        command.stdin(child_stdin).stdout(child_stdout).stderr(child_stderr);
        let process = context.processes.spawn(command).context("cannot start sort")?;

        let copied = spills.copy(&partition, &mut stdin);
        drop(stdin);
        let (stdout, carries_keys) = (BufReader::new(stdout), context.carries_keys());
        let mut sorted = Self { process, stdout, stderr, partition, carries_keys };
        match copied {
            Err(error) if is_broken_pipe(&error) => {
                check_exit(&sorted.process, sorted.stderr)?;
                return Err(error.context("sort stopped reading"));
            }
            copied => copied?,
        }
        // The reducer starts after this, so the wait does not count towards its timeout.
        sorted.stdout.fill_buf()?;
        Ok(Some(sorted))
    }

    /// Calls `each` with every key and value in order. It succeeds only if none was lost.
    pub fn deliver(self, mut each: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<Delivered> {
        let mut blocks = LineBlocks::new(self.stdout, LineEnd::LF, LongLines::UpTo(usize::MAX));
        let (mut delivered, mut bytes) = (Delivered::default(), 0);
        let (mut previous_key, mut unescaped) = (Vec::new(), Vec::new());
        let mut count_group = |key: &[u8], delivered: &mut Delivered| {
            if delivered.groups == 0 || key != previous_key {
                delivered.groups += 1;
                key.clone_into(&mut previous_key);
            }
        };
        while let Some(block) = blocks.next().context("cannot read from sort")? {
            // What is cut short or malformed is left out, and so shows in the totals.
            for (line, _) in LineEnd::LF.lines(block).filter(|(_, end)| *end > 0) {
                let Some((sort_key, mut items)) = parse(line) else { continue };
                bytes += line.len() as u64 + 1;
                if self.carries_keys {
                    while let (Some(key), Some(value)) = (items.next(), items.next()) {
                        count_group(key, &mut delivered);
                        delivered.records += 1;
                        each(key, value)?;
                    }
                } else {
                    let key = original_key(sort_key, &mut unescaped);
                    count_group(key, &mut delivered);
                    for value in items {
                        delivered.records += 1;
                        each(key, value)?;
                    }
                }
            }
        }
        check_exit(&self.process, self.stderr)?;
        let (given_records, given_bytes) = (self.partition.records, self.partition.bytes);
        ensure!(
            (delivered.records, bytes) == (given_records, given_bytes),
            "sort was given {given_records} records in {given_bytes} bytes, and gave back {} in \
             {bytes}; put GNU's or BSD's sort first on PATH",
            delivered.records,
        );
        Ok(delivered)
    }
}

/// A collector's line as its sort key and its items.
#[inline]
fn parse(line: &[u8]) -> Option<(&[u8], impl Iterator<Item = &[u8]>)> {
    let (sort_key, rest) = line.split_at(memchr(END_OF_KEY, line)?);
    let mut marks = memchr_iter(ITEM_MARK, rest);
    let mut start = marks.next()? + 1;
    let items = marks.chain([rest.len()]).map(move |end| {
        let item = &rest[start..end];
        start = end + 1;
        item
    });
    Some((sort_key, items))
}

fn check_exit(process: &Process, stderr: PipeReader) -> Result<()> {
    let exit = process.wait()?;
    process.kill();
    let mut message = Vec::new();
    stderr.take(4096).read_to_end(&mut message)?;
    let message = printable(String::from_utf8_lossy(&message).trim());
    let colon = if message.is_empty() { "" } else { ": " };
    ensure!(exit == SUCCESS, "sort {exit}{colon}{message}");
    Ok(())
}
