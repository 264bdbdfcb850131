//! What `mrjoin` says about a join: summary, hints, `--stats`, `explain` and the progress bar.

use bstr::ByteSlice;
use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::routes::lines;

#[test]
fn every_row_is_counted_once() {
    let sandbox =
        Sandbox::with_sides("Stations\nid,n\n1,a\n1,b\n2,c\n\n", "1,5\n1,6\n3,7\n,8\n4\n,\n");
    for strategy in ["broadcast", "reduce"] {
        let flags = format!("--format csv --max-bad-rows 1 --stats stats --strategy {strategy}");
        sandbox.run(&format!("mrjoin join S R {flags}")).notes(&[
            "stations: 6 read, 2 matched, 1 unmatched, 0 rejected, 3 skipped",
            "1 title line, first row is a header",
            "records:  6 read, 2 matched, 2 unmatched, 1 rejected, 1 skipped",
            "first row is data",
            "output:   4 rows",
            "1 duplicate station key",
        ]);
        let stats: Value = serde_json::from_slice(&sandbox.read("stats")).unwrap();
        let expected = json!({
            "stations": {"read": 6, "matched": 2, "unmatched": 1, "rejected": 0, "skipped": 3},
            "records": {"read": 6, "matched": 2, "unmatched": 2, "rejected": 1, "skipped": 1},
            "duplicate_station_keys": 1,
            "rows_written": 4,
            "strategy": strategy,
        });
        assert_eq!(stats, expected);
    }
}

#[test]
fn a_hint_says_what_would_have_matched() {
    for (stations, records, hint) in [
        (&b"ewr,a\nk,b\n"[..], "EWR,5\nk,6\n", "--ignore-case"),
        (b"007,a\n10,b\n", "7,5\n10,6\n", "--ignore-leading-zeros"),
        (b"a,1\nb,2\n", "1,x\n2,y\n", "--station-key 2"),
    ] {
        Sandbox::with_sides(stations, records).run("mrjoin join S R").notes(&["hint:", hint]);
    }
}

#[test]
fn a_missed_delimiter_stops_a_join_without_matches() {
    for (stations, records, flags, joined) in [
        ("1:Oslo\n2:New York\n", "1,5\n", "--station-delimiter ':'", "1\tOslo\t1,5\n"),
        ("k,Oslo\n", "k warm\n", "--record-delimiter space", "k\tOslo\tk warm\n"),
    ] {
        let sandbox = Sandbox::with_sides(stations, records);
        sandbox.run("mrjoin join S R").fails_naming(&["no key matched", flags]);
        sandbox.run(&format!("mrjoin join S R {flags}")).prints(joined);
    }
}

#[test]
fn one_misspelled_key_among_many_gets_its_hint() {
    let records = lines(5000, |n| format!("k{n},5")) + "K7,5\n";
    let sandbox = Sandbox::with_sides(lines(5000, |n| format!("k{n},a")), records);
    sandbox.run("mrjoin join S R").notes(&["--ignore-case", "`K7`"]);
}

#[test]
fn keys_that_simply_differ_are_shown_without_a_hint() {
    let outcome = Sandbox::with_sides("1,a\n", "2,x\n").run("mrjoin join S R");
    assert!(!outcome.notes(&["unmatched record keys include `2`"]).stderr.contains_str("hint"));
}

#[test]
fn explain_shows_layouts_strategy_and_skew_and_writes_nothing() {
    let records = lines(4000, |n| format!("{},5", if n % 2 == 0 { 0 } else { n }));
    let sandbox =
        Sandbox::with_sides("id;name\n".to_owned() + &lines(4000, |n| format!("{n};a")), records);
    for (flags, phrases) in [
        (
            "",
            &["delimiter ';'", "id, name", "Strategy: broadcast", "because", "50.0%  `0`", "█"][..],
        ),
        ("--memory 16K", &["Strategy: reduce", "for 3 reducers"]),
    ] {
        let outcome =
            sandbox.run(&format!("mrjoin explain S R --reducers 3 -o out {flags}")).succeeds();
        assert!(phrases.iter().all(|it| outcome.stdout.contains_str(it)), "{outcome:#?}");
    }
    assert!(!sandbox.path("out").exists());
}

#[test]
fn progress_is_drawn_only_on_a_terminal() {
    let sandbox = Sandbox::with_sides("1,a\n", lines(200_000, |n| format!("1,{n}")));
    sandbox.write("slow.sh", "{ cat R; sleep 1; } | mrjoin join S - -o /dev/null");
    let on_terminal = sandbox.run("TERM=xterm script -qec 'bash slow.sh' /dev/null").succeeds();
    assert!(on_terminal.stdout.contains_str("MiB read"), "{on_terminal:?}");
    assert_eq!(sandbox.run("bash slow.sh").succeeds().stderr.lines().count(), 3);
}

#[test]
fn repeated_keys_are_noted_only_where_they_multiply_the_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("facts", lines(12, |row| format!("{},f{row}", row % 3)));
    sandbox.write("unique", "0,a\n1,b\n2,c\n").write("repeated", "0,a\n1,b\n2,c\n2,d\n");
    sandbox.write("few", "5,a\n5,b\n").write("many", lines(50, |id| format!("{id},x")));
    for way in ["", "--how full", "--runner sort", "--runner sort --strategy reduce"] {
        let join = |sides: &str| sandbox.run(&format!("mrjoin join {sides} {way}")).succeeds();
        for healthy in ["facts unique", "unique facts", "few many", "many few"] {
            assert!(!join(healthy).stderr.contains_str("duplicate"), "{healthy} {way}");
        }
        join("repeated facts")
            .notes(&["1 duplicate station key made 16 pairs of 12 records", "1:m"]);
        join("facts repeated")
            .notes(&["duplicate record keys made 16 pairs of 12 stations", "m:1"]);
    }
}

#[test]
fn explain_shows_the_output_and_how_many_rows_match() {
    let sandbox =
        Sandbox::with_sides("id,name\n1,Oslo\n2,Rome\n", "id,temp\n1,4\n1,5\n1,-6\n3,7\n1,8\n");
    let explain = |flags: &str| sandbox.run(&format!("mrjoin explain {flags}")).succeeds().stdout;
    let shown = explain("S R --how left --select temp,name --where 'temp > 0'");
    for phrase in [
        "50.0% of 2 rows",
        "75.0% of 4 rows",
        "  temp,name\n  4,Oslo\n  5,Oslo\n  8,Oslo\n  ,Rome\n\n",
    ] {
        assert!(shown.contains_str(phrase), "{phrase} in {shown}");
    }
    assert!(!shown.contains_str("Load per reducer"));

    // Rome's only record lies beyond what is read of the pipe, so no line may call it unmatched.
    sandbox.write("R", format!("id,temp\n{}2,0\n", "3,4\n".repeat(400_000)));
    let shown = explain("S <(cat R) --how left");
    assert!(
        shown.contains_str("at least 0.0% of 2 rows") && !shown.contains_str("2,Rome"),
        "{shown}"
    );
    assert!(explain("S R --how left").contains_str("2,Rome,0"));

    sandbox.write("R", format!("id,temp\n{}2,\"0\n", "3,4\n".repeat(400_000)));
    let shown = explain("S R");
    assert!(shown.contains_str("The join would stop") && shown.contains_str("Strategy"), "{shown}");
}
