//! Random tables in random layouts, against a nested-loop join. The tests here go through the
//! library with tiny buffers, and those in `runners` and `spill` through the real commands.

pub mod commands;
mod dialect;
mod files;
mod nested_loop;
mod output;
mod routes;
pub mod runners;
mod spill;
mod tables;

use mrjoin_engine::counters::Counters;
use mrjoin_plan::plan::Build;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::Side;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::oracle::nested_loop::Answer;
use crate::oracle::output::Expected;
use crate::oracle::routes::{Sort, in_process, through_lines};
use crate::oracle::tables::{Case, cases};

fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() }
}

fn resources() -> impl Strategy<Value = Resources> {
    (select(vec![64, 700, 1 << 26]), 1..4usize, 1..300usize).prop_map(
        |(memory, threads, block_size)| Resources { block_size, ..Resources::new(memory, threads) },
    )
}

fn check(case: &Case, output: &[u8], counters: Counters, knows_duplicates: bool) {
    let answer = Answer::of(case);
    Expected::new(&answer).check(&[output], "the output");
    assert_eq!(counters.rows_written, answer.rows.len() as u64);
    for side in Side::BOTH {
        let counts = counters.sides[side];
        assert_eq!(counts.matched, answer.matched[side], "{side}");
        assert_eq!(counts.unmatched, answer.unmatched[side], "{side}");
        assert_eq!(counts.read, case.tables[side].rows.len() as u64 + counts.skipped, "{side}");
    }
    if knows_duplicates {
        assert_eq!(counters.duplicate_keys, answer.duplicate_keys);
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_engine_agrees_whichever_side_it_holds(
        case in cases(), resources in resources(), holds_records: bool, partitioned: bool,
        sorted: bool,
    ) {
        let side = Side::BOTH[usize::from(holds_records)];
        let build = Build { side, expected_bytes: Some(0), partitioned };
        let (output, counters) = in_process(&case, build, sorted, &resources).unwrap();
        check(&case, &output, counters, !holds_records);
        let one_thread = Resources { threads: 1, ..resources };
        prop_assert_eq!(output, in_process(&case, build, sorted, &one_thread).unwrap().0);
    }

    #[test]
    fn the_shuffle_agrees_plain_or_packed(
        case in cases(), resources in resources(), buckets in proptest::option::of(1..12usize), with_job: bool,
    ) {
        let with_job = with_job || !case.reveals_its_widths();
        let (output, counters) = through_lines(&case, buckets, with_job, Sort::Bytes, &resources).unwrap();
        check(&case, &output, counters, true);
    }

    #[test]
    fn any_order_gives_the_right_rows_or_names_the_remedy(
        case in cases(), resources in resources(), buckets in proptest::option::of(1..4usize),
        swaps in proptest::collection::vec((0..99usize, 0..99usize), 1..4),
    ) {
        match through_lines(&case, buckets, true, Sort::Disturbed(swaps), &resources) {
            Ok((output, counters)) => check(&case, &output, counters, true),
            Err(error) => prop_assert!(format!("{error}").contains("LC_ALL=C sort"), "{error}"),
        }
    }

    #[test]
    fn stations_before_records_is_order_enough_while_they_fit(case in cases(), block_size in 1..200usize) {
        let resources = Resources { block_size, ..Resources::new(1 << 24, 1) };
        let (output, counters) = through_lines(&case, None, true, Sort::ByTagOnly, &resources).unwrap();
        check(&case, &output, counters, true);
    }
}
