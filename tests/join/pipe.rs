//! The three binaries in a shell pipe: order, disagreement, failure and closed pipes.

use bstr::ByteSlice;

use crate::support::routes::{self, PIPE, lines};
use crate::support::{Sandbox, sorted_lines};

#[test]
fn any_order_gives_the_right_rows_or_names_the_sort() {
    let sandbox = Sandbox::with_sides("1,a\n11,b\n2,c\n", "1,x\n11,y\n3,z\n");
    let expected = sandbox.run("mrjoin join S R --how full").rows();
    let mut random = fastrand::Rng::with_seed(1);
    for flags in ["", "--pack=2", "--ignore-case"] {
        let script = format!("station-mapper {flags} < S; record-mapper {flags} < R");
        let mut mapped = sandbox.run(&script).rows();
        for _ in 0..25 {
            random.shuffle(&mut mapped);
            sandbox.write("mapped", bstr::join("\n", &mapped));
            let outcome = sandbox.run("join-reducer --how full < mapped");
            if outcome.code == Some(0) {
                assert_eq!(outcome.rows(), expected, "{mapped:?}");
            } else {
                outcome.fails_naming(&["LC_ALL=C sort"]);
            }
        }
    }
}

#[test]
fn keys_that_are_grouped_need_not_be_in_byte_order() {
    let sandbox = Sandbox::new();
    sandbox.write("mapped", "abc:d\t0\ta\nabc:d\t1\tx\nab:d\t0\tb\nab:d\t1\ty\n");
    sandbox.run("join-reducer < mapped").prints("abc:d\ta\tx\nab:d\tb\ty\n");
}

#[test]
fn a_record_before_its_station_names_the_key_fields() {
    let sandbox = Sandbox::new();
    sandbox.write("mapped", "00001\t1\t00001,20180101,15\n00002\t0\tb\n00001\t0\t北京\n");
    let outcome = sandbox.run("join-reducer < mapped");
    if outcome.code == Some(0) {
        outcome.prints("00001\t北京\t00001,20180101,15\n");
    } else {
        outcome.fails_naming(&["stream.num.map.output.key.fields"]);
    }
}

#[test]
fn sides_that_disagree_are_refused() {
    let sandbox = Sandbox::with_sides("1,a\n", "1,x\n");
    sandbox.run("mrjoin job S R --ignore-case > job").succeeds();
    for (stations, records, reducer, phrase) in [
        ("--pack", "", "", "--pack"),
        ("", "--pack", "", "--pack"),
        ("--pack=4", "--pack=8", "", "--pack"),
        ("--ignore-case", "", "", "--ignore-case"),
        ("", "--ignore-leading-zeros", "", "--ignore-leading-zeros"),
        ("--key 1,2", "", "", "--key"),
        ("", "", "--job job", "--job"),
        ("--job job", "--ignore-case --columns 2", "--job job", "--job"),
    ] {
        let script = format!(
            "{{ station-mapper {stations} < S; record-mapper {records} < R; }} | sort | join-reducer {reducer}"
        );
        assert_eq!(sandbox.run(&script).fails_naming(&[phrase]).stdout, "");
    }
}

#[test]
fn a_mapper_that_fails_fails_the_pipe_before_any_row() {
    let sandbox = Sandbox::with_sides("1,a\n", lines(50_000, |n| format!("1,{n}")) + "1,\"open\n");
    for mapper in [
        "record-mapper < R",
        "record-mapper < .",
        "record-mapper --typo < R",
        "record-mapper --job nope < R",
    ] {
        let outcome =
            sandbox.run(&format!("{{ station-mapper < S; {mapper}; }} | sort | join-reducer"));
        assert_eq!(outcome.fails_naming(&["join-reducer: record-mapper failed"]).stdout, "");
    }
}

