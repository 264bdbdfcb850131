//! Random cases through the real commands: every runner, strategy, I/O mode, input and output.
//!
//! Each combination draws cases until one has rows that match, and every case drawn is checked.
//! `PROPTEST_CASES=50` asks for that many of each.

use mrjoin_rows::side::{JoinKind, Side, Sides};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use xxhash_rust::xxh3::xxh3_64;

use crate::oracle::commands::{
    CANNOT_BROADCAST, CARRIAGE_RETURN, Input, Join, PARTITIONS, Runner, Sink, Site,
};
use crate::oracle::nested_loop::Answer;
use crate::oracle::output::Expected;
use crate::oracle::tables::{Case, cases};
use crate::support::{Sandbox, routes};

const RUNNERS: [Runner; 4] = [Runner::Local, Runner::AutoIo, Runner::StreamingIo, Runner::DirectIo];
const STREAMING_RUNNERS: [Runner; 3] = [Runner::AutoIo, Runner::StreamingIo, Runner::DirectIo];
const STRATEGIES: [&str; 4] = ["auto", "reduce", "broadcast", "merge"];
const SINKS: [Sink; 3] = [Sink::Stdout, Sink::Path, Sink::Parts(PARTITIONS)];

/// The seed comes from `name`, so that each combination has cases of its own, and keeps them when
/// others are added.
fn config(name: &str, cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(xxh3_64(name.as_bytes())),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..ProptestConfig::default()
    }
}

fn both(input: Input) -> Sides<Input> {
    Sides::new(|_| input)
}

/// Checks `join` on cases until it has joined one with matches. Proptest fails the test if too
/// many fall short of that.
fn exercise(join: Join, cases: impl Strategy<Value = Case>) {
    proptest!(config(&format!("{join:?}"), 1), |(case in cases)| {
        let answer = Answer::of(&case);
        join.check(&answer, &Site::this_machine());
        prop_assume!(answer.has_matches() && join.refusal(&answer).is_none());
    });
}

/// The first case for `join` that has matches and is `wanted`. Nothing is run to find it.
fn find_case(join: &Join, wanted: impl Fn(&Answer) -> bool) -> Case {
    let (mut runner, cases) = (TestRunner::new(config(&format!("{join:?}"), 1)), cases());
    for _ in 0..10_000 {
        let case = cases.new_tree(&mut runner).unwrap().current();
        let answer = Answer::of(&case);
        if answer.has_matches() && wanted(&answer) {
            return case;
        }
    }
    panic!("no case suits {join:?}");
}

#[test]
fn one_file_a_side() {
    for runner in RUNNERS {
        for strategy in STRATEGIES {
            for sink in SINKS {
                exercise(Join { runner, strategy, inputs: both(Input::File), sink }, cases());
            }
        }
    }
}

/// The runner that joins also prepares the `prepared` sides, and any other side is several files.
///
/// Every sink for each strategy would take too long. The parts go to `reduce`, because
/// `--reducers` would turn most other Streaming jobs into that.
fn every_runner_and_strategy(prepared: &[Side]) {
    let mut sinks = [Sink::Stdout, Sink::Path].into_iter().cycle();
    for runner in RUNNERS {
        let mut inputs = both(Input::Files);
        for &side in prepared {
            inputs[side] = Input::Prepared(runner);
        }
        for strategy in STRATEGIES {
            let sink = if strategy == "reduce" { Sink::Parts(2) } else { sinks.next().unwrap() };
            exercise(Join { runner, strategy, inputs, sink }, cases());
        }
    }
}

#[test]
fn several_files_a_side() {
    every_runner_and_strategy(&[]);
}

#[test]
fn both_sides_prepared() {
    every_runner_and_strategy(&Side::BOTH);
}

#[test]
fn only_the_stations_prepared() {
    every_runner_and_strategy(&[Side::Left]);
}

#[test]
fn only_the_records_prepared() {
    every_runner_and_strategy(&[Side::Right]);
}

/// Column 1 is also the default key, and the records have a column named like the stations' key.
#[test]
fn a_side_that_was_prepared_on_its_first_column_keeps_that_key() {
    Sandbox::with_sides("name,id\nOslo,k\n", "station,id\nk,v\n")
        .run(
            "mrjoin prepare S -o s --header --key=2 && mrjoin prepare R -o r --header --key=1 && \
             mrjoin join s r --format=text",
        )
        .prints("k\tOslo\tk,v\n");
}

#[test]
fn sides_that_different_runners_prepared_merge_into_parts() {
    let inputs =
        Sides { left: Input::Prepared(Runner::Local), right: Input::Prepared(Runner::DirectIo) };
    for runner in [Runner::Local, Runner::StreamingIo, Runner::DirectIo] {
        for sink in [Sink::Parts(PARTITIONS), Sink::Parts(2)] {
            exercise(Join { runner, strategy: "merge", inputs, sink }, cases());
        }
    }
}

#[test]
fn sorted_parts_of_another_job_merge_as_they_are() {
    // Another job knows nothing of how mrjoin writes composite keys and control characters.
    let has_plain_keys = |case: &Case| {
        Side::BOTH.into_iter().all(|side| {
            let mut keys = case.tables[side].rows.iter().filter_map(|row| case.key(side, row));
            keys.all(|key| key.len() == 1 && !key[0].contains(char::is_control))
        })
    };
    let mut sinks = SINKS.into_iter().cycle();
    for runner in RUNNERS {
        for hash_start in [0, 1] {
            let (inputs, sink) = (both(Input::SortedParts { hash_start }), sinks.next().unwrap());
            let cases = cases().prop_filter("the keys must be plain", has_plain_keys);
            exercise(Join { runner, strategy: "merge", inputs, sink }, cases);
        }
    }
}

