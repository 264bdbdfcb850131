//! The join in one process, on many threads.
//!
//! One side is loaded into a look-up table and the other streams past it. If the first outgrows
//! its memory, both are partitioned instead. Either way the bytes written do not depend on the
//! number of threads.

use std::sync::{Mutex, OnceLock};

use mrjoin_rows::batch::{Batch, BatchReader};
use mrjoin_rows::bytes::Buffer;
use mrjoin_rows::pipeline::{Turn, lock, run_in_order};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::{Scanners, scan_in_parallel};
use mrjoin_rows::side::{JoinKind, Side};
use mrjoin_rows::template::RowTemplate;
use mrjoin_rows::{Result, ok};

use crate::buckets::Scatter;
use crate::counters::Counters;
use crate::hash_table::HashTable;
use crate::late::LateJoiner;
use crate::matcher::{JoinStats, Matcher};
use crate::memory::table_limit;
use crate::outlet::{Destination, OutputBuffer, RowWriter};
use crate::partitions::{BucketJoiner, HashPartitioner, Partitions};
use crate::sort::SortSpec;

/// What a thread needs for its block, its rows and their output.
const THREAD_BYTES: usize = 32 << 20;
/// A bucket's look-up table of this size stays in a core's own cache.
const BUCKET_BYTES: u64 = 512 << 10;

/// Which join to do, and how.
#[derive(Clone, Copy)]
pub struct JoinSpec<'a> {
    pub kind: JoinKind,
    pub template: &'a RowTemplate,
    /// The side that goes into the hash table.
    pub build: Side,
    /// A guess at the hash table's size, where the size of that side is known.
    pub expected_bytes: Option<u64>,
    /// Whether to partition both sides from the start.
    pub partitioned: bool,
}

enum Held {
    Table(HashTable),
    Partitions(Mutex<Partitions>),
}

pub struct HashJoin<'a> {
    spec: JoinSpec<'a>,
    side: Side,
    held: Held,
    resources: Resources,
    findings: Mutex<JoinStats>,
}

