//! Arranges rows into parts, each optionally sorted by key and order, in bounded memory.
//!
//! Rows are dealt into key ranges as they arrive. Each range is then sorted in cache and the
//! ranges are written one after another, so there is no merge. A range that is too large is dealt
//! again, by bounds taken from its own rows. Where parts are too many for a bucket each, neighbours
//! share one, and are dealt apart at the end.

mod emitter;
mod pivots;
mod ranges;
mod run;

use std::io::Write;
use std::sync::Mutex;

use mrjoin_rows::batch::{Batch, Row};
use mrjoin_rows::bytes::Piece;
use mrjoin_rows::pipeline::{lock, run_in_order};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::{Context, Result};

use self::emitter::{Emitter, deal};
use self::ranges::{MAX_RANGES, Ranges};
use self::run::Run;
use crate::buckets::{Buckets, LEAST_PAGE, Scatter};
use crate::outlet::{Destination, OutputBuffer, RowWriter};

const MAX_RUN_BYTES: usize = 32 << 20;
/// A run of the shortest rows needs this many times its size, with its index and output.
const RUN_GROWTH: usize = 4;
/// A range of this size is sorted in cache.
const RANGE_BYTES: u64 = 1 << 20;

/// Gives a key's part.
pub type Partitioner = Box<dyn Fn(&[u8]) -> usize + Send + Sync>;

/// How rows are to be arranged.
#[derive(Default)]
pub struct SortSpec {
    /// The number of parts and their partitioner; one part if absent.
    pub parts: Option<(usize, Partitioner)>,
    pub sorted: bool,
    /// Some of the keys to come. Any sample gives the same result; a fair one gives it sooner.
    pub sample: Vec<Vec<u8>>,
    /// A guess at the size of all rows.
    pub expected_bytes: u64,
}

/// Makes the output from a sorter's rows, on one thread.
pub trait Consumer: Send {
    fn take(&mut self, batch: &Batch, out: &mut RowWriter) -> Result<()>;
}

/// For rows whose values are the output.
impl Consumer for () {
    fn take(&mut self, batch: &Batch, out: &mut RowWriter) -> Result<()> {
        out.push_batch(batch)
    }
}

impl SortSpec {
    /// Takes the rows that `produce` makes, and then calls `write` with each part's number and
    /// its rows' bytes, part after part.
    pub fn arrange<T>(
        self,
        resources: &Resources,
        produce: impl FnOnce(&Destination) -> Result<T>,
        write: impl FnMut(usize, &[u8]) -> Result<()> + Send,
    ) -> Result<T> {
        self.arrange_through(&mut vec![(); resources.threads], resources, produce, write)
    }

    /// [`Self::arrange`] for rows that one of `finishers` must turn into output.
    pub fn arrange_through<T>(
        self,
        finishers: &mut [impl Consumer],
        resources: &Resources,
        produce: impl FnOnce(&Destination) -> Result<T>,
        write: impl FnMut(usize, &[u8]) -> Result<()> + Send,
    ) -> Result<T> {
        let sorter = Sorter::new(self, resources)?;
        let produced = produce(&Destination::Sorter(&sorter))?;
        sorter.finish(finishers, write).map(|()| produced)
    }
}

/// Writes the rows of an arrangement that has one part.
pub fn whole(mut output: impl Write + Send) -> impl FnMut(usize, &[u8]) -> Result<()> + Send {
    move |_, rows| output.write_all(rows).context("cannot write the output")
}

pub struct Sorter {
    partitioner: Option<Partitioner>,
    /// This power of two is the number of parts that share a bucket.
    sharing_shift: u32,
    sorted: bool,
    ranges: Ranges,
    buckets: Mutex<Buckets>,
    /// What sorting may use, beside the buckets.
    resources: Resources,
}

impl Sorter {
    fn new(arrangement: SortSpec, resources: &Resources) -> Result<Self> {
        let (parts, partitioner) = arrangement.parts.map_or((1, None), |(n, by)| (n, Some(by)));
        let resources = resources.share(1, 2);
        let affordable = (resources.memory >> 15).min(MAX_RANGES);
        // With fewer buckets than the root, dealing one apart would take more than they all do.
        let most_buckets = affordable.max(parts.isqrt());
        let sharing_shift = parts.div_ceil(most_buckets).next_power_of_two().ilog2();
        let wanted = ((arrangement.expected_bytes / RANGE_BYTES) as usize).min(affordable);
        let (sorted, groups) = (arrangement.sorted, parts.div_ceil(1 << sharing_shift));
        let ranges =
            Ranges::from_sample(&arrangement.sample, if sorted { wanted / parts } else { 0 });
        let buckets = Mutex::new(Buckets::new(groups * ranges.count(), &resources)?);
        Ok(Self { partitioner, sharing_shift, sorted, ranges, buckets, resources })
    }

    pub(crate) fn bucket_count(&self) -> usize {
        lock(&self.buckets).count()
    }

    #[inline(always)]
    pub(crate) fn bucket_of(&self, key: Piece) -> usize {
        self.first_bucket(key) + self.ranges.of(key)
    }

