//! What a map task and a reduce task do.

use std::io::{self, Read, Write};

use mrjoin_rows::partition::of_hash;
use mrjoin_rows::{Context, Result};

use super::attempt::JobContext;
use super::collector::{Collector, SpillOptions};
use super::job::JobConfig;
use super::lines::{BLOCK_SIZE, LineEnd};
use super::order::SortKeyBuffers;
use super::output::PartWriter;
use super::program::{Program, TaskContext};
use super::records::{LineParser, output_blocks};
use super::sort::{Delivered, MIN_MEMORY, Sorted};
use super::spills::Spills;
use super::splits::InputSplit;
use crate::counters::{FRAMEWORK, HadoopCounters};

/// A larger spill would give `sort` hardly fewer lines, and would not fit the processor's cache.
const LARGEST_SPILL: usize = 32 << 20;

impl JobContext<'_> {
    /// `memory` is this task's share of the shuffle's.
    pub fn map(&self, number: usize, split: &InputSplit, memory: usize) -> Result<HadoopCounters> {
        self.attempt(number, Some(split), |task| {
            let feed = |stdin: &mut dyn Write| self.job.input_format.feed(split, stdin);
            let (read, written) = if self.job.reducers == 0 {
                let mut part =
                    PartWriter::new(self.job, &self.output, number, &self.job.map_output);
                let (read, ()) = self.mapper.run(task, feed, |stdout| part.copy(stdout))?;
                (read, part.finish()?)
            } else {
                let uncombined = self.combiner.as_ref().map(|_| Spills::create(self.scratch()));
                let uncombined = uncombined.transpose()?;
                let spills = uncombined.as_ref().unwrap_or(&self.spills);
                let collector = self.collector(spills, number, memory);
                let counts = self.mapper.run(task, feed, |out| self.collect(out, collector))?;
                if let Some(combiner) = &self.combiner {
                    self.combine(combiner, spills, number, memory / 2, task)?;
                }
                counts
            };
            task.log.counters.add("Job Counters", "Launched map tasks", 1);
            count(task, "Map input records", read);
            count(task, "Map output records", written);
            Ok(())
        })
    }

    pub fn reduce(&self, number: usize, memory: usize) -> Result<HadoopCounters> {
        self.attempt(number, None, |task| {
            let sorted = Sorted::start(self, &self.spills, number, memory)?;
            let parser =
                if self.reducer.is_some() { &self.job.reduce_output } else { &self.job.map_output };
            let mut part = PartWriter::new(self.job, &self.output, number, parser);
            let delivered = match (&self.reducer, sorted) {
                (Some(reducer), Some(sorted)) => {
                    let feed = |stdin: &mut dyn Write| self.feed_reducer(sorted, stdin);
                    reducer.run(task, feed, |stdout| part.copy(stdout))?.0
                }
                (Some(reducer), None) => run_without_input(reducer, task)?,
                (None, Some(sorted)) => sorted.deliver(|key, value| part.write(key, value))?,
                (None, None) => Delivered::default(),
            };
            task.log.counters.add("Job Counters", "Launched reduce tasks", 1);
            count(task, "Reduce input groups", delivered.groups);
            count(task, "Reduce input records", delivered.records);
            count(task, "Reduce output records", part.finish()?);
            Ok(())
        })
    }

    fn collect(&self, stdout: &mut dyn Read, mut collector: Collector) -> Result<u64> {
        let JobConfig { map_output, partitioner, order, reducers, .. } = self.job;
        let mut scratch = SortKeyBuffers::default();
        let records = each_record(stdout, map_output, |key, value| {
            let partition = match *reducers {
                1 => 0,
                reducers => of_hash(partitioner.hash(key), reducers),
            };
            collector.add(partition, order.sort_key(key, &mut scratch), key, value)
        })?;
        collector.finish().map(|()| records)
    }

    /// Runs the combiner once on each partition of a map task's output.
    fn combine(
        &self,
        combiner: &Program,
        uncombined: &Spills,
        map_number: usize,
        memory: usize,
        task: &mut TaskContext,
    ) -> Result<()> {
        let mut collector = self.collector(&self.spills, map_number, memory);
        for partition in 0..self.job.reducers {
            let Some(sorted) = Sorted::start(self, uncombined, partition, memory)? else {
                continue;
            };
            let feed = |stdin: &mut dyn Write| self.feed_reducer(sorted, stdin);
            // Hadoop merges a combiner's output without sorting it again. A merge puts each record
            // where a sort would put the greatest key up to it, so that serves as its sort key.
            let (mut scratch, mut greatest) = (SortKeyBuffers::default(), Vec::new());
            let mut is_sorted = true;
            let consume = |stdout: &mut dyn Read| {
                each_record(stdout, &self.job.reduce_output, |key, value| {
                    let sort_key = self.job.order.sort_key(key, &mut scratch);
                    if *sort_key >= *greatest {
                        sort_key.clone_into(&mut greatest);
                    } else {
                        is_sorted = false;
                    }
                    collector.add(partition, &greatest, key, value)
                })
            };
            let (read, written) = combiner.run(task, feed, consume)?;
            if !is_sorted {
                task.log
                    .note("the combiner's keys are out of order, and reach the reducer that way");
            }
            count(task, "Combine input records", read.records);
            count(task, "Combine output records", written);
        }
        collector.finish()
    }

    fn feed_reducer(&self, sorted: Sorted, stdin: &mut dyn Write) -> Result<Delivered> {
        let has_values = self.job.map_output != LineParser::KeyOnly;
        let mut lines = Vec::new();
        let delivered = sorted.deliver(|key, value| {
            // Java's spelling of an absent value.
            let value = if has_values { value } else { b"(null)" };
            self.job.reduce_input.append(key, value, &mut lines);
            if lines.len() >= BLOCK_SIZE / 2 {
                stdin.write_all(&lines)?;
                lines.clear();
            }
            Ok(())
        })?;
        stdin.write_all(&lines)?;
        Ok(delivered)
    }

    fn collector<'a>(&self, spills: &'a Spills, map_number: usize, memory: usize) -> Collector<'a> {
        let options = SpillOptions {
            partitions: self.job.reducers,
            carries_keys: self.carries_keys(),
            shuffle_seed: self.job.shuffle_seed,
            // The records, the lines made of them, and room for vectors to grow.
            capacity: (memory.max(MIN_MEMORY) / 4).min(LARGEST_SPILL),
        };
        Collector::new(spills, options, map_number)
    }
}

