//! The binaries under the environment that Hadoop gives a task.

use bstr::ByteSlice;

use crate::support::Sandbox;

const GROUPING: &str = "stream_num_map_output_key_fields=2 mapreduce_job_reduces=1";
const PARTITIONER: &str =
    "mapred_partitioner_class=org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";
const MAP: &str = "mapreduce_task_ismap=true mapreduce_map_input_file=hdfs://nn/data/R";
const REDUCE: &str = "mapreduce_task_ismap=false";
const LF: &str = "textinputformat_record_delimiter=$'\\n'";

#[test]
fn tasks_report_counters_and_status() {
    let sandbox = Sandbox::with_sides("1,a\n1,b\n", "1,x\n\n2,y\n");
    sandbox.run(&format!("{MAP} {GROUPING} record-mapper < R")).notes(&[
        "reporter:status:",
        "reporter:counter:mrjoin,Records read,3\n",
        "reporter:counter:mrjoin,Records skipped,1\n",
    ]);
    let mapped = "{ station-mapper < S; record-mapper < R; } | LC_ALL=C sort";
    let outcome = sandbox.run(&format!("{mapped} | {REDUCE} {GROUPING} join-reducer")).notes(&[
        "reporter:status:",
        "reporter:counter:mrjoin,Records unmatched,1\n",
        "reporter:counter:mrjoin,Duplicate station keys,1\n",
        "reporter:counter:mrjoin,Rows written,2\n",
    ]);
    assert!(outcome.stderr.lines().all(|line| line.starts_with(b"reporter:")));
}

#[test]
fn status_goes_on_while_the_stations_are_awaited() {
    let sandbox = Sandbox::with_sides("1,a\n", "1,x\n");
    let script =
        format!("{MAP} mapreduce_job_reduces=0 record-mapper --stations <(sleep 11; cat S) < R");
    let outcome = sandbox.run(&script).prints("1\ta\t1,x\n");
    assert!(outcome.stderr.find_iter("reporter:status:").count() >= 2, "{outcome:?}");
}

#[test]
fn settings_that_would_separate_the_sides_name_the_option_to_add() {
    let sandbox = Sandbox::with_sides("", "");
    let two = "stream_num_map_output_key_fields=2 mapreduce_job_reduces=2";
    let options = "mapreduce_partition_keypartitioner_options=-k1,1";
    for task in [format!("{MAP} station-mapper"), format!("{REDUCE} join-reducer")] {
        for (settings, phrase) in [
            ("mapreduce_job_reduces=1".to_owned(), "stream.num.map.output.key.fields=2"),
            (format!("{two} {options}"), "-partitioner"),
            (format!("{two} {PARTITIONER}"), "-k1,1"),
        ] {
            sandbox.run(&format!("{settings} {task} < S")).fails_naming(&[phrase]);
        }
        sandbox.run(&format!("{two} {options} {PARTITIONER} {task} < S")).prints("");
    }
    let ordered = format!("{MAP} {GROUPING} record-mapper --order-by 2 < R");
    sandbox.run(&ordered).fails_naming(&["stream.num.map.output.key.fields=3"]);
    sandbox.run(&format!("{ordered} --pack")).succeeds();
    sandbox
        .run(&format!("{} --pack", ordered.replace("fields=2", "fields=3")))
        .fails_naming(&["key.fields=2"]);
}

#[test]
fn only_the_split_at_offset_zero_loses_its_first_lines() {
    let sandbox = Sandbox::with_sides("id,n\n1,a\n", "Title\nid,v\n1,5\n1,6\n");
    sandbox.run("mrjoin job S R --key id --format csv > job").succeeds();
    let (first, later) =
        (format!("{MAP} {GROUPING}"), format!("{MAP} {GROUPING} mapreduce_map_input_start=15"));
    let script = format!(
        "{{ {first} station-mapper --job job < S; head -3 R | {first} record-mapper --job job; \
         tail -1 R | {later} record-mapper --job job; }} | LC_ALL=C sort | join-reducer --job job"
    );
    sandbox.run(&script).prints("id,n,v\n1,a,5\n1,a,6\n");
    let by_number = sandbox.run(&format!("tail -1 R | {later} record-mapper --header --skip 1"));
    by_number.prints("1\t1\t1,6\n");
    sandbox.run(&format!("tail -1 R | {later} record-mapper --key id")).fails_naming(&["--job"]);
}

#[test]
fn a_split_gives_the_right_rows_or_an_error() {
    let sandbox = Sandbox::new();
    for (split, settings, flags, phrases) in [
        ("1,\"a\n", LF, "--max-bad-rows 9", &["hdfs://nn/data/R", "end of the split"][..]),
        ("1,\"a\nb\"\n", "", "", &["textinputformat.record.delimiter"]),
        ("1,a\n2\n", "mapreduce_map_input_start=700", "--columns 2", &["line 2 after byte 700"]),
        ("1,a\n", "", "--rejects bad", &["--rejects"]),
    ] {
        let script = format!("{MAP} {GROUPING} {settings} record-mapper {flags} < R");
        sandbox.write("R", split).run(&script).fails_naming(phrases);
    }
}

