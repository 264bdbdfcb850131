//! The join in one process, on many threads.
//!
//! One side is loaded into a look-up table and the other streams past it. If the first outgrows
//! its memory, both are partitioned instead. Either way the bytes written do not depend on the
//! number of threads.

use std::sync::{Mutex, OnceLock};

use anyhow::Result;
use mrjoin_shuffle::Resources;
use mrjoin_shuffle::buckets::Scatter;
use mrjoin_shuffle::outlet::{Destination, Outlet, Staging};
use mrjoin_shuffle::pipeline::{Turn, lock, run_in_order};
use mrjoin_shuffle::rows::{Batch, Loader};
use mrjoin_shuffle::sorter::Arrangement;
use mrjoin_table::bytes::Buffer;
use mrjoin_table::feed::Feed;

use crate::format::Frame;
use crate::job::{Job, Side, Sides};
use crate::late::LateJoiner;
use crate::lookup::Lookup;
pub use crate::matcher::Findings;
use crate::matcher::Matcher;
use crate::parse::{Recipe, parse_in_parallel};
use crate::partitions::{BucketJoiner, Dealer, Partitions};
use crate::rejects::Rejects;

/// What a thread needs for its block, its rows and their output.
const THREAD_BYTES: usize = 32 << 20;
/// A bucket's look-up table of this size stays in a core's own cache.
const BUCKET_BYTES: u64 = 512 << 10;

/// Which side to hold, and how.
#[derive(Clone, Copy, Debug)]
pub struct Holding {
    pub side: Side,
    /// A guess at [`table_size`], where the side's size is known.
    pub expected_bytes: Option<u64>,
    /// Whether to partition from the start.
    pub partitioned: bool,
}

/// The memory that a look-up table takes for `rows` rows of `bytes` bytes in all.
pub fn table_size(bytes: u64, rows: u64) -> u64 {
    Lookup::size_of((bytes + rows * 3) as usize, rows as usize) as u64
}

/// The largest [`table_size`] that an engine with this much memory holds without partitioning.
pub fn table_limit(memory: usize) -> usize {
    memory / 4 * 3
}

enum Held {
    Table(Lookup),
    Partitions(Mutex<Partitions>),
}

pub struct Engine<'a> {
    job: &'a Job,
    frame: Frame,
    side: Side,
    held: Held,
    rejects: &'a Rejects<'a>,
    resources: Resources,
    findings: Mutex<Findings>,
}

impl<'a> Engine<'a> {
    /// Reads the held side.
    pub fn load(
        job: &'a Job,
        holding: Holding,
        feed: Feed,
        rejects: &'a Rejects<'a>,
        resources: &Resources,
    ) -> Result<Self> {
        let (frame, side, limit) = (Frame::new(job)?, holding.side, table_limit(resources.memory));
        let resources =
            Resources { threads: resources.threads_holding(THREAD_BYTES / 4), ..resources.clone() };
        let dealer = OnceLock::<Dealer>::new();
        let partition = |stored: &[u8]| {
            let wanted =
                holding.expected_bytes.map_or(256, |bytes| bytes / BUCKET_BYTES).min(1024) as usize;
            let mut partitions = Partitions::new(
                wanted.min(resources.memory >> 17).max(16),
                &resources.share(1, 2),
            )?;
            partitions.add_stored(side, stored)?;
            dealer.get_or_init(|| partitions.dealer);
            anyhow::Ok(Held::Partitions(Mutex::new(partitions)))
        };
        let held = Mutex::new(if holding.partitioned {
            partition(&[])?
        } else {
            Held::Table(Lookup::new(limit)?)
        });
        let counters = parse_in_parallel(
            Recipe::for_output(job, side, &frame),
            feed,
            &resources,
            &mut (0..resources.threads)
                .map(|_| (Buffer::default(), None::<Scatter>))
                .collect::<Vec<_>>(),
            |(stored, scatter), parser, block, turn| {
                let (dealer, mut rows) = (dealer.get(), 0);
                stored.clear();
                parser.parse(block, rejects, turn, |batch| {
                    match dealer {
                        Some(dealer) => {
                            dealer.deal(batch, scatter.get_or_insert_with(|| dealer.scatter()))
                        }
                        None => batch.rows.iter().for_each(|row| batch.store(row, stored)),
                    }
                    rows += batch.rows.len();
                    Ok(())
                })?;
                turn.wait()?;
                let held = &mut *lock(&held);
                if let Held::Table(lookup) = held {
                    if lookup.size() + Lookup::size_of(stored.len(), rows) <= limit {
                        return lookup.append(stored.bytes(), rows);
                    }
                    *held = partition(lookup.stored())?;
                }
                if let Held::Partitions(partitions) = held {
                    let partitions = &mut *lock(partitions);
                    partitions.add_stored(side, stored.bytes())?;
                    scatter
                        .iter_mut()
                        .try_for_each(|scatter| partitions.sides[side].gather(scatter))?;
                }
                Ok(())
            },
        )?;
        let mut held = held.into_inner().expect("a panic would have ended the load");
        if let Held::Table(lookup) = &mut held {
            lookup.index()?;
        }
        let findings = Mutex::new(Findings { counters, ..Findings::default() });
        Ok(Self { job, frame, side, held, rejects, resources, findings })
    }