    /// [`Self::bucket_of`] for at most a batch of keys.
    #[inline(always)]
    pub(crate) fn buckets_of<'a>(
        &self,
        keys: impl Iterator<Item = Piece<'a>> + Clone,
        buckets: &mut [u32],
    ) {
        self.ranges.of_all(keys.clone(), buckets);
        if self.partitioner.is_some() {
            buckets
                .iter_mut()
                .zip(keys)
                .for_each(|(bucket, key)| *bucket += self.first_bucket(key) as u32);
        }
    }

    /// The first bucket of the part that `key` belongs to.
    #[inline(always)]
    fn first_bucket(&self, key: Piece) -> usize {
        (self.part_of(key.bytes()) >> self.sharing_shift) * self.ranges.count()
    }

    #[inline(always)]
    fn part_of(&self, key: &[u8]) -> usize {
        self.partitioner.as_ref().map_or(0, |partitioner| partitioner(key))
    }

    pub(crate) fn gather(&self, scatter: &mut Scatter) -> Result<()> {
        lock(&self.buckets).gather(scatter)
    }

    fn finish(
        self,
        finishers: &mut [impl Consumer],
        write: impl FnMut(usize, &[u8]) -> Result<()> + Send,
    ) -> Result<()> {
        let buckets = &*lock(&self.buckets);
        let run_limit = self.resources.working_set(2 * RUN_GROWTH).min(MAX_RUN_BYTES);
        let run_bytes = buckets.largest().min(run_limit);
        let sharing = 1 << self.sharing_shift;
        let threads =
            self.resources.threads_holding(run_bytes * RUN_GROWTH + (sharing - 1) * LEAST_PAGE);
        // A run's output should be ready by its turn.
        let held_bytes = (2 * run_bytes).min(run_limit).max(self.resources.block_size);
        let equip = |finisher| (Run::default(), OutputBuffer::for_stream(held_bytes), finisher);
        let mut workers: Vec<_> = finishers.iter_mut().take(threads).map(equip).collect();
        let mut waiting = (0..buckets.count()).filter(|&bucket| buckets.len(bucket) > 0);
        let write = Mutex::new(write);
        run_in_order(
            &mut workers,
            |_| Ok(waiting.next()),
            |(run, staging, finisher), bucket, turn| {
                let (group, range) = (bucket / self.ranges.count(), bucket % self.ranges.count());
                let resources = &self.resources.share(1, 4 * threads);
                let mut emit = |part: usize, buckets: &Buckets, bucket: usize| {
                    let destination = Destination::calling(|rows| lock(&write)(part, rows));
                    let out = RowWriter::new(&destination, staging, turn);
                    let finisher = &mut **finisher;
                    let mut emitter = Emitter { run, run_limit, resources, finisher, out };
                    if self.sorted {
                        emitter.sort(buckets, bucket, self.ranges.shared_len(range))?;
                    } else {
                        emitter.copy(buckets, bucket)?;
                    }
                    emitter.out.flush()
                };
                if sharing == 1 {
                    return emit(group, buckets, bucket);
                }
                let place = |keys: &[u8], row: &Row| self.part_of(row.key.of(keys)) % sharing;
                let parts = deal(buckets, bucket, sharing, resources, place)?;
                for place in (0..sharing).filter(|&place| parts.len(place) > 0) {
                    emit(group * sharing + place, &parts, place)?;
                }
                Ok(())
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use mrjoin_rows::pipeline::Turn;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 60, ..Default::default() })]

        #[test]
        fn any_sample_and_budget_give_a_stable_sort_within_each_part(
            rows in vec(("(long-shared-prefix|a{0,200})?[ab\\x00]{0,9}", "(x{0,120})?[xy]{0,2}"), 0..900),
            sample in vec("(long-shared-prefix)?[ab]{0,3}", 0..20),
            memory in prop_oneof![Just(64), Just(8000), Just(1 << 24)],
            parts in prop_oneof![1..4usize, 4..200usize],
        ) {
            let arrangement = SortSpec {
                parts: Some((parts, Box::new(move |key: &[u8]| key.len() % parts))),
                sorted: true,
                sample: sample.into_iter().map(String::into_bytes).collect(),
                expected_bytes: 1 << 24,
            };
            let sorter = Sorter::new(arrangement, &Resources { block_size: 64, ..Resources::new(memory, 3) }).unwrap();
            let mut expected = Vec::new();
            {
                let destination = Destination::Sorter(&sorter);
                let mut staging = OutputBuffer::new(&destination, 100);
                let mut outlet = RowWriter::new(&destination, &mut staging, Turn::ALONE);
                for (number, (key, order)) in rows.iter().enumerate() {
                    let [key_piece, order_piece] = [key, order].map(|text| Piece::new(text.as_bytes()));
                    outlet.push(key_piece, order_piece, [Piece::new(&number.to_le_bytes())]).unwrap();
                    expected.push((key.len() % parts, key, order, number));
                }
                outlet.flush().unwrap();
            }
            expected.sort();
            let mut written = Vec::new();
            sorter.finish(&mut [(); 3], |part, bytes| {
                written.extend(bytes.as_chunks().0.iter().map(|&number| (part, usize::from_le_bytes(number))));
                Ok(())
            }).unwrap();
            prop_assert_eq!(written, expected.iter().map(|row| (row.0, row.3)).collect::<Vec<_>>());
        }
    }
}