#[test]
fn a_mapper_that_is_stopped_fails_the_pipe() {
    let sandbox =
        Sandbox::with_sides("1,a\n", lines(150_000, |n| format!("1,{n},and some padding")));
    for (signal, flags, phrase) in
        [("TERM", "", "signal"), ("HUP", "", "signal"), ("KILL", "--pack", "record-mapper")]
    {
        // The write returns only once the mapper has read more than a pipe holds.
        let script = format!(
            "mkfifo in{signal}; {{ station-mapper {flags} < S; record-mapper {flags} < in{signal} & \
             exec 3> in{signal}; cat R >&3; kill -{signal} $!; wait; }} | sort | join-reducer"
        );
        let outcome = sandbox.run(&script);
        // A killed mapper may leave half a line, which is refused first.
        let is_cut = signal == "KILL" && outcome.stderr.contains_str("truncated");
        outcome.fails_naming(&[if is_cut { "packed line" } else { phrase }]);
    }
}

#[test]
fn damaged_lines_are_refused() {
    let sandbox = Sandbox::with_sides("1,a\n", "1,x\n1,y\n");
    let packed = "{ station-mapper --pack < S; record-mapper --pack < R; } | LC_ALL=C sort";
    sandbox.run(&format!("{packed} | head -c -5 | join-reducer")).fails_naming(&["truncated"]);
    sandbox.run("join-reducer < S").fails_naming(&["line 1", "`1,a`", "station-mapper"]);
}

#[test]
fn unmatched_rows_get_one_line_and_no_reporter_lines() {
    let outcome =
        Sandbox::with_sides("1,a\n2,b\n", "1,x\n3,y\n4,z\n").run(PIPE).prints("1\ta\t1,x\n");
    assert_eq!(
        outcome.stderr,
        "join-reducer: unmatched: 2 records without a station, 1 station without a record; 1 row written\n"
    );
}

#[test]
fn a_reducer_that_saw_one_side_pads_only_if_it_knows_the_width() {
    let sandbox = Sandbox::with_sides("1,a,b\n", "2,x\n");
    let alone = "record-mapper < R | join-reducer --how right --format csv";
    sandbox.run(alone).fails_naming(&["--job"]);
    sandbox.run("mrjoin job S R --how right --format csv > job").succeeds();
    sandbox.run("record-mapper --job job < R | join-reducer --job job").prints("2,,,x\n");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox =
        Sandbox::with_sides("1,a\n", lines(150_000, |_| "1,more than a pipe holds".to_owned()));
    sandbox.run("{ station-mapper < S; record-mapper < R; } > mapped").succeeds();
    for command in [
        "record-mapper < R",
        "record-mapper --pack < R",
        "record-mapper --stations S < R",
        "join-reducer < mapped",
        "mrjoin join S R",
        "mrjoin join S R --sorted",
    ] {
        let outcome = sandbox.run(&format!("set -o pipefail; {command} | head -1")).succeeds();
        assert_eq!((sorted_lines(&outcome.stdout).len(), outcome.stderr), (1, "".into()));
    }
}

#[test]
fn several_mappers_may_share_a_side() {
    let sandbox = Sandbox::with_sides("id,n\n1,a\n", "id,v\n1,x\n");
    let twice = routes::pipe("--key=id --format=csv", "")
        .replace("< R;", "< R; record-mapper --key id < R;");
    sandbox.run(&twice).prints("id,n,v\n1,a,x\n1,a,x\n");
    sandbox.write("R2", "v,id\ny,1\n");
    sandbox.run(&twice.replace("id < R;", "id < R2;")).fails_naming(&["different columns"]);
}

#[test]
fn with_a_job_packed_rows_lose_the_columns_that_it_does_not_use() {
    let sandbox = Sandbox::with_sides("1,a\n2,b\n", "x,unused,1,\"p,q\",9\ny,unused,1,r,10\n");
    let map = "{ station-mapper --job job --pack < S; record-mapper --job job --pack < R; } | sort";
    for (flags, expected) in [
        ("--record-columns 4,1,4 --order-by 5:n:r", "1\ta\tr,y,r\n1\ta\t\"p,q\",x,\"p,q\"\n"),
        ("--how left-anti", "2\tb\n"),
    ] {
        let job = format!("mrjoin job S R --record-key 3 {flags} > job");
        assert!(!sandbox.run(&format!("{job}; {map}")).succeeds().stdout.contains_str("unused"));
        sandbox.run(&format!("{map} | join-reducer --job job")).prints(expected);
    }
    let other_join = sandbox.run(&format!("{map} | join-reducer --how inner"));
    assert!(other_join.fails_naming(&["left out columns", "same --job"]).stdout.is_empty());
}
