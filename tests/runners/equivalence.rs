//! Every strategy and I/O mode gives the local runner's rows and counts.

use bstr::ByteSlice;

use super::{assert_same_counts, assert_tidy, joined, stats, with_tables};
use crate::support::{Sandbox, sorted_lines};

const KINDS: [&str; 8] =
    ["inner", "left", "right", "full", "left-semi", "left-anti", "right-semi", "right-anti"];
const MODES: [&str; 2] = [
    "--runner sort --io streaming -D mapreduce.job.maps=3",
    "--runner sort --io direct -D mapreduce.job.maps=3",
];

#[track_caller]
fn assert_like_local(sandbox: &Sandbox, join: &str, ways: &[impl AsRef<str>]) {
    let (rows, counts) = joined(sandbox, join);
    assert!(!rows.is_empty());
    for way in ways {
        let arguments = format!("{join} {} --temp-dir .", way.as_ref());
        let (actual_rows, actual_counts) = joined(sandbox, &arguments);
        assert_eq!(actual_rows, rows, "{arguments}");
        assert_same_counts(&actual_counts, &counts, &arguments);
    }
    assert_tidy(sandbox);
}

fn ways(strategies: &[&str]) -> Vec<String> {
    strategies
        .iter()
        .flat_map(|strategy| MODES.map(|mode| format!("{mode} --strategy {strategy}")))
        .collect()
}

fn every_way() -> Vec<String> {
    [ways(&["reduce", "broadcast", "merge"]), vec!["--strategy merge".into()]].concat()
}

#[test]
fn every_kind_is_right_or_refused_up_front() {
    let sandbox = with_tables();
    for kind in KINDS {
        let join = format!("s.csv r.csv --how {kind} --format csv");
        if kind.starts_with("left") || kind == "full" {
            let refused =
                sandbox.run(&format!("mrjoin join {join} --runner sort --strategy broadcast"));
            assert!(refused.fails_naming(&["cannot broadcast", kind]).stdout.is_empty());
            assert_like_local(
                &sandbox,
                &join,
                &[ways(&["reduce", "merge", "auto"]), vec!["--strategy merge".into()]].concat(),
            );
        } else {
            assert_like_local(&sandbox, &join, &every_way());
        }
    }
}

#[test]
fn one_task_does_what_would_otherwise_need_a_shuffle() {
    let sandbox = with_tables();
    sandbox.write("none", "").run("seq -f '站%g,x' 100000 > big").succeeds();
    let has_reducers = |arguments: &str| {
        let explained =
            sandbox.run(&format!("mrjoin explain {arguments} --runner sort")).succeeds();
        explained.stdout.contains_str("Load per reducer")
    };
    for join in [
        "s.csv r.csv --how full --format csv",
        "s.csv r.csv --how left-anti",
        "s.csv r.csv --order-by day:n",
        "s.csv s.csv --how full",
        "s.csv none --how full",
        "big r.csv --how full --memory 1M",
    ] {
        assert!(!has_reducers(join), "{join}");
        assert_like_local(&sandbox, join, &["--runner sort"]);
        assert!(stats(&sandbox)["stations"]["matched"].is_u64(), "{join}");
        for flag in
            ["--io streaming", "-D mapreduce.job.maps=2", "--reducers 1", "--strategy reduce"]
        {
            assert!(has_reducers(&format!("{join} {flag}")), "{join} {flag}");
        }
    }
    // A sparse file is enough for a plan.
    sandbox
        .run("for n in {1..99}; do tail -n +2 r.csv; done > huge; truncate -s 5G huge")
        .succeeds();
    assert!(has_reducers("s.csv huge --how full"));
}

#[test]
fn layouts_and_key_rules_reach_the_tasks() {
    let sandbox = Sandbox::new();
    let records: String =
        (0..300).map(|row| format!("x{row};0{};AB\t{}\n", row % 9, row % 2)).collect();
    sandbox.write("s", "A title\nb::a::name\nab\t1::3::\x1f\"q\nab\t0::4::\n").write("r", records);
    let join = "s r --station-delimiter :: --station-skip 1 --station-key a,b --record-delimiter ';' --record-key 2,3 \
        --record-columns 1 --ignore-case --ignore-leading-zeros --how right --fill '$(北 \"京)'";
    assert_like_local(&sandbox, join, &every_way());
}

