//! `--validate` and `--max-unmatched`.

use bstr::ByteSlice;

use crate::support::Sandbox;
use crate::support::routes::lines;

/// Each writes to stdout, or to `out`.
const WAYS: [&str; 9] = [
    "",
    "-o out",
    "--strategy=reduce --memory=1K",
    "--strategy=merge --reducers=2 -o out",
    "--runner=sort",
    "--runner=sort --io=streaming",
    "--runner=sort --io=streaming --reducers=3 -o out",
    "--runner=sort --io=direct --reducers=3 -o out",
    "--runner=sort --strategy=merge -o out",
];

/// Asserts that the join gives the same rows, counts and files with `check` as without it.
#[track_caller]
fn passes(sandbox: &Sandbox, flags: &str, check: &str) {
    for way in WAYS {
        let run = |check| {
            let show = "if [ -d out ]; then cat out/part-*; ls out | grep -v part-; elif [ -f out ]; then cat out; fi";
            let counts = "grep -E 'read|rejected|written' stats";
            let script = format!(
                "rm -rf out; mrjoin join S R {flags} {check} {way} --stats stats && {counts} && {show}"
            );
            sandbox.run(&script).rows()
        };
        assert_eq!(run(check), run(""), "{flags} {check} {way}");
    }
}

#[track_caller]
fn fails(sandbox: &Sandbox, flags: &str, phrases: &[&str]) {
    for way in WAYS {
        let outcome = sandbox
            .run(&format!("rm -rf out; mrjoin join S R {flags} {way}"))
            .fails_naming(phrases)
            .exits_with(1);
        assert_eq!(
            (outcome.stdout.as_bstr(), sandbox.path("out").exists()),
            (b"".as_bstr(), false),
            "{way}"
        );
    }
}

#[test]
fn a_repeated_key_fails_only_a_side_with_a_1_even_if_it_matches_nothing() {
    let sandbox = Sandbox::with_sides("1,a\n2,b\n,c\n,d\n", "1,x\n9,y\n2,z\n9,w\n");
    passes(&sandbox, "", "--validate 1:m");
    for sides in ["m:1", "1:1"] {
        fails(
            &sandbox,
            &format!("--validate {sides}"),
            &["R: ", "among the records", "1 key is", "`9`"],
        );
    }
    fails(&sandbox, "--validate 1:m --nulls-equal", &["S: ", "among the stations", "(empty)"]);
    passes(&sandbox, "--where 'right.2 != w'", "--validate 1:1");
}

#[test]
fn keys_are_repeated_if_they_would_match() {
    let sandbox = Sandbox::with_sides("ab,1\nAB,2\ncd,3\n", "ab,x\ncd,y\n");
    passes(&sandbox, "--no-header", "--validate 1:1");
    fails(&sandbox, "--no-header --validate 1:1 --ignore-case", &["`ab`"]);
}

#[test]
fn one_repeat_is_found_among_keys_that_spill() {
    let records = lines(20_000, |row| format!("k{},x", if row == 19_000 { 7 } else { row }));
    let sandbox = Sandbox::with_sides("k1,a\nk2,b\n", records);
    fails(&sandbox, "--validate m:1", &["1 key is", "`k7`"]);
}

#[test]
fn a_check_reads_a_pipe_and_counts_no_malformed_row_twice() {
    let sandbox = Sandbox::with_sides("id,name\n1,a\n2,b\n3,c,d\n4,e\n", "id,temp\n1,5\n4,6\n");
    passes(&sandbox, "--max-bad-rows 1", "--validate 1:1");
    fails(&sandbox, "--validate 1:1 --max-unmatched 9", &["S, line 4"]);
    sandbox
        .run("cat S | mrjoin join - <(cat R) --validate 1:1 --max-bad-rows 1 --rejects bad && cat bad")
        .prints("id,name,temp\n1,a,5\n4,e,6\n3,c,d\n");
}

#[test]
fn unmatched_rows_are_limited_by_count_or_by_share() {
    let sandbox = Sandbox::with_sides(
        lines(993, |id| format!("{id},a")) + "2000,b\n",
        lines(1000, |id| format!("{id},x")),
    );
    for check in ["--max-unmatched 7", "--left-max-unmatched 1 --right-max-unmatched 0.7%"] {
        passes(&sandbox, "", check);
    }
    fails(
        &sandbox,
        "--max-unmatched 6",
        &["R: 7 of 1,000 records have no station", "allows 6", "include `99"],
    );
    fails(&sandbox, "--record-max-unmatched 0.69%", &["allows 0.69%"]);
    fails(
        &sandbox,
        "--max-unmatched 100% --left-max-unmatched 0",
        &["S: 1 of 994 stations", "`2000`"],
    );
    passes(&sandbox, "--where 'right.1 < 993'", "--right-max-unmatched 0");
}

#[test]
fn what_cannot_be_checked_is_refused() {
    let sandbox = Sandbox::with_sides("1,a\n", "1,x\n");
    sandbox
        .run("mrjoin join S R --runner sort --strategy broadcast --max-unmatched 0")
        .fails_naming(&["cannot broadcast", "--max-unmatched"]);
    for command in
        ["job S R --validate 1:1", "join S R --max-unmatched 101%", "join S R --validate 2:1"]
    {
        assert_eq!(sandbox.run(&format!("mrjoin {command}")).code, Some(2), "{command}");
    }
}