    /// Whether rows come out only in [`Self::finish`].
    pub fn is_partitioned(&self) -> bool {
        matches!(self.held, Held::Partitions(_))
    }

    /// The beginnings of about `count` of the held side's keys, from all over it.
    pub fn sample_keys(&self, count: usize) -> Result<Vec<Vec<u8>>> {
        let beginning = |key: &[u8]| key[..key.len().min(256)].to_vec();
        let partitions = match &self.held {
            Held::Table(lookup) => return Ok(lookup.keys().take(count).map(beginning).collect()),
            Held::Partitions(partitions) => lock(partitions),
        };
        let (buckets, mut keys) = (&partitions.sides[self.side], Vec::new());
        for bucket in 0..buckets.count() {
            let stride = 1 + buckets.len(bucket) / (count * 64);
            Loader::default().each_batch(buckets.reader(bucket), |batch| {
                keys.extend(
                    batch.rows.iter().step_by(stride).map(|row| beginning(batch.key(row).bytes())),
                );
                Ok(())
            })?;
            if keys.len() >= count {
                break;
            }
        }
        Ok(keys)
    }

    fn staging(&self, destination: &Destination) -> Staging {
        Staging::new(
            destination,
            (self.resources.memory / self.resources.threads / 16)
                .clamp(self.resources.block_size, THREAD_BYTES / 4),
        )
    }

    /// Joins rows of the other side. It may be called many times, from many threads.
    pub fn stream(&self, feed: Feed, destination: &Destination) -> Result<()> {
        let partitions = match &self.held {
            Held::Table(lookup) => {
                let mut matchers: Vec<_> = self.matchers().collect();
                self.pass(feed, destination, &mut matchers, |matcher, batch, out| {
                    matcher.probe(lookup, batch, out)
                })?;
                matchers.into_iter().for_each(|it| lock(&self.findings).absorb(it.findings));
                return Ok(());
            }
            Held::Partitions(partitions) => partitions,
        };
        let (side, dealer) = (self.side.other(), lock(partitions).dealer);
        let mut workers: Vec<_> = (0..self.resources.threads).map(|_| dealer.scatter()).collect();
        let counters = parse_in_parallel(
            Recipe::for_output(self.job, side, &self.frame),
            feed,
            &self.resources,
            &mut workers,
            |scatter, parser, block, turn| {
                parser.parse(block, self.rejects, turn, |batch| {
                    dealer.deal(batch, scatter);
                    Ok(())
                })?;
                turn.wait()?;
                lock(partitions).sides[side].gather(scatter)
            },
        )?;
        lock(&self.findings).counters += counters;
        Ok(())
    }