impl<'a> HashJoin<'a> {
    /// Reads the held side.
    pub fn build(spec: JoinSpec<'a>, rows: Scanners, resources: &Resources) -> Result<Self> {
        let (side, limit) = (spec.build, table_limit(resources.memory));
        let resources =
            Resources { threads: resources.threads_holding(THREAD_BYTES / 4), ..resources.clone() };
        let dealer = OnceLock::<HashPartitioner>::new();
        let partition = |stored: &[u8]| {
            let wanted =
                spec.expected_bytes.map_or(256, |bytes| bytes / BUCKET_BYTES).min(1024) as usize;
            let mut partitions = Partitions::new(
                wanted.min(resources.memory >> 17).max(16),
                &resources.share(1, 2),
            )?;
            partitions.add_stored(side, stored)?;
            dealer.get_or_init(|| partitions.dealer);
            ok(Held::Partitions(Mutex::new(partitions)))
        };
        let held = Mutex::new(if spec.partitioned {
            partition(&[])?
        } else {
            Held::Table(HashTable::new(limit)?)
        });
        let counts = scan_in_parallel(
            rows,
            &mut (0..resources.threads)
                .map(|_| (Buffer::default(), None::<Scatter>))
                .collect::<Vec<_>>(),
            &resources.cancel,
            |(stored, scatter), scanner, turn| {
                let (dealer, mut rows) = (dealer.get(), 0);
                stored.clear();
                scanner.decode(turn, &mut |batch| {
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
                    if lookup.size() + HashTable::size_of(stored.len(), rows) <= limit {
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
        let mut counters = Counters::default();
        counters.sides[side] = counts;
        let findings = Mutex::new(JoinStats { counters, ..JoinStats::default() });
        Ok(Self { spec, side, held, resources, findings })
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
            BatchReader::default().each_batch(buckets.reader(bucket), |batch| {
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

    fn staging(&self, destination: &Destination) -> OutputBuffer {
        OutputBuffer::new(
            destination,
            (self.resources.memory / self.resources.threads / 16)
                .clamp(self.resources.block_size, THREAD_BYTES / 4),
        )
    }

    /// Joins rows of the other side. It may be called many times, from many threads.
    fn stream(&self, rows: Scanners, destination: &Destination) -> Result<()> {
        let partitions = match &self.held {
            Held::Table(lookup) => {
                let mut matchers: Vec<_> = self.matchers().collect();
                self.pass(rows, destination, &mut matchers, |matcher, batch, out| {
                    matcher.probe(lookup, batch, out)
                })?;
                matchers.into_iter().for_each(|it| lock(&self.findings).absorb(it.findings));
                return Ok(());
            }
            Held::Partitions(partitions) => partitions,
        };
        let (side, dealer) = (self.side.other(), lock(partitions).dealer);
        let mut workers: Vec<_> = (0..self.resources.threads).map(|_| dealer.scatter()).collect();
        let counts = scan_in_parallel(
            rows,
            &mut workers,
            &self.resources.cancel,
            |scatter, scanner, turn| {
                scanner.decode(turn, &mut |batch| {
                    dealer.deal(batch, scatter);
                    Ok(())
                })?;
                turn.wait()?;
                lock(partitions).sides[side].gather(scatter)
            },
        )?;
        lock(&self.findings).counters.sides[self.side.other()] += counts;
        Ok(())
    }

    /// One for each thread.
    fn matchers(&self) -> impl Iterator<Item = Matcher<'_>> {
        (0..self.resources.threads)
            .map(|_| Matcher::new(self.spec.kind, self.spec.template, self.side))
    }

    /// Has `workers` take rows of the other side to `destination`.
    fn pass<W: Send>(
        &self,
        rows: Scanners,
        destination: &Destination,
        workers: &mut [W],
        take: impl Fn(&mut W, &Batch, &mut RowWriter) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut workers: Vec<_> =
            workers.iter_mut().map(|it| (it, self.staging(destination))).collect();
        let counts = scan_in_parallel(
            rows,
            &mut workers,
            &self.resources.cancel,
            |(worker, staging), scanner, turn| {
                let mut out = RowWriter::new(destination, staging, turn);
                scanner.decode(turn, &mut |batch| take(worker, batch, &mut out))?;
                out.flush()
            },
        )?;
        lock(&self.findings).counters.sides[self.side.other()] += counts;
        Ok(())
    }

    /// [`Self::probe`], with the rows going to `write` as `arrangement` says. The sorter has
    /// `resources` of its own.
    pub fn probe_sorted(
        self,
        rows: Scanners,
        arrangement: SortSpec,
        resources: &Resources,
        write: impl FnMut(usize, &[u8]) -> Result<()> + Send,
    ) -> Result<JoinStats> {
        let how = self.spec.kind;
        // A held row that stands alone would be known only when its place had been passed.
        let may_join_late = how.gives_pairs() && !how.ever_keeps_alone(self.side);
        let (Held::Table(lookup), true) = (&self.held, may_join_late) else {
            return arrangement.arrange(resources, |sorter| self.probe(rows, sorter), write);
        };
        let [mut before, mut after] = [(); 2].map(|()| {
            self.matchers().map(|it| LateJoiner::new(it, lookup, how)).collect::<Vec<_>>()
        });
        let defer = |sorter: &Destination| self.pass(rows, sorter, &mut before, LateJoiner::defer);
        arrangement.arrange_through(&mut after, resources, defer, write)?;
        before
            .into_iter()
            .chain(after)
            .for_each(|it| lock(&self.findings).absorb(it.matcher.findings));
        self.finish(&Destination::stream(std::io::sink()))
    }

    /// Joins the whole of the other side.
    pub fn probe(self, rows: Scanners, destination: &Destination) -> Result<JoinStats> {
        self.stream(rows, destination)?;
        self.finish(destination)
    }

    /// Writes the rows that had to wait for the whole of the other side.
    fn finish(self, destination: &Destination) -> Result<JoinStats> {
        let mut findings = std::mem::take(&mut *lock(&self.findings));
        match &self.held {
            Held::Table(lookup) => {
                let (mut matcher, mut staging) = (
                    Matcher::new(self.spec.kind, self.spec.template, self.side),
                    self.staging(destination),
                );
                let mut out = RowWriter::new(destination, &mut staging, Turn::ALONE);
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
    ) -> Result<Vec<JoinStats>> {
        // Dividing a bucket again changes the order of its rows, so the share of memory that
        // decides it cannot depend on the number of threads.
        let (all, each) = (self.resources.share(1, 2), self.resources.share(1, 4));
        let threads =
            all.threads_holding(each.memory.min(partitions.sides[self.side].largest() * 8));
        let worker = |_| {
            Ok((
                BucketJoiner::new(each.clone())?,
                Matcher::new(self.spec.kind, self.spec.template, self.side),
                self.staging(destination),
            ))
        };
        let mut workers = (0..threads).map(worker).collect::<Result<Vec<_>>>()?;
        let mut buckets = 0..partitions.count();
        run_in_order(
            &mut workers,
            |_| Ok(buckets.next()),
            |(joiner, matcher, staging), bucket, turn| {
                let mut out = RowWriter::new(destination, staging, turn);
                joiner.join(partitions, bucket, matcher, &mut out)?;
                out.flush()
            },
        )?;
        Ok(workers.into_iter().map(|(_, matcher, _)| matcher.findings).collect())
    }
}
