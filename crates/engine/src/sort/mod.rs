//! Arranges rows into parts, each optionally sorted by key and order, in bounded memory.
//!
//! Rows are divided into key ranges as they arrive. Each range is then sorted in cache and the
//! ranges are written one after another, so there is no merge. A range that is too large is divided
//! again, by bounds taken from its own rows.

mod bucket_sorter;
mod consumer;
pub(crate) mod input;
mod pivots;
mod ranges;
mod run;

use mrjoin_rows::sink::Sink;
use std::sync::Mutex;

use mrjoin_rows::Result;
use mrjoin_rows::pipeline::{lock, run_in_order};
use mrjoin_rows::resources::Resources;

use self::bucket_sorter::{BucketSorter, divide};
pub use self::consumer::Consumer;
pub use self::input::Partitioner;
use self::input::SortInput;
use self::run::{Field, Run};
use crate::buckets::{Buckets, LEAST_PAGE};
use crate::memory::SortBudget;
use crate::outlet::{Destination, OutputBuffer, RowWriter};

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

impl SortSpec {
    /// Takes the rows that `produce` makes, and then writes them to `sink`, part after part.
    pub fn arrange<T>(
        self,
        resources: &Resources,
        produce: impl FnOnce(&Destination) -> Result<T>,
        sink: &mut dyn Sink,
    ) -> Result<T> {
        self.arrange_through(&mut vec![(); resources.threads], resources, produce, sink)
    }

    /// [`Self::arrange`] for rows that one of `consumers` must turn into output.
    pub fn arrange_through<T>(
        self,
        consumers: &mut [impl Consumer],
        resources: &Resources,
        produce: impl FnOnce(&Destination) -> Result<T>,
        sink: &mut dyn Sink,
    ) -> Result<T> {
        let sorter = Sorter::new(self, resources)?;
        let produced = produce(&sorter.destination())?;
        sorter.finish(consumers, sink)?;
        Ok(produced)
    }
}

/// A sort that is taking rows.
pub(crate) struct Sorter {
    input: SortInput,
    sorted: bool,
    resources: Resources,
}

impl Sorter {
    pub fn new(spec: SortSpec, resources: &Resources) -> Result<Self> {
        let bytes_to_sort = if spec.sorted { spec.expected_bytes } else { 0 };
        let input = SortInput::new(spec.parts, &spec.sample, bytes_to_sort, resources)?;
        Ok(Self { input, sorted: spec.sorted, resources: resources.clone() })
    }

    pub fn destination(&self) -> Destination<'_> {
        Destination::Sorter(&self.input)
    }

    /// Gives the rows to `consumers`. All rows of one key go to the same one, in their order.
    pub fn finish(self, consumers: &mut [impl Consumer], sink: &mut dyn Sink) -> Result<()> {
        write_buckets(&self.input, self.sorted, consumers, &self.resources, sink)
    }
}

/// Takes the buckets on many threads, sorts each if `sorted`, and writes them in their order.
fn write_buckets(
    input: &SortInput,
    sorted: bool,
    consumers: &mut [impl Consumer],
    resources: &Resources,
    sink: &mut dyn Sink,
) -> Result<()> {
    let (buckets, budget) = (&*lock(&input.buckets), SortBudget::new(resources));
    let run_bytes = buckets.largest().min(budget.run_limit());
    let group_size = input.parts_per_group();
    let threads = budget.threads(resources.threads, run_bytes, (group_size - 1) * LEAST_PAGE);
    let mut workers = Vec::new();
    for consumer in consumers.iter_mut().take(threads) {
        let buffer = OutputBuffer::new(budget.output(run_bytes), &resources.cancel);
        workers.push((Run::default(), buffer, consumer));
    }
    let mut waiting = (0..buckets.count()).filter(|&bucket| buckets.len(bucket) > 0);
    let sink = Mutex::new(sink);
    run_in_order(
        &mut workers,
        |_| Ok(waiting.next()),
        |(run, buffer, consumer), bucket, turn| {
            let (group, range) = (bucket / input.ranges.count(), bucket % input.ranges.count());
            let mut write_part = |part: usize, buckets: &Buckets, bucket: usize| {
                let destination = Destination::calling(|rows| lock(&sink).write(part, rows));
                let out = RowWriter::new(&destination, buffer, turn);
                let consumer = &mut **consumer;
                let mut sorter = BucketSorter { run, budget, threads, resources, consumer, out };
                if sorted {
                    sorter.sort(buckets, bucket, input.ranges.shared_len(range))?;
                } else {
                    sorter.copy(buckets, bucket)?;
                }
                sorter.out.flush()
            };
            if group_size == 1 {
                return write_part(group, buckets, bucket);
            }
            let parts = Buckets::new(group_size, budget.division(threads, 0), resources)?;
            let place_of = |key: &[u8]| input.place_in_group(key);
            let parts = divide(buckets, bucket, Field::Key, &place_of, parts)?;
            for place in (0..group_size).filter(|&place| parts.len(place) > 0) {
                write_part(group * group_size + place, &parts, place)?;
            }
            Ok(())
        },
    )
}

#[cfg(test)]
mod tests {
    use mrjoin_rows::bytes::Piece;
    use mrjoin_rows::pipeline::Turn;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Each row's part, and the number that is its value.
    #[derive(Default)]
    struct Numbers(Vec<(usize, usize)>);

    impl Sink for Numbers {
        fn write(&mut self, part: usize, rows: &[u8]) -> Result<()> {
            self.0.extend(
                rows.as_chunks().0.iter().map(|&number| (part, usize::from_le_bytes(number))),
            );
            Ok(())
        }

        fn finish(&mut self) -> Result<()> {
            Ok(())
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 60, ..Default::default() })]

        #[test]
        fn any_sample_and_budget_give_a_stable_sort_within_each_part(
            rows in vec(("(long-shared-prefix|a{0,200})?[ab\\x00]{0,9}", "(x{0,120})?[xy]{0,2}"), 0..900),
            sample in vec("(long-shared-prefix)?[ab]{0,3}", 0..20),
            memory in prop_oneof![Just(64), Just(8000), Just(1 << 24)],
            parts in prop_oneof![1..4usize, 4..200usize],
        ) {
            let sort = SortSpec {
                parts: Some((parts, Box::new(move |key: &[u8]| key.len() % parts))),
                sorted: true,
                sample: sample.into_iter().map(String::into_bytes).collect(),
                expected_bytes: 1 << 24,
            };
            let resources = Resources { block_size: 64, ..Resources::new(memory, 3) };
            let (mut expected, mut written) = (Vec::new(), Numbers::default());
            let produce = |sorter: &Destination| {
                let mut buffer = OutputBuffer::new(100, &resources.cancel);
                let mut out = RowWriter::new(sorter, &mut buffer, Turn::ALONE);
                for (number, (key, order)) in rows.iter().enumerate() {
                    let [key_piece, order_piece] = [key, order].map(|text| Piece::new(text.as_bytes()));
                    out.push(key_piece, order_piece, [Piece::new(&number.to_le_bytes())])?;
                    expected.push((key.len() % parts, key, order, number));
                }
                out.flush()
            };
            sort.arrange(&resources, produce, &mut written).unwrap();
            expected.sort();
            prop_assert_eq!(written.0, expected.iter().map(|row| (row.0, row.3)).collect::<Vec<_>>());
        }
    }
}