#[test]
fn a_streaming_broadcast_refuses_the_kinds_that_keep_stations_alone() {
    for runner in STREAMING_RUNNERS {
        for how in [JoinKind::Left, JoinKind::Full, JoinKind::LeftSemi, JoinKind::LeftAnti] {
            let inputs = both(Input::File);
            let join = Join { runner, strategy: "broadcast", inputs, sink: Sink::Stdout };
            let case = find_case(&join, |answer| answer.case.output_options.how == how);
            assert_eq!(join.refusal(&Answer::of(&case)), Some(CANNOT_BROADCAST));
            join.check(&Answer::of(&case), &Site::this_machine());
        }
    }
}

#[test]
fn only_streaming_io_refuses_a_carriage_return() {
    for strategy in STRATEGIES {
        let (inputs, sink) = (both(Input::File), Sink::Stdout);
        let join = Join { runner: Runner::StreamingIo, strategy, inputs, sink };
        let case = find_case(&join, |answer| join.refusal(answer) == Some(CARRIAGE_RETURN));
        for runner in RUNNERS {
            Join { runner, ..join }.check(&Answer::of(&case), &Site::this_machine());
        }
    }
}

#[test]
fn the_local_runner_refuses_an_io_mode_and_parts_on_stdout() {
    let sandbox = Sandbox::with_sides("1,a\n", "1,b\n");
    for (flag, phrase) in [
        ("--io=streaming", "--io need --runner hadoop or --runner sort"),
        ("--io=direct", "--io need --runner hadoop or --runner sort"),
        ("--reducers=2", "--reducers writes a directory of parts"),
    ] {
        sandbox.run(&format!("mrjoin join S R {flag}")).fails_naming(&[phrase]).exits_with(2);
    }
}

/// Checks a `script` that joins the files `S` and `R` to stdout, given the flags.
fn exercise_script(cases: impl Strategy<Value = Case>, script: impl Fn(&str) -> String) {
    proptest!(config(&script(""), 8), |(case in cases)| {
        let (answer, script) = (Answer::of(&case), script(&case.flags()));
        let sandbox = Sandbox::with_sides(case.tables.left.file(), case.tables.right.file());
        let outcome = sandbox.run(&format!("set -eo pipefail\n{script}")).succeeds();
        Expected::new(&answer).check(&[outcome.stdout], &script);
        prop_assume!(answer.has_matches());
    });
}

#[test]
fn the_three_binaries_with_a_job_file() {
    for pack in ["", "--pack=3"] {
        exercise_script(cases(), |flags| {
            format!(
                "mrjoin job S R {flags} > job\n{{ station-mapper --job=job {pack} < S; \
                 record-mapper --job=job {pack} < R; }} | LC_ALL=C sort | join-reducer --job=job"
            )
        });
    }
}

#[test]
fn the_three_binaries_with_flags() {
    for pack in ["", "--pack=3"] {
        let cases = cases().prop_filter("the widths need a job file", Case::reveals_its_widths);
        exercise_script(cases, |flags| routes::pipe(flags, pack));
    }
}

#[test]
fn the_record_mapper_with_the_stations() {
    exercise_script(cases(), |flags| format!("record-mapper --stations=S {flags} < R"));
    exercise_script(cases(), |flags| {
        format!("mrjoin job S R {flags} > job\nrecord-mapper --job=job --stations=S < R")
    });
}

/// Each strategy and I/O mode, and prepared data, in eight Streaming jobs: one for each join and
/// one to prepare. `site` is given the number of the join.
pub fn check_a_handful(site: impl Fn(usize) -> Site) {
    let (file, files, prepared) = (Input::File, Input::Files, Input::Prepared(Runner::Local));
    let joins = [
        (Runner::AutoIo, "auto", files, file, Sink::Stdout),
        (Runner::StreamingIo, "reduce", file, files, Sink::Parts(2)),
        (Runner::DirectIo, "reduce", prepared, file, Sink::Parts(2)),
        (Runner::StreamingIo, "broadcast", files, file, Sink::Path),
        (Runner::DirectIo, "broadcast", file, files, Sink::Stdout),
        (Runner::StreamingIo, "merge", prepared, prepared, Sink::Path),
        (Runner::DirectIo, "merge", prepared, Input::Prepared(Runner::StreamingIo), Sink::Path),
    ];
    for (number, (runner, strategy, left, right, sink)) in joins.into_iter().enumerate() {
        let join = Join { runner, strategy, inputs: Sides { left, right }, sink };
        // With so few cases, each should have several keys that match and some that do not.
        let is_rich = |answer: &Answer| {
            Side::BOTH.iter().all(|&side| answer.matched[side] >= 4 && answer.unmatched[side] >= 2)
        };
        let case = find_case(&join, |answer| is_rich(answer) && join.refusal(answer).is_none());
        join.check(&Answer::of(&case), &site(number));
    }
}

#[test]
fn the_handful_that_also_runs_on_hadoop() {
    check_a_handful(|_| Site::this_machine());
}
