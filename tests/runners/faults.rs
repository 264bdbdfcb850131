//! A fault gives its cause and a non-zero exit, and leaves nothing behind.

use super::{assert_tidy, joined, with_tables, wrap_programs};
use crate::support::{Sandbox, sorted_lines};

const WAYS: [&str; 6] = [
    "--strategy reduce --io streaming",
    "--strategy reduce --io direct",
    "--strategy broadcast --io streaming",
    "--strategy broadcast --io direct",
    "--strategy merge --io streaming",
    "--strategy merge --io direct",
];
const JOIN: &str = "mrjoin join --runner sort --temp-dir . -D mapreduce.job.maps=3";

/// Asserts that `command` fails over an earlier output, which stays as it was.
#[track_caller]
fn assert_harmless_failure(sandbox: &Sandbox, command: &str, phrases: &[&str]) {
    sandbox.write("out/part-00000", "earlier\n");
    sandbox.run(&format!("{command} -o out --overwrite")).fails_naming(phrases);
    assert_eq!(sandbox.run("ls -A out; cat out/*").rows(), ["earlier", "part-00000"]);
    assert_tidy(sandbox);
}

#[test]
fn a_missing_input_or_a_taken_output_is_refused_before_any_job() {
    let sandbox = with_tables();
    assert_harmless_failure(&sandbox, &format!("{JOIN} s.csv absent"), &["absent"]);
    assert_harmless_failure(&sandbox, &format!("{JOIN} s.csv out"), &["would replace the input"]);
    sandbox.run(&format!("{JOIN} s.csv r.csv -o out")).fails_naming(&["already exists"]);
}

#[test]
fn a_malformed_row_or_a_truncated_file_stops_the_job() {
    let sandbox = with_tables();
    sandbox.run("seq -f '%g,a,b' 300000 | gzip | head -c -9 > cut.gz; { cat r.csv; echo short; } > bad.csv").succeeds();
    for way in WAYS {
        assert_harmless_failure(
            &sandbox,
            &format!("{JOIN} s.csv cut.gz {way}"),
            &["cut.gz", "truncated"],
        );
        assert_harmless_failure(
            &sandbox,
            &format!("{JOIN} s.csv bad.csv --format csv {way}"),
            &["short"],
        );
    }
}

#[test]
fn rejected_rows_appear_once_and_the_limit_is_for_the_whole_job() {
    let sandbox = with_tables();
    let expected = joined(&sandbox, "s.csv r.csv --format csv").0;
    sandbox
        .run("sed -i '5i s5' s.csv; sed -i -e '9i r9' -e '450i r450' -e '890i r890' r.csv")
        .succeeds();
    let rejected = sorted_lines("s5\nr9\nr450\nr890\n");
    for way in WAYS {
        let join = format!("{JOIN} s.csv r.csv --format csv {way} --max-bad-rows");
        sandbox.run(&format!("{join} 4 -o kept --overwrite")).succeeds();
        assert_eq!(sandbox.run("cat kept/_rejects/*").rows(), rejected, "{way}");
        assert_eq!(sandbox.run("ls kept | grep -v ^part").rows(), ["_SUCCESS", "_rejects"]);
        assert_eq!(sandbox.run(&format!("{join} 4 --rejects named --overwrite")).rows(), expected);
        assert_eq!(sorted_lines(sandbox.read("named")), rejected, "{way}");
        assert_harmless_failure(&sandbox, &format!("{join} 3"), &["--max-bad-rows 3"]);
    }
}

#[test]
fn a_killed_program_fails_the_job() {
    let sandbox = with_tables();
    for is_map in [true, false] {
        let is_spared = format!("[[ $mapreduce_task_ismap != {is_map} ]]");
        wrap_programs(
            &sandbox,
            &format!("if {is_spared}; then real; exit; fi\nreal | head -c 99; kill -KILL $$"),
        );
        let command = format!("MRJOIN_TASK_BINARIES=wrapped {JOIN} s.csv r.csv --strategy reduce");
        assert_harmless_failure(&sandbox, &command, &["failed"]);
    }
}

