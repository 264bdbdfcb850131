//! Adds the rows of any number of look-up tables to the rows of a main table, in its order.
//!
//! While the tables are in memory, each block of the main table goes through all of them and is
//! written at once. A table that does not fit ends such a leg. Its rows and the tuples are sorted
//! together and swept, and that starts the next leg. Tuples then carry numbers, by which a last sort
//! puts them back in order.
//!
//! ```text
//! main table ─▶ chain ─▶ sorter ─▶ sweep ─▶ chain ─▶ sorter ─▶ sink
//!                 ▲         ▲                 ▲
//!          small tables  a large one    small tables
//! ```
//!
//! A shuffle can cut this line in front of a sorter, and carry its rows to other processes.

mod chain;
mod exchange;
mod load;
mod range_groups;
mod range_index;
mod spec;
mod spool;
mod stats;
mod sweep;
mod table;
mod tuples;

use std::sync::atomic::{AtomicU64, Ordering};

use mrjoin_rows::Result;
use mrjoin_rows::batch::Batch;
use mrjoin_rows::pipeline::Turn;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::Scanners;
use mrjoin_rows::sink::{Discard, Sink};

use self::chain::Chain;
use self::exchange::Sender;
use self::load::{Loaded, Spilled};
pub use self::spec::{AsOf, Direction, EnrichSpec, Field, LookupSpec, RangeSpec, Rule};
pub use self::stats::LookupStats;
use self::sweep::Sweep;
use self::table::LookupTable;
use self::tuples::{Numbering, Numbers};
use crate::counters::JoinStats;
use crate::memory;
use crate::outlet::{Destination, OutputBuffer, RowWriter};
use crate::sort::{Partitioner, SortSpec, Sorter};

const SAMPLED_NUMBERS: u64 = 4096;

/// Calls its argument with each batch of the rows that other processes have sent.
pub type Receive<'a> = Box<dyn FnOnce(&mut dyn FnMut(&Batch) -> Result<()>) -> Result<()> + 'a>;

/// Where a process gets its tuples.
pub enum Feed<'a> {
    /// The main table. Its rows are numbered after a prefix, which sorts the shares of all tasks.
    Main(Scanners<'a>, &'a [u8]),
    /// Tuples and table rows that were sent to the look-up with this number.
    Shuffle(usize, Receive<'a>),
}

/// One process's part in an enrichment.
pub struct Enricher<'a> {
    spec: &'a EnrichSpec,
    /// For each look-up, its table if that is in memory, or else on disk.
    held: Vec<Option<LookupTable>>,
    spilled: Vec<Option<Spilled>>,
    held_bytes: usize,
    resources: Resources,
    stats: JoinStats,
    /// How many blocks the main table had.
    blocks: AtomicU64,
}

impl<'a> Enricher<'a> {
    pub fn new(spec: &'a EnrichSpec, resources: &Resources) -> Self {
        let lookups = vec![LookupStats::default(); spec.lookups.len()];
        Self {
            spec,
            held: lookups.iter().map(|_| None).collect(),
            spilled: lookups.iter().map(|_| None).collect(),
            held_bytes: 0,
            resources: Resources { threads: memory::join_threads(resources), ..resources.clone() },
            stats: JoinStats { lookups, ..JoinStats::default() },
            blocks: AtomicU64::new(0),
        }
    }

    /// Reads a look-up table. It stays in memory if it fits and has an `expected_bytes`.
    pub fn load(
        &mut self,
        lookup: usize,
        rows: Scanners,
        expected_bytes: Option<u64>,
    ) -> Result<()> {
        let spec = &self.spec.lookups[lookup];
        let room = memory::table_limit(self.resources.memory) - self.held_bytes;
        let sizes = expected_bytes.map_or((0, 0), |bytes| (room, bytes as usize));
        let (loaded, counts) = load::load(spec, rows, sizes, &self.resources)?;
        self.stats.lookups[lookup].table = counts;
        match loaded {
            Loaded::Spilled(rows) => self.spilled[lookup] = Some(rows),
            Loaded::Held(rows) => {
                self.held_bytes += load::size_of(spec, &rows);
                self.stats.lookups[lookup].arrived = rows.rows as u64;
                self.held[lookup] = Some(LookupTable::new(spec, rows, self.resources.threads)?);
            }
        }
        Ok(())
    }

    /// Sends a look-up table's rows to `sink` in their stored form, for a [`Feed::Shuffle`].
    pub fn send(
        &mut self,
        lookup: usize,
        rows: Scanners,
        prefix: &[u8],
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let (spec, resources) = (&self.spec.lookups[lookup], &self.resources);
        let mut senders: Vec<_> = (0..resources.threads).map(|_| Sender::default()).collect();
        let (limit, cancel) = (memory::join_output(resources), &resources.cancel);
        self.stats.lookups[lookup].table = Destination::new(sink).scan(
            rows,
            &mut senders,
            limit,
            cancel,
            |sender, scanner, out| {
                let mut numbering = Numbering::of_block(prefix, out.turn);
                scanner.decode(out.turn, &mut |batch| {
                    sender.send_rows(spec, batch, Some(&mut numbering), out)
                })
            },
        )?;
        Ok(())
    }

    pub fn into_stats(self) -> JoinStats {
        self.stats
    }

