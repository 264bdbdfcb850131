//! Files that other libraries write, and what they read in ours.

use bstr::ByteSlice;

use super::{RUNS, TOOLS};
use crate::support::Sandbox;

fn with_files(command: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{TOOLS} {command}")).succeeds();
    sandbox
}

#[test]
#[ignore = "needs tests/warehouse/tools/requirements.txt"]
fn random_tables_in_each_format_join_as_a_nested_loop_does() {
    for (seed, run) in RUNS.into_iter().enumerate() {
        let sandbox = with_files(&format!("tables {seed}"));
        let formats = [["parquet", "parquet"], ["orc", "avro"], ["avro", "orc"]];
        for ([look, main], how) in
            formats.into_iter().zip(["inner", "right", "full"].into_iter().cycle().skip(seed))
        {
            let join = format!(
                "mrjoin join look.{look} main.{main} --how {how} {run} -o out.parquet --overwrite"
            );
            sandbox.run(&format!("{join} && {TOOLS} joined out.parquet {how}")).succeeds();
        }
    }
}

#[test]
#[ignore = "needs tests/warehouse/tools/requirements.txt"]
fn a_lookup_copies_the_chunks_of_rows_that_come_out_once() {
    for (seed, command, how, codec) in [
        (0, "join look.parquet main.parquet --how right", "right", "GZIP"),
        (2, "enrich main.parquet --with look.orc --on id", "right", "GZIP"),
        (4, "enrich main.parquet --with look.avro --on id --threads 1", "right", "GZIP"),
        (6, "enrich main.parquet --with look.parquet --on id --max-bad-rows 1", "right", "ZSTD"),
        (8, "join main.parquet look.parquet", "inner", "ZSTD"),
        (1, "enrich main.orc --with look.parquet --on id --many", "right", "ZSTD"),
    ] {
        let sandbox = with_files(&format!("tables {seed}"));
        let script = format!(
            "mrjoin {command} -o out.parquet --compression zstd && {TOOLS} joined out.parquet {how} && {TOOLS} codecs out.parquet"
        );
        let codecs = sandbox.run(&script).succeeds().stdout;
        for line in [
            "look_word ZSTD".to_owned(),
            format!("main_word {codec}"),
            format!("main_pair.b {codec}"),
        ] {
            assert!(codecs.contains_str(&line), "{command}: no {line} in {codecs}");
        }
    }
}

#[test]
#[ignore = "needs tests/warehouse/tools/requirements.txt"]
fn an_enrichment_keeps_its_types_through_a_shuffle() {
    let sandbox = with_files("tables 0");
    for run in [
        "--runner sort",
        "--runner sort --strategy reduce --reducers 2",
        "--memory 1K --reducers 1",
    ] {
        let enrich = format!(
            "mrjoin enrich main.parquet --with look.parquet --on id {run} -o out.parquet --overwrite"
        );
        sandbox.run(&format!("{enrich} && {TOOLS} joined out.parquet right")).succeeds();
    }
}

#[test]
#[ignore = "needs tests/warehouse/tools/requirements.txt"]
fn unusual_types_come_back_equal() {
    let sandbox = with_files("unusual");
    sandbox.write("ids.csv", "id,name\n1,a\n2,b\n3,c\n");
    sandbox.run("mrjoin join flat.parquet ids.csv --select id,name -o ids.parquet").succeeds();
    for flags in ["", "--max-bad-rows 1"] {
        for tables in ["unusual.parquet --with ids.csv", "ids.parquet --with unusual.parquet"] {
            let enrich =
                format!("mrjoin enrich {tables} --on id {flags} -o out.parquet --overwrite");
            sandbox
                .run(&format!("{enrich} && {TOOLS} same out.parquet unusual.parquet"))
                .succeeds();
        }
    }
    let to_text = "mrjoin enrich flat.parquet --with ids.csv --on id -o out.csv";
    sandbox.run(&format!("{to_text} && {TOOLS} as-text out.csv flat.parquet")).succeeds();
}

#[test]
#[ignore = "needs tests/warehouse/tools/requirements.txt"]
fn workbooks_and_archives_are_read_as_their_text() {
    let sandbox = with_files("unusual");
    let expected = "id,name,day,note\n1,Oslo,2024-02-29,\"a, b\"\n";
    for inputs in ["names.csv.xz one.xlsx", "names.zip two.xlsx --sheet days"] {
        assert_eq!(sandbox.run(&format!("mrjoin join {inputs}")).succeeds().stdout, expected);
    }
    let late = sandbox.run("mrjoin join names.zip one.xlsx --how right-anti").succeeds();
    assert_eq!(late.stdout, "id,day,note\n2,2024-03-01 09:30:00,\n");
    sandbox.run("mrjoin join names.zip two.xlsx").fails_naming(&[
        "two.xlsx",
        "Days, Notes",
        "--sheet",
    ]);
    sandbox.run("mrjoin join several.zip one.xlsx").fails_naming(&["several.zip"]);
}

#[test]
#[ignore = "needs tests/warehouse/tools/requirements.txt"]
fn a_damaged_file_is_named_and_never_gives_fewer_rows() {
    let (sandbox, mut random) = (with_files("tables 0"), fastrand::Rng::with_seed(1));
    for format in ["parquet", "orc", "avro"] {
        let (whole, name) = (sandbox.read(format!("look.{format}")), format!("bad.{format}"));
        let join = format!(
            "timeout 20 mrjoin join main.parquet {name} --how right-anti --key id --where 'left.id<0' --format jsonl"
        );
        for round in 0..30 {
            let (mut bytes, at) = (whole.to_vec(), random.usize(..whole.len()));
            let is_cut = round % 3 == 0;
            if is_cut {
                bytes.truncate(at)
            } else {
                bytes[at] ^= random.u8(1..)
            }
            let outcome = sandbox.write(&name, bytes).run(&join);
            // Not every byte is covered by a checksum, so some changes leave a valid file.
            if outcome.code == Some(0) && !is_cut {
                assert_eq!(outcome.stdout.lines().count(), 300, "{name}, byte {at}");
            } else {
                assert!(!outcome.stderr.contains_str("panicked"), "{outcome:#?}");
                outcome.fails_naming(&[&name]).exits_with(1);
            }
        }
    }
}