    /// One for each thread.
    fn matchers(&self) -> impl Iterator<Item = Matcher<'_>> {
        (0..self.resources.threads).map(|_| Matcher::new(&self.frame, self.side))
    }

    /// Has `workers` take rows of the other side to `destination`.
    fn pass<W: Send>(
        &self,
        feed: Feed,
        destination: &Destination,
        workers: &mut [W],
        take: impl Fn(&mut W, &Batch, &mut Outlet) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut workers: Vec<_> =
            workers.iter_mut().map(|it| (it, self.staging(destination))).collect();
        let counters = parse_in_parallel(
            Recipe::for_output(self.job, self.side.other(), &self.frame),
            feed,
            &self.resources,
            &mut workers,
            |(worker, staging), parser, block, turn| {
                let mut out = Outlet::new(destination, staging, turn);
                parser.parse(block, self.rejects, turn, |batch| take(worker, batch, &mut out))?;
                out.flush()
            },
        )?;
        lock(&self.findings).counters += counters;
        Ok(())
    }

    /// [`Self::complete`], with the rows going to `write` as `arrangement` says. The sorter has
    /// `resources` of its own.
    pub fn complete_arranged(
        self,
        feed: Feed,
        arrangement: Arrangement,
        resources: &Resources,
        write: impl FnMut(usize, &[u8]) -> Result<()> + Send,
    ) -> Result<Findings> {
        let how = self.frame.how;
        // A held row that stands alone would be known only when its place had been passed.
        let may_join_late = how.gives_pairs() && !how.ever_keeps_alone(self.side);
        let (Held::Table(lookup), true) = (&self.held, may_join_late) else {
            return arrangement.arrange(resources, |sorter| self.complete(feed, sorter), write);
        };
        let [mut before, mut after] = [(); 2].map(|()| {
            self.matchers().map(|it| LateJoiner::new(it, lookup, how)).collect::<Vec<_>>()
        });
        let defer = |sorter: &Destination| {
            self.pass(feed, sorter, &mut before, LateJoiner::defer)?;
            self.check_key_sizes()
        };
        arrangement.arrange_through(&mut after, resources, defer, write)?;
        before
            .into_iter()
            .chain(after)
            .for_each(|it| lock(&self.findings).absorb(it.matcher.findings));
        self.finish(&Destination::stream(std::io::sink()))
    }

    fn check_key_sizes(&self) -> Result<()> {
        let counts = lock(&self.findings).counters.sides;
        self.job.check_key_sizes(Sides::new(|side| counts[side].has_data()))
    }

    /// Joins the whole of the other side.
    pub fn complete(self, feed: Feed, destination: &Destination) -> Result<Findings> {
        self.stream(feed, destination)?;
        self.finish(destination)
    }

    /// Writes the rows that had to wait for the whole of the other side.
    pub fn finish(self, destination: &Destination) -> Result<Findings> {
        self.check_key_sizes()?;
        let mut findings = std::mem::take(&mut *lock(&self.findings));
        match &self.held {
            Held::Table(lookup) => {
                let (mut matcher, mut staging) =
                    (Matcher::new(&self.frame, self.side), self.staging(destination));
                let mut out = Outlet::new(destination, &mut staging, Turn::ALONE);
                matcher.finish(lookup, None, &mut out)?;
                out.flush()?;
                findings.absorb(matcher.findings);
            }
            Held::Partitions(partitions) => {
                self.join_buckets(&lock(partitions), destination)?
                    .into_iter()
                    .for_each(|found| findings.absorb(found));
            }
        }
        Ok(findings)
    }

    fn join_buckets(
        &self,
        partitions: &Partitions,
        destination: &Destination,
    ) -> Result<Vec<Findings>> {
        // Dividing a bucket again changes the order of its rows, so the share of memory that
        // decides it cannot depend on the number of threads.
        let (all, each) = (self.resources.share(1, 2), self.resources.share(1, 4));
        let threads =
            all.threads_holding(each.memory.min(partitions.sides[self.side].largest() * 8));
        let worker = |_| {
            Ok((
                BucketJoiner::new(each.clone())?,
                Matcher::new(&self.frame, self.side),
                self.staging(destination),
            ))
        };
        let mut workers = (0..threads).map(worker).collect::<Result<Vec<_>>>()?;
        let mut buckets = 0..partitions.count();
        run_in_order(
            &mut workers,
            |_| Ok(buckets.next()),
            |(joiner, matcher, staging), bucket, turn| {
                let mut out = Outlet::new(destination, staging, turn);
                joiner.join(partitions, bucket, matcher, &mut out)?;
                out.flush()
            },
        )?;
        Ok(workers.into_iter().map(|(_, matcher, _)| matcher.findings).collect())
    }
}