#[test]
fn ranges_of_any_size_lose_no_line() {
    let sandbox = with_tables();
    sandbox.run("head -n 4 r.csv > few.csv").succeeds();
    let ways = [1, 2, 5].map(|size| {
        format!("--runner sort --io direct -D mapreduce.input.fileinputformat.split.maxsize={size}")
    });
    assert_like_local(&sandbox, "s.csv few.csv --how right", &ways);
}

#[test]
fn a_file_may_be_on_both_sides() {
    assert_like_local(&with_tables(), "s.csv s.csv", &every_way());
}

#[test]
fn a_side_may_be_empty() {
    let sandbox = with_tables();
    sandbox.write("none", "");
    assert_like_local(&sandbox, "none r.csv --how right", &every_way());
    assert_like_local(&sandbox, "s.csv none --how left", &ways(&["reduce", "merge"]));
}

#[test]
fn directories_codecs_and_odd_names_are_read() {
    let sandbox = with_tables();
    let layout = r#"d="a b,\$x'\"北[1]*"; mkdir "$d"; mv s.csv "$d/s"; mkdir parts
        for n in $(seq 20); do { head -n 1 r.csv; sed -n "2~${n}p" r.csv; } > "parts/$n"; done; gzip parts/1?"#;
    sandbox.run(layout).succeeds();
    assert_like_local(&sandbox, "a*/s parts", &every_way());
}

#[test]
fn programs_and_temporary_files_may_be_anywhere() {
    let sandbox = with_tables();
    let odd = "'my programs, #1'";
    sandbox.run(&format!("mkdir {odd}; ln -s $(which mrjoin) {odd}")).succeeds();
    for way in ways(&["reduce", "merge"]) {
        let join =
            format!("MRJOIN_TASK_BINARIES={odd} mrjoin join s.csv r.csv --temp-dir {odd} {way}");
        assert_eq!(sandbox.run(&join).rows(), joined(&sandbox, "s.csv r.csv").0);
    }
}

#[test]
fn what_java_would_misread_is_refused_by_name_or_read_directly() {
    let sandbox = with_tables();
    sandbox.run("gzip < r.csv > misnamed.csv; cp r.csv _hidden; cp r.csv a:b; iconv -t utf-16 r.csv > wide").succeeds();
    for name in ["misnamed.csv", "_hidden", "a:b", "wide"] {
        sandbox
            .run(&format!("mrjoin join s.csv {name} --runner sort --io streaming"))
            .fails_naming(&[name]);
        assert_like_local(
            &sandbox,
            &format!("s.csv {name}"),
            &["--runner sort -D mapreduce.job.maps=3"],
        );
    }
}

#[test]
fn line_breaks_in_quotes_are_never_cut() {
    let sandbox = Sandbox::new();
    // These come after the sample, so the first attempt does cut them.
    let late = format!(
        "{}1,\"{}\"\n",
        format!("2,{}\n", "x".repeat(999)).repeat(1100),
        "a\n".repeat(400_000)
    );
    sandbox.write("s", "1,one\n").write("early", "1,\"a\r\nb\"\n".repeat(50)).write("late", late);
    assert_like_local(&sandbox, "s early --format jsonl", &every_way());
    assert_like_local(&sandbox, "s late --format jsonl", &MODES);
    assert_like_local(&sandbox, "s early --format csv", &["--runner sort"]);
}

#[test]
fn stdin_is_read_once_for_all_tasks() {
    let sandbox = with_tables();
    let piped = sandbox.run("gzip < r.csv | mrjoin join s.csv - --runner sort --temp-dir .").rows();
    assert_eq!(piped, joined(&sandbox, "s.csv r.csv").0);
    assert_tidy(&sandbox);
}

