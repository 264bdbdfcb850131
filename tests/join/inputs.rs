//! Files, directories, globs, pipes and compression.

use std::io::Write;

use crate::support::Sandbox;
use crate::support::routes;

/// `text` under each codec, with the extension.
pub fn compressed(text: &str) -> [(&'static str, Vec<u8>); 3] {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    let mut zstd = zstd::Encoder::new(Vec::new(), 0).unwrap();
    zstd.include_checksum(true).unwrap();
    for encoder in [&mut gzip as &mut dyn Write, &mut bzip2, &mut zstd] {
        encoder.write_all(text.as_bytes()).unwrap();
    }
    [
        ("gz", gzip.finish().unwrap()),
        ("bz2", bzip2.finish().unwrap()),
        ("zst", zstd.finish().unwrap()),
    ]
}

#[test]
fn a_side_may_be_a_directory_a_glob_or_a_pipe() {
    let sandbox = Sandbox::with_sides("1,a\n2,b\n", "1,x\n2,y\n");
    sandbox
        .write("in dir/part-0", "1,a")
        .write("in dir/part-1", "")
        .write("in dir/part-2", "2,b\n");
    sandbox.write("in dir/_SUCCESS", "1,no\n").write("in dir/.part-0.crc", "1,no\n");
    let scripts = [
        "mrjoin join 'in dir' R",
        "mrjoin join 'in dir/part-*' R",
        "mrjoin join - R < S",
        "cat R | mrjoin join S -",
        "mrjoin join <(cat S) <(cat R)",
        "mkfifo fifo; cat S > fifo & mrjoin join fifo R",
        "record-mapper --stations 'in dir' < R",
        "record-mapper --stations <(cat S) < R",
    ];
    sandbox.each_gives(&scripts.map(String::from), "1\ta\t1,x\n2\tb\t2,y\n");
}

#[test]
fn parts_that_are_decompressed_ahead_keep_their_order_and_their_errors() {
    let (sandbox, mut random) = (Sandbox::with_sides("1,a\n", ""), fastrand::Rng::with_seed(1));
    let mut records = String::new();
    // The second size is that of a chunk.
    for (number, rows) in [5_000, 16_384, 1, 40_000, 9_000, 5_000].into_iter().enumerate() {
        let text: String =
            (0..rows).map(|_| format!("1,{:013x}\n", random.u64(..1 << 52))).collect();
        sandbox.write(format!("parts/{number}"), &compressed(&text)[number % 3].1);
        records += &text;
    }
    let expected = sandbox.write("R", records).run("mrjoin join S R").succeeds().stdout;
    let joins = [
        "--threads 1",
        "--threads 3",
        "--threads 2 --memory 64M",
        "--threads 2 --runner sort --io direct",
    ]
    .map(|flags| format!("mrjoin join S parts {flags}"));
    joins
        .iter()
        .for_each(|join| assert!(sandbox.run(join).succeeds().stdout == expected, "{join}"));
    sandbox.run("truncate -s -3 parts/3; truncate -s 40000 parts/4").succeeds();
    sandbox.each_fails(&joins, &["parts/3", "truncated"]);
}

#[test]
fn compression_is_known_by_its_bytes_and_every_member_is_read() {
    for (extension, bytes) in compressed("1,a\n") {
        let sandbox = Sandbox::with_sides(bytes.repeat(2), "1,x\n");
        sandbox.write(format!("S.{extension}"), bytes.repeat(2));
        let scripts = [
            format!("mrjoin join S.{extension} R"),
            format!("record-mapper --stations S.{extension} < R"),
            "mrjoin join S R".to_owned(),
            "cat S | mrjoin join - R".to_owned(),
        ];
        sandbox.each_gives(&scripts, "1\ta\t1,x\n".repeat(2));
    }
}

#[test]
fn parts_with_only_a_header_do_not_turn_headers_into_data() {
    let sandbox = Sandbox::new();
    sandbox.write("S", "id,n\n1,a\n").write("R/0", "id,v\n").write("R/1", "\n");
    sandbox.write("R/2", "id,v\n1,5\n").write("R/3", "id,v\n");
    let outcome = sandbox.run("mrjoin join S R --how full --format csv").prints("id,n,v\n1,a,5\n");
    outcome.notes(&["records:  5 read, 1 matched, 0 unmatched, 0 rejected, 4 skipped"]);
}

#[test]
fn parts_of_one_row_are_read_once_and_in_order() {
    let sandbox = Sandbox::new();
    sandbox.write("S", "1,a\n").write("R/0", "1,x\n").write("R/1", "1,y\n").write("R/2", "");
    sandbox.run("mrjoin join S R --format csv").prints("1,a,x\n1,a,y\n");
    sandbox.write("R/3", "1,z\n1,w\n");
    sandbox.run("mrjoin join S R --format csv").prints("1,a,x\n1,a,y\n1,a,z\n1,a,w\n");
}

#[test]
fn an_empty_side_is_a_table_without_rows() {
    Sandbox::with_sides("", "").each_gives(&routes::all("--how=full"), "");
    Sandbox::with_sides("", "1,x\n").each_gives(&routes::all("--how=full"), "1\t\t1,x\n");
    Sandbox::with_sides("1,a\n", "").each_gives(&routes::all("--how=left-anti"), "1\ta\n");
}

#[test]
fn a_missing_input_is_an_error_and_not_an_empty_one() {
    let sandbox = Sandbox::with_sides("1,a\n", "1,x\n");
    for (script, phrase) in [
        ("mrjoin join S nope", "nope"),
        ("mrjoin join S 'nope*'", "nope*"),
        ("record-mapper --stations nope < R", "nope"),
        ("mkdir parts; ln -s gone parts/link; mrjoin join S parts", "parts/link"),
        ("mrjoin join - - < S", "only once"),
    ] {
        sandbox.run(script).fails_naming(&[phrase]);
    }
}

/// The ways to read `records` beside `S`.
fn readings(records: &str) -> Vec<String> {
    let ways = ["", "--runner sort --io streaming", "--runner sort --io direct"];
    let mut scripts = ways.map(|way| format!("mrjoin join S {records} {way}")).to_vec();
    scripts.push(format!("rm -rf p; mrjoin prepare {records} -o p && mrjoin join S p"));
    scripts
}

#[test]
fn a_folder_or_a_globstar_reads_every_depth_once() {
    let sandbox = Sandbox::with_sides("1,a\n", "");
    for (name, row) in [
        ("top.csv", "1,top"),
        ("b/mid.csv", "1,mid"),
        ("b/c/low.csv", "1,low"),
        ("_c0=1/part.csv", "1,spark"),
        ("_logs/log.csv", "1,no"),
        ("b/.git/x.csv", "1,no"),
    ] {
        sandbox.write(format!("g/{name}"), format!("{row}\n"));
    }
    sandbox.write("beside.csv", "1,no\n").write("far/away.csv", "1,far\n");
    let links = "mkdir g/none; ln -s b g/latest; ln -s .. g/b/loop; ln -s .. g/up; ln -s ../far g";
    sandbox.run(links).succeeds();
    let rows = |names: &[&str]| routes::lines(names.len(), |at| format!("1\ta\t1,{}", names[at]));
    for records in ["g", "'g/**/*.csv'", "'g/**'", "'g/**/**/*.csv'"] {
        sandbox.each_gives(
            &readings(&format!("{records} --no-partitions")),
            rows(&["top", "mid", "low", "spark", "far"]),
        );
    }
    sandbox.each_gives(&readings("'**/c/*.csv'"), rows(&["low"]));
    sandbox.each_gives(&readings("'g/{b,latest}/m*'"), rows(&["mid"]));
    sandbox.each_gives(&readings("'g/*/part.csv' --no-partitions"), rows(&["spark"]));
}

#[test]
fn data_that_is_still_being_written_is_refused() {
    let sandbox = Sandbox::with_sides("1,a\n", "");
    sandbox.write("in/a.csv", "1,x\n").write("in/b.csv._COPYING_", "1,y");
    for records in ["in", "'in/*'", "'in/*.csv'", "'**/b.csv*'", "in/b.csv._COPYING_"] {
        sandbox.each_fails(&readings(records), &["b.csv._COPYING_", "half written"]);
    }
    sandbox.each_gives(&readings("'in/a*'"), "1\ta\t1,x\n");
    sandbox.run("mv in/b.csv._COPYING_ in/b.csv").succeeds();
    sandbox.each_gives(&readings("'in/*.csv'"), "1\ta\t1,x\n1\ta\t1,y\n");

    sandbox.write("all/out/part-00000", "1,x\n").write("all/out/_temporary/0/part-00001", "1,y");
    sandbox.write("days/day=1/part-00000", "1,x\n").write("days/_temporary/0/part-00001", "1,y");
    let unfinished = [
        "'all/out/part-*'",
        "'all/*/part-00000'",
        "'all/**/part-*'",
        "all",
        "'days/*/part-*'",
        "days/day=1",
    ];
    for records in unfinished {
        sandbox.each_fails(&readings(records), &["has not finished", "_temporary"]);
    }
    sandbox.write("all/out/_SUCCESS", "").write("days/_SUCCESS", "");
    for records in unfinished {
        sandbox.run(&format!("mrjoin join S {records} --no-partitions")).prints("1\ta\t1,x\n");
    }
}

#[test]
fn one_stream_under_two_names_is_refused() {
    let sandbox = Sandbox::with_sides("1,a\n", "");
    sandbox.run("mkfifo fifo; ln -s fifo link").succeeds();
    for script in [
        "mrjoin join /dev/stdin - < S",
        "mrjoin join /dev/stdin - --runner sort < S",
        "cat S | mrjoin join - /dev/fd/0",
        "cat S | mrjoin join /dev/fd/3 /proc/self/fd/0 3<&0",
        "mrjoin join fifo ./link",
        "mrjoin prepare '{fifo,link}' -o out",
        "cat S | record-mapper --stations /dev/stdin",
    ] {
        sandbox.run(script).fails_naming(&["only once", "save it to a file"]);
    }
    sandbox.run("mrjoin join S - < S").prints("1\ta\t1,a\n");
}

#[test]
fn an_input_that_changes_during_the_run_stops_it() {
    let sandbox = Sandbox::with_sides("", "1,x\n");
    sandbox.run("mkdir in; mkfifo in/z").succeeds();
    for change in [
        "echo 1,b > new; mv new in/s",
        ": > in/s",
        "echo 2,b >> in/s",
        "touch -r in/s then; sleep 0.02; echo 1,b 1<> in/s; touch -r then in/s",
    ] {
        for command in [
            "mrjoin join in/s in/z -o out",
            "mrjoin join in/s in/z -o out --runner sort",
            "mrjoin prepare in -o out",
            "mrjoin prepare in -o out --runner sort",
            "record-mapper --stations in < R",
        ] {
            // The pipe opens once the inputs have been listed, and ends after the change.
            let script = format!("echo 1,a > in/s; {{ {change}; cat R; }} > in/z & {command}");
            sandbox.run(&script).fails_naming(&["in/s changed"]);
            assert!(!sandbox.path("out").exists(), "{script}");
        }
    }
    sandbox.run("mrjoin join in/s R").prints("1\tb\t1,x\n");
    // The mapper cannot finish before its output has been read.
    sandbox.write("R", routes::lines(600_000, |n| format!("{n},some padding")));
    let script = "record-mapper --threads 1 < R | { head -c 1; : > R; cat; } > /dev/null
        exit $PIPESTATUS";
    sandbox.run(script).fails_naming(&["stdin changed"]);
}

#[test]
fn zeros_may_pad_a_compressed_file() {
    for (extension, bytes) in compressed("1,x\n") {
        let sandbox = Sandbox::with_sides("1,a\n", "");
        let name = format!("R.{extension}");
        sandbox.write(&name, [&bytes[..], &[0; 3], &bytes, &vec![0; 300_000]].concat());
        sandbox.each_gives(&readings(&name), "1\ta\t1,x\n".repeat(2));
        sandbox.write(&name, [&bytes[..], &[0; 512], b"1,y\n"].concat());
        sandbox.run(&format!("mrjoin join S {name}")).fails_naming(&["corrupt"]);
    }
}

#[test]
fn a_long_zstd_window_is_read_within_the_memory() {
    let rows = routes::lines(3000, |n| format!("{n},{}", "x".repeat(1000)));
    let expected = format!("2999\ta\t2999,{}\n", "x".repeat(1000));
    for (window_log, window) in [(31, "2048 MB"), (27, "128 MB")] {
        // As `zstd --long` writes from a pipe, whose size it cannot know.
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(window_log).unwrap();
        encoder.write_all(rows.as_bytes()).unwrap();
        let sandbox = Sandbox::with_sides("2999,a\n", "");
        sandbox.write("R.zst", encoder.finish().unwrap());
        sandbox.each_gives(&readings("R.zst"), &expected);
        for records in ["R.zst", "- < R.zst"] {
            let join = format!("mrjoin join S {records} --memory");
            sandbox.run(&format!("{join} 4M")).fails_naming(&[window, "raise --memory"]);
            sandbox.run(&format!("{join} 8M")).prints(&expected);
        }
    }
}