/// Hadoop starts a reducer that has no input, but ignores everything except its exit code.
fn run_without_input(reducer: &Program, task: &mut TaskContext) -> Result<Delivered> {
    let discard = |stdout: &mut dyn Read| Ok(io::copy(stdout, &mut io::sink())?);
    let ((), discarded) = reducer.run(task, |_| Ok(()), discard)?;
    task.log.counters = HadoopCounters::default();
    if discarded > 0 {
        task.log.note("the reducer had no input, so its output is dropped, as Hadoop drops it");
    }
    Ok(Delivered::default())
}

/// Cuts each line that a program prints into a key and a value, and counts them.
fn each_record(
    stdout: &mut dyn Read,
    parser: &LineParser,
    mut each: impl FnMut(&[u8], &[u8]) -> Result<()>,
) -> Result<u64> {
    let (mut blocks, mut records) = (output_blocks(stdout), 0);
    while let Some(block) = blocks.next().context("cannot read the program's output")? {
        for (line, _) in LineEnd::Any.lines(block) {
            let (key, value) = parser.apply(line);
            each(key, value)?;
            records += 1;
        }
    }
    Ok(records)
}

fn count(task: &mut TaskContext, name: &str, amount: u64) {
    task.log.counters.add(FRAMEWORK, name, amount.cast_signed());
}
