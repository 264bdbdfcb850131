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
