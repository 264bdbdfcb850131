//! Random tables in random layouts, joined by every route with tiny buffers, against a
//! nested-loop join.

mod routes;
mod tables;

use mrjoin_plan::plan::Build;
use mrjoin_rows::side::Side;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::oracle::routes::{Sort, in_process, through_lines};
use crate::oracle::tables::{Case, cases, resources};

fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() }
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
        case.check(&output, counters, !holds_records);
        let one_thread = mrjoin_rows::resources::Resources { threads: 1, ..resources };
        prop_assert_eq!(output, in_process(&case, build, sorted, &one_thread).unwrap().0);
    }

    #[test]
    fn the_shuffle_agrees_plain_or_packed(
        case in cases(), resources in resources(), buckets in proptest::option::of(1..12usize), with_job: bool,
    ) {
        let with_job = with_job || !case.reveals_its_widths();
        let (output, counters) = through_lines(&case, buckets, with_job, Sort::Bytes, &resources).unwrap();
        case.check(&output, counters, true);
    }

    #[test]
    fn any_order_gives_the_right_rows_or_names_the_remedy(
        case in cases(), resources in resources(), buckets in proptest::option::of(1..4usize),
        swaps in proptest::collection::vec((0..99usize, 0..99usize), 1..4),
    ) {
        match through_lines(&case, buckets, true, Sort::Disturbed(swaps), &resources) {
            Ok((output, counters)) => case.check(&output, counters, true),
            Err(error) => prop_assert!(format!("{error}").contains("LC_ALL=C sort"), "{error}"),
        }
    }

    #[test]
    fn stations_before_records_is_order_enough_while_they_fit(case in cases(), block_size in 1..200usize) {
        let resources = mrjoin_rows::resources::Resources { block_size, ..mrjoin_rows::resources::Resources::new(1 << 24, 1) };
        let (output, counters) = through_lines(&case, None, true, Sort::ByTagOnly, &resources).unwrap();
        Case::check(&case, &output, counters, true);
    }
}
