//! Extreme inputs under a cap on the address space. These need an optimised build.

use std::time::{Duration, Instant};

use crate::support::{Outcome, Sandbox};

/// Runs `script`, in which `capped COMMAND` has 1 GB of address space and logs its peak memory.
fn run(script: &str) -> (Outcome, Sandbox) {
    let sandbox = Sandbox::with_sides("k,a\n", "k,x\nk,y\n");
    let capped = r#"capped() (ulimit -v 1048576; exec time -qa -o peaks -f %M "$@" --threads 2)"#;
    (sandbox.run(&format!("{capped}; {script}")), sandbox)
}

#[track_caller]
fn assert_peak_below(sandbox: &Sandbox, megabytes: usize) {
    let peaks = sandbox.read("peaks").to_string();
    let peak = peaks.lines().map(|line| line.parse::<usize>().unwrap()).max().unwrap() >> 10;
    assert!(peak < megabytes, "{peak} MB");
}

#[test]
#[ignore = "needs an optimised build"]
fn a_gigabyte_line_or_an_unclosed_quote_is_refused_within_seconds() {
    let (line, rows) = ("head -c 1G /dev/zero | tr '\\0' x", "yes k,x | head -c 1G");
    for (input, phrase) in [
        (line.to_owned(), "longer than the limit"),
        (format!("echo k,x; {line}"), "longer than the limit"),
        (format!("echo 'k,\"open'; {rows}"), "unclosed quote"),
        (format!("echo k,x; echo 'k,\"open'; {rows}"), "unclosed quote"),
    ] {
        for command in
            ["record-mapper", "record-mapper --pack", "mrjoin join S -", "mrjoin join - R"]
        {
            let started = Instant::now();
            let (outcome, sandbox) = run(&format!("{{ {input}; }} | capped {command} > /dev/null"));
            outcome.fails_naming(&[phrase]).exits_with(1);
            assert!(started.elapsed() < Duration::from_secs(20), "{command}");
            assert_peak_below(&sandbox, 200);
        }
    }
    run(&format!("{line} | capped join-reducer")).0.fails_naming(&["longer than the limit"]);
}

#[test]
#[ignore = "needs an optimised build"]
fn fifty_million_records_on_one_key_finish() {
    let records = "yes k,20180101 | head -50000000";
    for (script, megabytes) in [
        (
            format!(
                "{{ station-mapper < S; {records} | capped record-mapper; }} | capped join-reducer"
            ),
            32,
        ),
        (
            format!(
                "{{ station-mapper --pack < S; {records} | capped record-mapper --pack; }} | capped join-reducer"
            ),
            128,
        ),
        (
            format!(
                "{{ station-mapper --pack < S; {records} | record-mapper --pack --order-by 2:n; }} | capped join-reducer"
            ),
            200,
        ),
        (format!("{records} | capped mrjoin join S -"), 64),
        (format!("{records} | capped mrjoin join S - --strategy reduce --memory 128M"), 160),
        (format!("{records} | capped mrjoin join S - --sorted --memory 128M"), 160),
    ] {
        let (outcome, sandbox) = run(&format!("{script} | uniq -c"));
        outcome.prints("50000000 k\ta\tk,20180101\n");
        assert_peak_below(&sandbox, megabytes);
    }
}

#[test]
#[ignore = "needs an optimised build"]
fn more_stations_on_one_key_than_fit_in_memory_finish() {
    let stations = format!("yes k,{} | head -4500000", "x".repeat(100));
    for (script, megabytes) in [
        (
            format!("{{ {stations} | station-mapper; record-mapper < R; }} | capped join-reducer"),
            200,
        ),
        (
            format!(
                "{{ {stations} | station-mapper --pack; record-mapper --pack < R; }} | capped join-reducer"
            ),
            200,
        ),
        // With --order-by the stations are the side that is held, however few the records.
        (format!("{stations} | capped mrjoin join - R --order-by 2 --memory 128M"), 160),
    ] {
        let (outcome, sandbox) = run(&format!("{script} | grep -c 'k,y$'"));
        outcome.prints("4500000\n");
        assert_peak_below(&sandbox, megabytes);
    }
}

/// Each way to join `S` and `R` with `flags`, with every process that holds rows under `--memory`.
fn capped_routes(flags: &str, memory: &str) -> Vec<String> {
    let piped = |pack| {
        format!(
            "mrjoin job S R {flags} > job && {{ station-mapper --job job {pack} < S; \
             record-mapper --job job {pack} < R; }} | LC_ALL=C sort | \
             capped join-reducer --job job --memory {memory}"
        )
    };
    let join = format!("capped mrjoin join S R {flags} --memory {memory}");
    vec![piped(""), piped("--pack"), format!("{join} --strategy reduce"), join]
}