#[test]
fn a_shuffle_that_loses_or_repeats_a_line_fails_the_job() {
    let sandbox = with_tables();
    for edit in ["$d", "$p"] {
        let is_reducer = "[[ $mapreduce_task_ismap == false ]]";
        wrap_programs(
            &sandbox,
            &format!("if {is_reducer}; then sed '{edit}' | real; else real; fi"),
        );
        for command in [
            "join s.csv r.csv --strategy reduce --io streaming",
            "join s.csv r.csv --strategy reduce --io direct",
            "join s.csv r.csv --strategy merge --io direct",
            "prepare r.csv --io direct",
        ] {
            let command =
                format!("MRJOIN_TASK_BINARIES=wrapped mrjoin {command} --runner sort --temp-dir .");
            assert_harmless_failure(&sandbox, &command, &["do not add up"]);
            if command.contains(" join ") {
                assert_eq!(sandbox.run(&command).fails_naming(&["do not add up"]).stdout, "");
            }
        }
    }
}

#[test]
fn an_input_that_is_rewritten_under_the_tasks_fails_the_job() {
    let sandbox = with_tables();
    // The size and the number of rows stay the same.
    wrap_programs(&sandbox, "real && printf D | dd of=$here/r.csv bs=1 seek=18 conv=notrunc");
    for way in WAYS {
        let command = format!("MRJOIN_TASK_BINARIES=wrapped {JOIN} s.csv r.csv {way}");
        assert_harmless_failure(&sandbox, &command, &["r.csv changed"]);
    }
}

#[test]
fn a_signal_ends_the_tasks_and_removes_the_drafts() {
    let sandbox = with_tables();
    wrap_programs(
        &sandbox,
        "echo $$ > \"$here/pid.new\"; mv \"$here/pid.new\" \"$here/pid\"; exec sleep 100",
    );
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let outcome = sandbox.run(&format!(
            "rm -f pid; MRJOIN_TASK_BINARIES=wrapped {JOIN} s.csv r.csv -o out --threads 1 &
            until [ -e pid ]; do kill -0 $! || exit; sleep 0.02; done; kill -{signal} $!; wait $!"
        ));
        assert_eq!(outcome.code, Some(code), "{outcome:?}");
        sandbox.run("for _ in $(seq 200); do grep -qs '^State:.[RS]' /proc/$(cat pid)/status || exit 0; sleep 0.02; done; false").succeeds();
        assert!(!sandbox.path("out").exists());
        assert_tidy(&sandbox);
    }
}

#[test]
fn many_files_and_parts_need_few_descriptors() {
    let sandbox = Sandbox::new();
    sandbox.write("s", "7,seven\n");
    for file in 0..10_000 {
        sandbox.write(format!("r/{file}"), format!("{},{file}\n", file % 10));
    }
    assert_eq!(
        sandbox.run("ulimit -n 64; mrjoin join s r --runner sort --threads 2").rows().len(),
        1000
    );
    sandbox.run("ulimit -n 64; mrjoin prepare r -o p --reducers 1000 && mrjoin prepare s -o q --reducers 1000").succeeds();
    assert_eq!(
        sandbox.run("ulimit -n 64; mrjoin join q p --runner sort --threads 2").rows().len(),
        1000
    );
}

#[test]
fn flags_that_cannot_work_are_bad_usage() {
    let sandbox = with_tables();
    for (flags, phrase) in [
        ("-D a=b", "--runner"),
        ("--runner sort -D novalue", "NAME=VALUE"),
        ("--runner sort -D mapreduce.map.failures.maxpercent=9", "maxpercent"),
    ] {
        let outcome =
            sandbox.run(&format!("mrjoin join s.csv r.csv {flags}")).fails_naming(&[phrase]);
        assert_eq!(outcome.code, Some(2));
    }
}
