//! Arranges rows into parts, each optionally sorted by key and order, in bounded memory.
//!
//! Rows are dealt into key ranges as they arrive. Each range is then sorted in cache and the
//! ranges are written one after another, so there is no merge. A range that is too large is dealt
//! again, by bounds taken from its own rows.

use std::io::Write;
use std::sync::Mutex;

use anyhow::{Context, Result};
use mrjoin_table::bytes::{Buffer, Piece};

use crate::Resources;
use crate::buckets::{Buckets, Scatter};
use crate::outlet::Destination;
use crate::pipeline::{Turn, lock, run_in_order};
use crate::ranges::{MAX_RANGES, Ranges, common_len};
use crate::rows::{BATCH_ROWS, Loader, Row};
use crate::run::{Field, Run};

const MAX_RUN_BYTES: usize = 32 << 20;
/// A run of the shortest rows needs this many times its size, with its index and output.
const RUN_GROWTH: usize = 4;
/// A range of this size is sorted in cache.
const RANGE_BYTES: u64 = 1 << 20;

/// Gives a key's part.
pub type Partitioner = Box<dyn Fn(&[u8]) -> usize + Send + Sync>;

/// How rows are to be arranged.
#[derive(Default)]
pub struct Arrangement {
    /// The number of parts and their partitioner; one part if absent.
    pub parts: Option<(usize, Partitioner)>,
    pub sorted: bool,
    /// Some of the keys to come. Any sample gives the same result; a fair one gives it sooner.
    pub sample: Vec<Vec<u8>>,
    /// A guess at the size of all rows.
    pub expected_bytes: u64,
}

impl Arrangement {
    /// Takes the rows that `produce` makes, and then calls `write` with each part's number and
    /// its rows' bytes, part after part.
    pub fn arrange<T>(
        self,
        resources: &Resources,
        produce: impl FnOnce(&Destination) -> Result<T>,
        write: impl FnMut(usize, &[u8]) -> Result<()> + Send,
    ) -> Result<T> {
        let sorter = Sorter::new(self, resources)?;
        let produced = produce(&Destination::Sorter(&sorter))?;
        sorter.finish(write).map(|()| produced)
    }

    /// [`Self::arrange`] for one part.
    pub fn write_to<T>(
        self,
        mut output: impl Write + Send,
        resources: &Resources,
        produce: impl FnOnce(&Destination) -> Result<T>,
    ) -> Result<T> {
        self.arrange(resources, produce, |_, rows| {
            output.write_all(rows).context("cannot write the output")
        })
    }
}

pub struct Sorter {
    partitioner: Option<Partitioner>,
    sorted: bool,
    ranges: Ranges,
    buckets: Mutex<Buckets>,
    /// What sorting may use, beside the buckets.
    resources: Resources,
}

impl Sorter {
    fn new(arrangement: Arrangement, resources: &Resources) -> Result<Self> {
        let (parts, partitioner) = arrangement.parts.map_or((1, None), |(n, by)| (n, Some(by)));
        let resources = resources.share(1, 2);
        let wanted = ((arrangement.expected_bytes / RANGE_BYTES) as usize)
            .min(resources.memory >> 15)
            .min(MAX_RANGES);
        let ranges = Ranges::from_sample(
            &arrangement.sample,
            if arrangement.sorted { wanted / parts } else { 0 },
        );
        let buckets = Mutex::new(Buckets::new(parts * ranges.count(), &resources)?);
        Ok(Self { partitioner, sorted: arrangement.sorted, ranges, buckets, resources })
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
        self.partitioner.as_ref().map_or(0, |partitioner| partitioner(key.bytes()))
            * self.ranges.count()
    }

    pub(crate) fn gather(&self, scatter: &mut Scatter) -> Result<()> {
        lock(&self.buckets).gather(scatter)
    }

    fn finish(self, write: impl FnMut(usize, &[u8]) -> Result<()> + Send) -> Result<()> {
        let buckets = &*lock(&self.buckets);
        let run_limit = self.resources.working_set(2 * RUN_GROWTH).min(MAX_RUN_BYTES);
        let threads = self.resources.threads_holding(buckets.largest().min(run_limit) * RUN_GROWTH);
        let mut workers: Vec<_> =
            (0..threads).map(|_| (Run::default(), Buffer::default())).collect();
        let mut waiting = (0..buckets.count()).filter(|&bucket| buckets.len(bucket) > 0);
        let write = Mutex::new(write);
        run_in_order(
            &mut workers,
            |_| Ok(waiting.next()),
            |(run, output), bucket, turn| {
                let (part, range) = (bucket / self.ranges.count(), bucket % self.ranges.count());
                let write = &|bytes: &[u8]| lock(&write)(part, bytes);
                let resources = &self.resources.share(1, 4 * threads);
                let mut emitter = Emitter { run, output, run_limit, resources, turn, write };
                match self.sorted {
                    true => {
                        emitter.sort(buckets, bucket, Field::Key, self.ranges.shared_len(range))
                    }
                    false => emitter.copy(buckets, bucket),
                }?;
                emitter.flush()
            },
        )
    }
}

/// Writes out one bucket.
struct Emitter<'a> {
    run: &'a mut Run,
    output: &'a mut Buffer,
    run_limit: usize,
    resources: &'a Resources,
    turn: Turn<'a>,
    write: &'a dyn Fn(&[u8]) -> Result<()>,
}