/// Makes `S` and `R`, in which `many` rows and one of `bytes` bytes share a key.
fn one_large_and_many_small(large: &str, bytes: usize, many: usize) -> String {
    let small = if large == "S" { "R" } else { "S" };
    format!(
        "{{ echo k,w; printf 1,; head -c {bytes} /dev/zero | tr '\\0' x; echo; }} > {large}; \
         {{ echo k,n; seq -f 1,%g {many}; }} > {small}"
    )
}

#[test]
#[ignore = "needs an optimised build"]
fn a_large_row_that_matches_many_stays_within_the_budget() {
    for (large, bytes, many) in [("R", 2 << 20, 300), ("S", 2 << 20, 300), ("S", 60_000, 3000)] {
        let make = one_large_and_many_small(large, bytes, many);
        // A full join sorts the joined rows, and an inner one sorts the rows before it joins them.
        for (flags, header_lines) in [
            ("--format text", 0),
            ("--format csv --sorted", 1),
            ("--format tsv --how full", 1),
            ("--format jsonl --how full --sorted", 0),
        ] {
            for route in capped_routes(&format!("--header {flags}"), "16M") {
                let (outcome, sandbox) = run(&format!("set -o pipefail; {make}; {route} | wc -l"));
                outcome.prints(format!("{}\n", many + header_lines));
                assert_peak_below(&sandbox, 48);
            }
        }
    }
}

#[test]
#[ignore = "needs an optimised build"]
fn a_long_fill_stays_within_the_budget() {
    let make = "seq -f %g,x 3000 > R; fill=$(head -c 120000 /dev/zero | tr '\\0' x)";
    let join = "capped mrjoin join S R --how right --fill $fill --memory 16M";
    let (outcome, sandbox) = run(&format!("{make}; {join} | wc -l"));
    outcome.prints("3000\n");
    assert_peak_below(&sandbox, 24);
}

#[test]
#[ignore = "needs an optimised build"]
fn keys_that_share_long_prefixes_are_sorted_within_the_budget() {
    for (count, key) in [
        (3000, r#"k = k "a""#),
        (9000, r#"k = k "a""#),
        (3000, r#"p = p "a"; k = p "b""#),
        (20_000, r#"k = sprintf("%02000d", i)"#),
    ] {
        let make = format!(
            r#"awk 'BEGIN {{ for (i = 0; i < {count}; i++) {{ {key}; print k ",1" }} }}' > S; tac S > R
            cut -d, -f1 S | LC_ALL=C sort > keys"#
        );
        for flags in ["--no-header --sorted", "--no-header --sorted --how full"] {
            for route in capped_routes(flags, "32M") {
                let started = Instant::now();
                let (outcome, sandbox) = run(&format!("{make}; {route} | cut -f1 | cmp - keys"));
                outcome.succeeds();
                assert!(started.elapsed() < Duration::from_secs(10), "{key}: {route}");
                assert_peak_below(&sandbox, 48);
            }
        }
    }
}

#[test]
#[ignore = "needs an optimised build"]
fn very_many_parts_stay_within_the_budget_or_are_refused() {
    let make = "seq -f %.0f,a 500000 > S; seq -f %.0f,b 500000 > R";
    let join = "capped mrjoin join S R --reducers 99999 --memory 32M -o out";
    for flags in ["", "--sorted"] {
        let count = "ls out | wc -l; find out -type f -exec cat {} + | wc -l";
        let (outcome, sandbox) = run(&format!("{make}; {join} {flags} && {{ {count}; }}"));
        outcome.prints("100000\n500000\n");
        assert_peak_below(&sandbox, 48);
    }
    run(&format!("{join} --runner sort --strategy reduce")).0.fails_naming(&["lower --reducers"]);
}

#[test]
#[ignore = "needs an optimised build"]
fn an_as_of_or_interval_lookup_of_one_hot_key_stays_within_its_memory() {
    // All rows lie between two readings, and so wait for the later one. No row is in any period.
    let tables = "seq -f k,%.0f 5000000 > m; seq -f k,%.0f,0 6000000 9000000 | sed '1i k,0,0' > l";
    for (flags, last) in [
        ("--asof 2 --direction nearest --take 2", "k,5000000,6000000"),
        ("--between 2=2..3 --take 2", "k,5000000,"),
    ] {
        for runner in ["local", "sort"] {
            let enrich = format!(
                "capped mrjoin enrich m --with l --on 1 {flags} --memory 32M --runner {runner}"
            );
            let (outcome, sandbox) = run(&format!("{tables}; {enrich} | sed -n '5000000,$p'"));
            outcome.prints(format!("{last}\n")).notes(&["(reduce)"]);
            assert_peak_below(&sandbox, 80);
        }
    }
}