    /// Takes the tuples of `feed` through the look-ups before `end`, which must have been loaded.
    /// `sink` gets the finished rows, or if a look-up remains, the tuples for a [`Feed::Shuffle`].
    /// `expected_bytes` is a guess at their size.
    pub fn run(
        mut self,
        feed: Feed,
        end: usize,
        expected_bytes: u64,
        sink: &mut dyn Sink,
    ) -> Result<JoinStats> {
        let first = if let Feed::Shuffle(lookup, _) = feed { lookup } else { 0 };
        let stops: Vec<_> = (first..end).filter(|&lookup| self.held[lookup].is_none()).collect();
        let is_last = end == self.held.len();
        // A sorter writes nothing until it has every row, so a second match leaves no output.
        let may_fail = |(table, spec): (&Option<LookupTable>, &LookupSpec)| {
            !spec.many && table.as_ref().is_some_and(LookupTable::may_match_twice)
        };
        let sorts_output = is_last
            && (!stops.is_empty()
                || sink.parts().is_some()
                || self.held.iter().zip(&self.spec.lookups).any(may_fail));
        let is_numbered = sorts_output || !is_last;

        let mut leg = Leg::First(feed);
        for lookup in stops {
            let table = self.spilled[lookup].take();
            let sample = table.as_ref().map_or(Vec::new(), |table| table.sample.clone());
            let expected_bytes = expected_bytes + table.as_ref().map_or(0, Spilled::bytes);
            let sorter =
                self.sorter(SortSpec { parts: None, sorted: true, sample, expected_bytes })?;
            self.run_leg(leg, is_numbered, &sorter.destination())?;
            if let Some(table) = table {
                self.send_spilled(lookup, &table, &sorter.destination())?;
            }
            self.stats.lookups[lookup].was_sorted = true;
            leg = Leg::After(lookup, Box::new(sorter));
        }
        if !sorts_output {
            self.run_leg(leg, is_numbered, &Destination::new(sink))?;
            return Ok(self.stats);
        }
        let sorter = self.sorter(self.output_order(sink.parts(), expected_bytes))?;
        self.run_leg(leg, is_numbered, &sorter.destination())?;
        sorter.finish(&mut vec![(); self.resources.threads], sink)?;
        Ok(self.stats)
    }

    fn sorter(&self, spec: SortSpec) -> Result<Sorter> {
        let memory = memory::enrich_sorter(self.resources.memory, self.held_bytes);
        Sorter::new(spec, &Resources { memory, ..self.resources.clone() })
    }

    /// Sorts rows by their numbers. The blocks of the main table go to the `parts` in turn.
    fn output_order(&self, parts: Option<usize>, expected_bytes: u64) -> SortSpec {
        let blocks = match self.blocks.load(Ordering::Relaxed) {
            0 => expected_bytes / self.resources.block_size as u64,
            counted => counted,
        };
        let sample = (0..blocks).step_by((blocks / SAMPLED_NUMBERS + 1) as usize);
        let block_of = |number: &[u8]| number.first_chunk().map_or(0, |&it| u32::from_be_bytes(it));
        let part_of =
            |count| Box::new(move |key: &[u8]| block_of(key) as usize % count) as Partitioner;
        SortSpec {
            parts: parts.map(|count| (count, part_of(count))),
            sorted: true,
            sample: sample.map(|block| (block << 32).to_be_bytes().to_vec()).collect(),
            expected_bytes,
        }
    }

    fn run_leg(&mut self, leg: Leg, is_numbered: bool, destination: &Destination) -> Result<()> {
        let chains = (0..self.resources.threads).map(|_| Chain::new(self.spec, &self.held));
        match leg {
            Leg::First(Feed::Main(rows, prefix)) => {
                let mut workers: Vec<_> = chains.map(|chain| (chain, Numbers::default())).collect();
                let (limit, cancel) =
                    (memory::join_output(&self.resources), &self.resources.cancel);
                self.stats.counters.sides.right += destination.scan(
                    rows,
                    &mut workers,
                    limit,
                    cancel,
                    |(chain, numbers), scanner, out| {
                        self.blocks.fetch_add(1, Ordering::Relaxed);
                        let mut numbering = Numbering::of_block(prefix, out.turn);
                        scanner.decode(out.turn, &mut |batch| {
                            numbers.clear();
                            if is_numbered {
                                batch.rows.iter().for_each(|_| {
                                    numbers.push(numbering.prefix, Some(numbering.next()))
                                });
                            }
                            chain.start(batch, numbers, out)
                        })
                    },
                )?;
                workers.into_iter().for_each(|(chain, _)| self.stats.absorb(chain.stats));
            }
            Leg::First(Feed::Shuffle(_, receive)) => {
                self.write_alone(destination, |out| receive(&mut |batch| out.push_batch(batch)))?
            }
            Leg::After(lookup, sorter) => {
                let sweep = |chain| Sweep::new(lookup, chain, destination, &self.resources);
                let mut sweeps: Vec<_> = chains.map(sweep).collect();
                sorter.finish(&mut sweeps, &mut Discard)?;
                for sweep in sweeps {
                    self.stats.absorb(sweep.finish()?);
                }
            }
        }
        Ok(())
    }

    fn send_spilled(
        &self,
        lookup: usize,
        table: &Spilled,
        destination: &Destination,
    ) -> Result<()> {
        let (spec, mut sender) = (&self.spec.lookups[lookup], Sender::default());
        // The sort is stable, so these rows keep their order with no numbers of their own.
        self.write_alone(destination, |out| {
            table.each_batch(|batch| sender.send_rows(spec, batch, None, out))
        })
    }

    fn write_alone(
        &self,
        destination: &Destination,
        write: impl FnOnce(&mut RowWriter) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = OutputBuffer::new(self.resources.block_size, &self.resources.cancel);
        let mut out = RowWriter::new(destination, &mut buffer, Turn::ALONE);
        write(&mut out)?;
        out.flush()
    }
}

/// Where the tuples of a leg come from.
enum Leg<'a> {
    First(Feed<'a>),
    /// The sweep of this look-up.
    After(usize, Box<Sorter>),
}
