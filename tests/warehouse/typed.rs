//! Typed rows, from JSON lines and from the Parquet that is made of them.

use super::RUNS;
use crate::support::{Sandbox, sorted_lines};

const STATIONS: &str = r#"{"id":7,"name":"Oslo","height":23.5,"tags":["a",null]}
{"name":"","id":8,"open":true}
{"id":null,"name":"nowhere"}
"#;

/// `S.jsonl`, the same as `S.parquet`, and `R.csv`.
fn tables() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("S.jsonl", STATIONS)
        .write("R.csv", "id,temp\n007,1\n8.0,\n9,3\n")
        .write("none.csv", "id\n");
    sandbox.run("mrjoin join S.jsonl none.csv --how left-anti -o S.parquet").succeeds();
    sandbox
}

#[test]
fn a_typed_key_meets_text_by_value_and_cells_keep_their_types() {
    let expected = r#"{"id":7,"name":"Oslo","height":23.5,"tags":["a",null],"open":null,"temp":"1"}
{"id":8,"name":"","height":null,"tags":null,"open":true,"temp":""}
{"id":"9","name":null,"height":null,"tags":null,"open":null,"temp":"3"}
"#;
    let sandbox = tables();
    for (stations, run) in
        ["S.jsonl", "S.parquet"].into_iter().flat_map(|it| RUNS.map(|run| (it, run)))
    {
        let join =
            format!("mrjoin join {stations} R.csv --how right {run} -o out.jsonl --overwrite");
        assert_eq!(
            sandbox.run(&format!("{join} && cat out.jsonl/part-*")).rows(),
            sorted_lines(expected),
            "{join}"
        );
    }
}

#[test]
fn csv_tells_an_empty_string_from_a_null() {
    let joined = tables().run("mrjoin join S.parquet R.csv").succeeds();
    let expected =
        "id,name,height,tags,open,temp\n7,Oslo,23.5,\"[\"\"a\"\",null]\",,1\n8,\"\",,,true,\n";
    assert_eq!(joined.stdout, expected);
}

#[test]
fn strings_are_data_whatever_they_spell() {
    let sandbox = Sandbox::with_sides(
        "{\"k\":\"NA\"}\n{\"k\":\"1.0\"}\n{\"k\":\"k\"}\n",
        "{\"k\":\"NA\"}\n{\"k\":\"1\"}\n{\"k\":\"k\"}\n",
    );
    assert_eq!(sandbox.run("mrjoin join S R").succeeds().stdout, "k\nNA\nk\n");
}

#[test]
fn a_lookup_in_parquet_gives_the_rows_that_text_does() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let main: String =
        (0..40_000).map(|at| format!("{{\"id\":{},\"at\":{at}}}\n", random.u32(..3000))).collect();
    let look: String =
        (0..4000).map(|at| format!("{},{},n{at}\n", random.u32(..2000), at * 10)).collect();
    sandbox
        .write("main.jsonl", main)
        .write("look.csv", format!("id,since,name\n{look}"))
        .write("none.csv", "id\n");
    sandbox
        .run("mrjoin join main.jsonl none.csv --how left-anti --memory 8M -o main.parquet")
        .succeeds();
    for rule in
        ["--many", "--many --required", "--asof at=since", "--asof at=since --where 'since>9000'"]
    {
        let enrich = |main| format!("mrjoin enrich {main} --with look.csv --on id {rule}");
        let script = format!(
            "{} -o out.parquet --overwrite && mrjoin join out.parquet none.csv --how left-anti",
            enrich("main.parquet")
        );
        assert_eq!(
            sandbox.run(&script).rows(),
            sandbox.run(&enrich("main.jsonl")).rows(),
            "{rule}"
        );
    }
}

#[test]
fn a_format_is_known_by_its_contents_and_a_pipe_by_its_flag() {
    let sandbox = tables();
    let expected = sandbox.run("mrjoin join S.parquet R.csv").rows();
    for script in [
        "cp S.parquet 000000_0 && mrjoin join 000000_0 R.csv",
        "cat S.parquet | mrjoin join - R.csv --left-input-format parquet",
        "gzip <S.jsonl >S.gz && mrjoin join S.gz R.csv",
        "mrjoin prepare S.parquet -o prepared --reducers 2 && mrjoin join prepared R.csv",
    ] {
        assert_eq!(sandbox.run(script).rows(), expected, "{script}");
    }
}

#[test]
fn explain_shows_the_types_and_the_first_rows() {
    let explained = tables()
        .run("mrjoin explain S.parquet S.jsonl -o out.parquet")
        .succeeds()
        .stdout
        .to_string();
    assert!(
        explained.contains("5 typed columns; key `id` as int64")
            && explained.contains("7,Oslo,23.5"),
        "{explained}"
    );
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    let sandbox = tables();
    for (script, phrase) in [
        ("mrjoin join S.parquet R.csv -o out.parquet --fill x", "--fill"),
        ("mrjoin join S.parquet R.csv -o out.parquet.gz", "--compression"),
        ("mrjoin join S.parquet R.csv --compression zstd", "is for Parquet"),
        ("mrjoin join S.parquet R.csv --format parquet --runner sort", "-o"),
        ("mrjoin join R.csv S.parquet --runner sort --io streaming", "typed columns"),
        ("mrjoin job S.parquet R.csv", "typed columns"),
        ("join-reducer --format parquet </dev/null", "only lines"),
        ("station-mapper <S.parquet", "Parquet"),
        ("station-mapper <S.jsonl", "JSON lines"),
        (r"printf 'ORC\x11\0\0\n\x06\x12\x04\x08\x05P\0' | station-mapper", "ORC"),
        (r"printf 'Obj\x01\x04\x16avro.schema' | station-mapper", "Avro"),
        ("head -c 300 S.parquet >cut.parquet; mrjoin join cut.parquet R.csv", "cut.parquet"),
        ("head -c 70 S.jsonl >cut.jsonl; mrjoin join cut.jsonl R.csv", "cut.jsonl"),
        ("mkdir -p delta/_delta_log; cp S.parquet delta; mrjoin join delta R.csv", "Delta"),
        (
            "mkdir -p acid/delta_0000001_0000001_0000; cp S.parquet acid/delta*; mrjoin join acid R.csv",
            "Hive",
        ),
        (
            "mkdir -p ice/{data,metadata}; cp S.parquet ice/data; echo {} >ice/metadata/v1.metadata.json; mrjoin join ice R.csv",
            "Iceberg",
        ),
        ("mrjoin join ice/data R.csv", "Iceberg"),
    ] {
        sandbox.run(script).fails_naming(&[phrase]);
    }
}