#[test]
fn small_records_are_the_side_that_is_copied() {
    let sandbox = with_tables();
    let (rows, counts) =
        joined(&sandbox, "r.csv s.csv --how left --runner sort -D mapreduce.job.maps=3");
    assert_eq!(rows, joined(&sandbox, "r.csv s.csv --how left").0);
    assert!(counts["strategy"] == "broadcast" && counts["records"]["matched"].is_null());
}

#[test]
fn stations_beyond_a_tasks_memory_are_not_broadcast() {
    let sandbox = with_tables();
    sandbox.run("seq -f '站%g,x' 200000 > big").succeeds();
    let join = "big big --runner sort --memory 4M --threads 1";
    sandbox.run(&format!("mrjoin join {join} --strategy broadcast")).fails_naming(&["--memory"]);
    let (rows, counts) = joined(&sandbox, join);
    assert_eq!((rows.len(), &counts["strategy"]), (200_000, &"reduce".into()));
}

#[test]
fn sorted_parts_are_in_key_order() {
    let sandbox = with_tables();
    let expected = joined(&sandbox, "s.csv r.csv --how right --format text").0;
    for way in ways(&["reduce --reducers 3", "broadcast", "merge"]) {
        sandbox
            .run(&format!("mrjoin join s.csv r.csv --how right --format text --sorted -o out --overwrite {way}"))
            .succeeds();
        sandbox
            .run("for part in out/part-*; do cut -f 1 $part | LC_ALL=C sort -c || exit; done")
            .succeeds();
        assert_eq!(sandbox.run("cat out/part-*").rows(), expected, "{way}");
    }
}

#[test]
fn order_by_matches_the_local_runner_byte_for_byte() {
    let sandbox = with_tables();
    sandbox.run("head -n 90 s.csv > unique.csv").succeeds();
    let join = "mrjoin join unique.csv r.csv --sorted --order-by day:n";
    let expected = sandbox.run(join).succeeds().stdout;
    for way in [
        ways(&["reduce", "merge", "auto"]),
        vec!["--strategy merge".into(), "--runner sort".into()],
    ]
    .concat()
    {
        assert_eq!(sandbox.run(&format!("{join} {way}")).succeeds().stdout, expected, "{way}");
    }
    sandbox
        .run(&format!("{join} --runner sort --strategy broadcast"))
        .fails_naming(&["--order-by"]);
}

#[test]
fn an_output_directory_has_headed_parts_compressed_on_request() {
    let sandbox = with_tables();
    let expected = joined(&sandbox, "s.csv r.csv --format csv").0;
    for mode in MODES {
        let compress = "-D mapreduce.output.fileoutputformat.compress=true";
        sandbox.run(&format!("mrjoin join s.csv r.csv --format csv --reducers 2 -o out --overwrite {compress} {mode}")).succeeds();
        assert_eq!(sandbox.run("ls -A out").rows(), ["_SUCCESS", "part-00000.gz", "part-00001.gz"]);
        assert_eq!(
            sandbox.run("zcat out/part-00000.gz; zcat out/part-00001.gz | tail -n +2").rows(),
            expected
        );
    }
}

#[test]
fn explain_prints_commands_that_do_the_join() {
    let sandbox = with_tables();
    let expected = joined(&sandbox, "s.csv r.csv --value-separator \"'\"").0;
    for way in ways(&["reduce", "broadcast", "merge"]) {
        let explained = sandbox
            .run(&format!("mrjoin explain s.csv r.csv --value-separator \"'\" {way}"))
            .succeeds();
        assert_eq!(sandbox.run("ls").rows(), ["r.csv", "s.csv", "stats.json"]);
        let (_, commands) = explained.stdout.split_once_str("Commands, for bash:\n").unwrap();
        let pasted = sandbox.run(&format!("set -e\n{}", commands.as_bstr())).succeeds();
        assert_eq!(sorted_lines(pasted.stdout), expected, "{way}");
    }
}