impl Emitter<'_> {
    fn flush(&mut self) -> Result<()> {
        self.turn.wait()?;
        if !self.output.is_empty() {
            (self.write)(self.output.bytes())?;
            self.output.clear();
        }
        Ok(())
    }

    fn flush_if_full(&mut self) -> Result<()> {
        if self.output.len() >= self.resources.block_size { self.flush() } else { Ok(()) }
    }

    fn copy(&mut self, buckets: &Buckets, bucket: usize) -> Result<()> {
        Loader::default().each_batch(buckets.reader(bucket), |batch| {
            self.output.push_whole_rows(batch.rows.iter().map(|row| batch.value(row)));
            self.flush_if_full()
        })
    }

    fn sort(&mut self, buckets: &Buckets, bucket: usize, field: Field, depth: usize) -> Result<()> {
        let len = buckets.len(bucket);
        if len <= self.run_limit {
            self.flush_if_full()?;
            self.run.sort(buckets.reader(bucket), len, field, depth)?;
            self.output.push_whole_rows(self.run.values());
            return Ok(());
        }
        let survey = Survey::of(buckets, bucket, field)?;
        if survey.all_equal {
            return match field {
                Field::Key if survey.has_orders => self.sort(buckets, bucket, Field::Order, 0),
                _ => self.copy(buckets, bucket),
            };
        }
        let count = (len / self.run_limit.clamp(1, 1 << 20) * 2).clamp(2, 256);
        let ranges = survey.ranges(buckets, bucket, field, count)?;
        let mut smaller = Buckets::new(ranges.count(), self.resources)?;
        let mut stored = Buffer::default();
        Loader::default().each_batch(buckets.reader(bucket), |batch| {
            batch.rows.iter().try_for_each(|row| {
                stored.clear();
                batch.store(row, &mut stored);
                smaller.append(ranges.of(field.of(row).piece(batch.keys)), stored.bytes())
            })
        })?;
        (0..ranges.count())
            .try_for_each(|range| self.sort(&smaller, range, field, survey.prefix.len()))
    }
}

/// What one field of a bucket's rows has in common.
struct Survey {
    prefix: Vec<u8>,
    rows: usize,
    all_equal: bool,
    has_orders: bool,
}

impl Survey {
    fn of(buckets: &Buckets, bucket: usize, field: Field) -> Result<Self> {
        let (mut prefix, mut rows, mut longest, mut has_orders) = (Vec::new(), 0, 0, false);
        each_row(buckets, bucket, |keys, row| {
            let string = field.of(row).of(keys);
            if rows == 0 {
                prefix = string.to_vec();
            }
            prefix.truncate(common_len(&prefix, string));
            longest = longest.max(string.len());
            has_orders |= !row.order.is_empty();
            rows += 1;
        })?;
        Ok(Self { all_equal: longest == prefix.len(), prefix, rows, has_orders })
    }

    fn ranges(
        &self,
        buckets: &Buckets,
        bucket: usize,
        field: Field,
        count: usize,
    ) -> Result<Ranges> {
        let stride = (self.rows / (count * BATCH_ROWS / 8)) | 1;
        let (mut words, mut largest, mut seen) = (Vec::new(), 0, 0);
        each_row(buckets, bucket, |keys, row| {
            let word = field.of(row).piece(keys).sort_word(self.prefix.len());
            largest = largest.max(word);
            if seen % stride == 0 {
                words.push(word);
            }
            seen += 1;
        })?;
        words.push(largest);
        Ok(Ranges::from_words(&self.prefix, words, count))
    }
}

fn each_row(buckets: &Buckets, bucket: usize, mut visit: impl FnMut(&[u8], &Row)) -> Result<()> {
    Loader::default().each_batch(buckets.reader(bucket), |batch| {
        batch.rows.iter().for_each(|row| visit(batch.keys, row));
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::outlet::{Outlet, Staging};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 60, ..Default::default() })]

        #[test]
        fn any_sample_and_budget_give_a_stable_sort_within_each_part(
            rows in vec(("(long-shared-prefix)?[ab\\x00]{0,9}", "[xy]{0,2}"), 0..900),
            sample in vec("(long-shared-prefix)?[ab]{0,3}", 0..20),
            memory in prop_oneof![Just(64), Just(8000), Just(1 << 24)],
            parts in 1..4usize,
        ) {
            let arrangement = Arrangement {
                parts: Some((parts, Box::new(move |key: &[u8]| key.len() % parts))),
                sorted: true,
                sample: sample.into_iter().map(String::into_bytes).collect(),
                expected_bytes: 1 << 24,
            };
            let sorter = Sorter::new(arrangement, &Resources { block_size: 64, ..Resources::new(memory, 3) }).unwrap();
            let mut expected = Vec::new();
            {
                let destination = Destination::Sorter(&sorter);
                let mut staging = Staging::new(&destination, 100);
                let mut outlet = Outlet::new(&destination, &mut staging, Turn::ALONE);
                for (number, (key, order)) in rows.iter().enumerate() {
                    let [key_piece, order_piece] = [key, order].map(|text| Piece::new(text.as_bytes()));
                    outlet.push(key_piece, order_piece, [Piece::new(&number.to_le_bytes())]).unwrap();
                    expected.push((key.len() % parts, key, order, number));
                }
                outlet.flush().unwrap();
            }
            expected.sort();
            let mut written = Vec::new();
            sorter.finish(|part, bytes| {
                written.extend(bytes.as_chunks().0.iter().map(|&number| (part, usize::from_le_bytes(number))));
                Ok(())
            }).unwrap();
            prop_assert_eq!(written, expected.iter().map(|row| (row.0, row.3)).collect::<Vec<_>>());
        }
    }
}
