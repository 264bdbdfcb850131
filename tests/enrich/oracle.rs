//! Random enrichments against nested loops, byte for byte and in order.

use bstr::ByteSlice;
use mrjoin::{Runner, Strategy};
use mrjoin_formats::format::ScanContext;
use mrjoin_formats::sinks::StreamSink;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_plan::open::OpenQuery;
use mrjoin_plan::planner::{self, Capacity};
use mrjoin_plan::{audit::audit, local::run_locally};
use mrjoin_rows::resources::Resources;

use super::ROUTES;
pub use super::cases::Case;
use super::cases::csv;
use crate::support::Sandbox;

const SECOND_MATCH: &str = "more than one row matches";

fn in_process(
    case: &Case,
    sandbox: &Sandbox,
    strategy: Strategy,
    resources: Resources,
) -> mrjoin::Result<Vec<u8>> {
    let query = OpenQuery::new(&case.query(sandbox), None, Runner::Local, &resources.temp_dir)?;
    let capacity =
        Capacity { memory: resources.memory, parts: None, writes_directory: false, cluster: None };
    let plan = planner::plan(&query, strategy, &capacity)?;
    let (mut output, rejects) = (Vec::new(), Rejects::uncollected(0));
    let mut sink = StreamSink::whole(&mut output, &plan.last().header()?);
    audit(
        &plan,
        run_locally(&plan, query.tables, &mut sink, &ScanContext::new(resources, &rejects))?,
    )?;
    Ok(output)
}

#[test]
fn any_memory_block_size_and_threads_give_the_rows_of_nested_loops() {
    let (sandbox, mut failures) = (Sandbox::new(), 0);
    for seed in 0..600 {
        let (case, mut random) = (Case::new(seed, 3), fastrand::Rng::with_seed(seed));
        case.write(&sandbox);
        let expected = case.expected().map(csv);
        failures += usize::from(expected.is_none());
        for (strategy, memory) in [
            (Strategy::Auto, 1 << 26),
            (Strategy::Auto, random.usize(64..4000)),
            (Strategy::Reduce, 1 << 26),
        ] {
            let resources = Resources {
                block_size: random.usize(1..300),
                ..Resources::new(memory, random.usize(1..4))
            };
            let context = format!("seed {seed}, {strategy}, {resources:?}: {}", case.words(""));
            match (in_process(&case, &sandbox, strategy, resources), &expected) {
                (Ok(output), Some(expected)) => {
                    assert_eq!(output.as_bstr(), expected.as_bstr(), "{context}")
                }
                (Err(error), None) => {
                    assert!(error.to_string().contains(SECOND_MATCH), "{error}; {context}")
                }
                (outcome, _) => panic!("{:?}; {context}", outcome.map(drop)),
            }
        }
    }
    assert!((30..300).contains(&failures), "{failures} cases had a second match");
}

/// Runs `script`, which must print the rows of `case`, or fail with none.
pub fn check(case: &Case, sandbox: &Sandbox, script: &str) {
    match case.expected() {
        Some(rows) => drop(sandbox.run(script).prints(csv(rows))),
        None => {
            assert_eq!(sandbox.run(script).fails_naming(&[SECOND_MATCH]).stdout, "", "{script}")
        }
    }
}

/// Asserts that the `count` parts in `out` have the rows of `case` between them, each in their order.
pub fn check_parts(case: &Case, sandbox: &Sandbox, count: usize) {
    let (expected, mut all) = (case.expected().unwrap(), Vec::new());
    for part in 0..count {
        let bytes = sandbox.read(format!("out/part-{part:05}"));
        let rows = csv::Reader::from_reader(&bytes[..])
            .into_deserialize()
            .collect::<Result<Vec<Vec<String>>, _>>()
            .unwrap();
        let mut later = expected.iter();
        assert!(
            rows.iter().all(|row| later.any(|it| it == row)),
            "part {part} of {}",
            case.words("")
        );
        all.extend(rows);
    }
    let mut expected = expected[1..].to_vec();
    expected.sort();
    all.sort();
    assert_eq!(all, expected);
}

#[test]
fn every_runner_gives_them() {
    for seed in 1000..1024 {
        let (case, sandbox) = (Case::new(seed, 3), Sandbox::new());
        case.write(&sandbox);
        for route in ROUTES {
            check(&case, &sandbox, &format!("mrjoin enrich {} {route}", case.words("")));
        }
        for route in ROUTES.iter().filter(|_| case.expected().is_some() && seed % 2 == 0) {
            let words = case.words("");
            sandbox
                .run(&format!("mrjoin enrich {words} {route} --reducers 3 -o out --overwrite"))
                .succeeds();
            check_parts(&case, &sandbox, 3);
        }
    }
}

#[test]
fn the_three_binaries_give_them_for_one_lookup() {
    for seed in 2000..2030 {
        let (case, sandbox) = (Case::new(seed, 1), Sandbox::new());
        case.write(&sandbox);
        sandbox.run(&format!("mrjoin job {} > job", case.words(""))).succeeds();
        let mappers = "{ station-mapper --job job < t1; record-mapper --job job --pack=5 < t0; }";
        check(&case, &sandbox, &format!("{mappers} | sort | join-reducer --job job"));
        check(&case, &sandbox, "record-mapper --job job --stations t1 < t0");
    }
}