#[test]
fn output_that_hadoop_would_alter_is_refused() {
    let sandbox = Sandbox::with_sides("1,\"a\rb\"\n", "1,x\n");
    let reduce = |settings: &str, flags: &str| {
        sandbox.run(&format!(
            "{{ station-mapper < S; record-mapper < R; }} | {REDUCE} {GROUPING} {settings} join-reducer {flags}"
        ))
    };
    reduce("", "").fails_naming(&["carriage return", "--format tsv"]);
    reduce("", "--format jsonl").fails_naming(&["stream.reduce.output=keyonlytext"]);
    reduce("stream_reduce_output=keyonlytext", "--format tsv").prints("1\ta\\rb\tx\n");
}

#[test]
fn a_broadcast_task_refuses_what_it_cannot_know() {
    let sandbox = Sandbox::with_sides("1,a\n", "1,x\n");
    let task = format!("{MAP} mapreduce_job_reduces=0 record-mapper --stations S < R");
    for how in ["left", "full", "left-semi", "left-anti"] {
        sandbox.run(&format!("{task} --how {how}")).fails_naming(&["cannot broadcast", how]);
    }
    assert!(!sandbox.run(&task).succeeds().stderr.contains_str("Stations matched"));
}

#[test]
fn notices_reach_every_reducer() {
    let sandbox = Sandbox::with_sides("", "id,v\n");
    let script = format!(
        "{MAP} stream_num_map_output_key_fields=2 mapreduce_job_reduces=7 {PARTITIONER} \
         mapreduce_partition_keypartitioner_options=-k1,1 record-mapper --header < R"
    );
    let reducer_of = |line: &bstr::BString| {
        let key = line.split_str("\t").next().unwrap();
        let hash = key
            .iter()
            .fold(0i32, |hash, &byte| hash.wrapping_mul(31).wrapping_add(i32::from(byte as i8)));
        (hash & i32::MAX) % 7
    };
    let mut reached: Vec<_> = sandbox.run(&script).rows().iter().map(reducer_of).collect();
    reached.sort_unstable();
    assert_eq!(reached, [0, 1, 2, 3, 4, 5, 6]);
}

#[test]
fn settings_that_let_hadoop_lose_rows_stop_every_task() {
    let sandbox = Sandbox::with_sides("", "");
    for task in [
        format!("{MAP} {GROUPING} station-mapper"),
        format!("{MAP} mapreduce_job_reduces=0 record-mapper --stations R"),
        format!("{REDUCE} {GROUPING} join-reducer"),
    ] {
        for (setting, remedy) in [
            ("mapreduce_map_failures_maxpercent=50", "mapreduce.map.failures.maxpercent=0"),
            ("mapred_max_reduce_failures_percent=5", "mapreduce.reduce.failures.maxpercent=0"),
            ("mapred_skip_map_max_skip_records=1", "mapreduce.map.skip.maxrecords=0"),
            (
                "mapred_linerecordreader_maxlength=80",
                "mapreduce.input.linerecordreader.line.maxlength=2147483647",
            ),
            ("stream_non_zero_exit_is_failure=false", "stream.non.zero.exit.is.failure=true"),
        ] {
            sandbox.run(&format!("{setting} {task} < S")).fails_naming(&[&format!("-D {remedy}")]);
            sandbox.run(&format!("{} {task} < S", remedy.replace('.', "_"))).prints("");
        }
    }
}

#[test]
fn an_input_format_that_passes_its_keys_stops_the_mapper() {
    let sandbox = Sandbox::with_sides("1,a\n", "1,x\n");
    let map = |format: &str, ignore_key: &str| {
        sandbox.run(&format!(
            "{MAP} {GROUPING} mapred_input_format_class=org.apache.hadoop.mapred.{format}InputFormat \
             stream_map_input_ignoreKey={ignore_key} record-mapper < R"
        ))
    };
    for (format, ignore_key) in [
        ("lib.NLine", ""),
        ("lib.CombineText", "false"),
        ("Text", "FALSE"),
        ("SequenceFileAsText", ""),
        ("KeyValueText", "true"),
    ] {
        map(format, ignore_key).fails_naming(&["stream.map.input.ignoreKey"]);
    }
    for (format, ignore_key) in
        [("lib.NLine", "true"), ("Text", ""), ("SequenceFileAsText", "false")]
    {
        map(format, ignore_key).prints("1\t1\t1,x\n");
    }
}

#[test]
fn a_hand_built_job_fails_until_its_remedy_is_followed() {
    let sandbox = Sandbox::with_sides("1,a\n", "1,x\n");
    let job = |options: &str, format: &str| {
        sandbox.run(&format!(
            "mrjoin streaming {options} -files S -input R -output out {format} \
             -mapper 'record-mapper --stations S' -reducer NONE && cat out/part-*"
        ))
    };
    job("-D stream.non.zero.exit.is.failure=false", "")
        .fails_naming(&["-D stream.non.zero.exit.is.failure=true"]);
    let by_lines = "-inputformat org.apache.hadoop.mapred.lib.NLineInputFormat";
    job("", by_lines).fails_naming(&["-D stream.map.input.ignoreKey=true"]);
    job("-D stream.map.input.ignoreKey=true", by_lines).prints("1\ta\t1,x\n");
}
