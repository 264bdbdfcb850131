//! `--runner hadoop`, and the local runner on HDFS.

use std::io::{self, Read};
use std::process::Stdio;
use std::sync::{Arc, mpsc};

use bstr::ByteSlice;
use mrjoin::{ErrorKind, Input, JoinOptions, Options, Output, Progress, Query, Runner};

use super::stage::{JOIN, Stage};
use crate::runners::{joined, stats, wrap_programs};
use crate::support::cluster::{DataNodeOutage, streaming_jar};
use crate::support::sorted_lines;

/// Nine tasks still fit in one JVM, and their ranges start within lines, CRLF pairs and characters.
const SMALL_SPLITS: &str = "-D mapreduce.job.maps=8";

fn every_strategy(io: &str) {
    let stage = Stage::new();
    let join = format!("{JOIN} --io {io} {SMALL_SPLITS} --strategy");
    stage.assert_like_local(&format!("{join} reduce"), "--how inner");
    stage.assert_like_local(&format!("{JOIN} --io {io} --reducers 2"), "--how full --format jsonl");
    stage.assert_like_local(&format!("{join} broadcast"), "--how inner --format jsonl");
    stage
        .run(&format!("mrjoin prepare $H/s.csv -o $H/s --reducers 2 --runner hadoop --io {io}"))
        .succeeds();
    stage.run("mrjoin prepare $H/r.csv -o $H/r --reducers 2").succeeds();
    stage.run("sed -i 1d s.csv r.csv").succeeds();
    for how in ["inner", "full"] {
        stage.assert_like_local(
            &format!("mrjoin join $H/s $H/r --runner hadoop --io {io}"),
            &format!("--how {how}"),
        );
        assert_eq!(stats(&stage.sandbox)["strategy"], "merge");
    }
    assert!(
        !stage
            .listing()
            .iter()
            .any(|path| path.contains_str(".mrjoin") || path.contains_str("_temporary"))
    );
}

#[test]
#[ignore = "needs the development cluster"]
fn every_strategy_with_streaming_io() {
    every_strategy("streaming");
}

#[test]
#[ignore = "needs the development cluster"]
fn every_strategy_with_direct_io() {
    every_strategy("direct");
}

#[test]
#[ignore = "needs the development cluster"]
fn ordered_rows_come_from_one_task_or_from_packed_lines() {
    let stage = Stage::after("sed -i '90,$d' s.csv");
    let flags = "--how left --sorted --order-by day:n";
    let expected = stage.run(&format!("mrjoin join s.csv r.csv {flags}")).succeeds().stdout;
    for way in ["", "--io streaming", "--io direct --reducers 1"] {
        stage.run(&format!("{JOIN} {flags} {way} -o $H/out --overwrite")).succeeds();
        assert_eq!(stage.folder.parts("out"), expected, "{way}");
    }
}

#[test]
#[ignore = "needs the development cluster"]
fn local_files_are_sent_and_the_result_is_fetched() {
    let stage = Stage::new();
    stage
        .run("mrjoin join s.csv r.csv --runner hadoop --strategy merge --reducers 1 -o out")
        .succeeds();
    assert_eq!(stage.run("cat out/part-*").rows(), joined(&stage.sandbox, "s.csv r.csv").0);
    assert_eq!(stage.run("ls -A out").rows(), ["_SUCCESS", "part-00000"]);
}

#[test]
#[ignore = "needs the development cluster"]
fn odd_paths_and_values_arrive_intact() {
    let stage = Stage::new();
    let name = r#"d="a b,\$x'\"北京[1]%20"; t="t m'p北""#;
    stage
        .run(&format!(r#"{name}; mkdir -p "up/$d" "$t"; cp ?.csv "up/$d"; ln -s $(which mrjoin) "$t"; hadoop fs -put up $H"#))
        .succeeds();
    let flags = r#"--how right --format text --fill "$d""#;
    let expected = stage.run(&format!("{name}; mrjoin join s.csv r.csv {flags}")).rows();
    for way in ["--io streaming --strategy reduce", "--io direct"] {
        let paths = r#""$H/up/$d/s.csv" "$H/up/$d/r.csv" -o "$H/up/$d/out" --temp-dir "$t""#;
        stage
            .run(&format!(
                "{name}; LC_ALL=C MRJOIN_TASK_BINARIES=$t mrjoin join {paths} {flags} --runner hadoop --overwrite {way}"
            ))
            .succeeds();
        assert_eq!(sorted_lines(stage.folder.parts("up/*/out")), expected, "{way}");
    }
}

#[test]
#[ignore = "needs the development cluster"]
fn hadoops_own_codec_is_read_in_either_io_mode() {
    let stage = Stage::new();
    let deflate = "-fs file:/// -jt local -D mapreduce.output.fileoutputformat.compress=true -D mapreduce.job.maps=1 -D stream.map.output=keyonlytext";
    let jar = streaming_jar();
    stage.run(&format!("hadoop jar {jar:?} {deflate} -input r.csv -output deflated -mapper cat -reducer NONE; hadoop fs -put deflated $H")).succeeds();
    let sides = "$H/s.csv $H/deflated --runner hadoop";
    for io in ["direct", "streaming"] {
        stage.assert_like_local(&format!("mrjoin join {sides} --io {io}"), "--how right");
    }
}

#[test]
#[ignore = "needs the development cluster"]
fn a_file_system_beyond_the_native_client_goes_through_java() {
    let stage = Stage::after("sed -i '9i bad' r.csv");
    let web = stage.folder.path("");
    let web = format!("webhdfs://localhost:9870{web}");
    let flags = "--record-columns 3 --max-bad-rows 1 --format text";
    stage
        .run(&format!("mrjoin join {web}s.csv {web}r.csv -o {web}out --runner hadoop {flags}"))
        .succeeds();
    assert_eq!(
        sorted_lines(stage.folder.parts("out")),
        joined(&stage.sandbox, &format!("s.csv r.csv {flags}")).0
    );
    assert_eq!(stage.run("hadoop fs -cat $H/out/_rejects/*").rows(), ["bad"]);
}

#[test]
#[ignore = "needs the development cluster"]
fn explained_commands_can_be_pasted() {
    let stage = Stage::new();
    stage.run("mrjoin explain $H/s.csv r.csv -o $H/out --format text --runner hadoop | sed '1,/^Commands/d' | bash -e").succeeds();
    assert_eq!(
        sorted_lines(stage.folder.parts("out")),
        joined(&stage.sandbox, "s.csv r.csv --format text").0
    );
}

#[test]
#[ignore = "needs the development cluster"]
fn composite_input_format_reads_prepared_parts() {
    let stage = Stage::new();
    stage
        .run("sed -i '/^,/d' ?.csv; mrjoin prepare s.csv -o $H/s && mrjoin prepare r.csv -o $H/r")
        .succeeds();
    let table =
        |name| format!(r#"tbl(org.apache.hadoop.mapred.KeyValueTextInputFormat,\"$H/{name}\")"#);
    let join = format!(
        "-D \"mapreduce.join.expr=inner({},{})\" -inputformat org.apache.hadoop.mapred.join.CompositeInputFormat",
        table("s"),
        table("r")
    );
    stage
        .run(&format!(
            "hadoop jar {:?} -jt local {join} -input $H/r -output $H/out -mapper cat -reducer NONE",
            streaming_jar()
        ))
        .succeeds();
    let pairs = stage.run(r#"mrjoin join s.csv r.csv --station-columns 1- --value-separator , | sed 's/\t/\t[/; s/$/]/'"#).rows();
    assert_eq!(sorted_lines(stage.folder.parts("out")), pairs);
}

#[test]
#[ignore = "needs the development cluster"]
fn a_failed_job_shows_the_tasks_message_and_leaves_nothing() {
    let stage = Stage::after("sed -i '800i short' r.csv");
    // A direct task leaves its message in a file; record-mapper's has to come from YARN's logs.
    for io in ["direct", "streaming"] {
        let outcome = stage
            .run(&format!("{JOIN} --format csv -o $H/out --io {io}"))
            .fails_naming(&["r.csv, line 800", "short"]);
        assert!(!outcome.stderr.contains_str("java."), "{outcome:?}");
        assert_eq!(stage.listing(), ["r.csv", "s.csv"]);
    }
}

#[test]
#[ignore = "needs the development cluster"]
fn ctrl_c_kills_the_job() {
    let stage = Stage::new();
    wrap_programs(&stage.sandbox, "touch \"$here/started\"; sleep 300");
    let interrupt =
        "until [ -e started ]; do kill -0 $! || exit; sleep 0.2; done; kill -INT $!; wait $!";
    let outcome =
        stage.run(&format!("MRJOIN_TASK_BINARIES=wrapped {JOIN} -o $H/out 2> log & {interrupt}"));
    assert_eq!(outcome.code, Some(130), "{}", stage.sandbox.read("log"));
    stage
        .run(
            "yarn application -status $(grep -o 'application_[0-9_]*' log) | grep 'State : KILLED'",
        )
        .succeeds();
    assert_eq!(stage.listing(), ["r.csv", "s.csv"]);
}

#[test]
#[ignore = "needs the development cluster"]
fn cancelling_the_librarys_run_kills_the_job() {
    let stage = Stage::new();
    wrap_programs(&stage.sandbox, "sleep 300");
    let mut options = Options {
        runner: Runner::Hadoop,
        program: Some(stage.sandbox.path("wrapped/mrjoin")),
        ..Options::default()
    };
    let (cancel, (sender, submitted)) = (options.cancel.clone(), mpsc::channel());
    options.on_progress = Some(Arc::new(move |progress| {
        if let Progress::Submitted(job) = progress {
            sender.send(job.replace("job_", "application_")).unwrap();
            cancel.cancel();
        }
    }));
    let input = |name| Input::new(stage.folder.uri(name));
    let query = Query::join(input("s.csv"), input("r.csv"), JoinOptions::default());
    let error = mrjoin::run(&query, Output::path(stage.folder.uri("out")), &options).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled, "{error}");
    let application = submitted.recv().unwrap();
    stage
        .run(&format!("yarn application -status {application} | grep 'State : KILLED'"))
        .succeeds();
    assert_eq!(stage.listing(), ["r.csv", "s.csv"]);
}

#[test]
#[ignore = "needs the development cluster"]
fn tasks_filter_and_select_and_send_back_the_keys_that_fail_a_check() {
    let stage = Stage::new();
    stage.sandbox.write("S", "id,name\n1,Oslo\n2,Rome\n").write("R", "id,temp\n1,4\n1,-5\n3,6\n");
    let join = "mrjoin join S R --runner hadoop --where 'temp > 0'";
    let flags = "--io streaming --validate m:1 --max-unmatched 1 --select temp,name --indicator";
    stage.run(&format!("{join} {flags}")).prints("temp,name,matched\n4,Oslo,both\n");
    stage
        .run(&format!("{join} --right-max-unmatched 0 -o $H/out"))
        .fails_naming(&["1 of 2 records", "`3`"]);
    stage
        .run("mrjoin join S R --runner hadoop --validate m:1 -o $H/out")
        .fails_naming(&["1 key is", "`1`"]);
    assert_eq!(stage.listing(), ["r.csv", "s.csv"]);
}

/// Runs a join with two malformed rows while `mischief` wraps each task, and checks that a second
/// attempt was made and that rows, counts, rejects and files are all exact.
fn survives(mischief: &str, flags: &str, parts: &[&str]) {
    let stage = Stage::after("sed -i -e '9i r9' -e '890i r890' r.csv");
    let attempt = "attempt=$mapreduce_task_attempt_id; touch \"$here/${attempt#attempt_*_*_}\"";
    wrap_programs(&stage.sandbox, &format!("{attempt}\n{mischief}"));
    stage.assert_like_local(
        &format!("MRJOIN_TASK_BINARIES=wrapped {JOIN} {flags}"),
        "--format jsonl --max-bad-rows 2",
    );
    stage.run("ls m_000000_1").succeeds();
    assert_eq!(stage.run("hadoop fs -cat $H/out/_rejects/*").rows(), ["r890", "r9"]);
    let others = ["out", "out/_SUCCESS", "out/_rejects", "out/_rejects/part-00000"];
    assert_eq!(stage.listing(), [&others, parts, &["r.csv", "s.csv"]].concat());
}

#[test]
#[ignore = "needs the development cluster"]
fn killed_attempts_are_retried_and_leave_no_trace() {
    // The attempt has written its files and counters by the time it dies. The first run is in uber
    // mode, so the driver must start again before Hadoop can retry.
    let die = "real || exit; [[ $attempt != *_000000_0 ]] || kill -KILL $$";
    survives(die, "--io direct -D mapreduce.job.maps=2", &["out/part-00000", "out/part-00001"]);
    survives(die, "--order-by 2", &["out/part-00000"]);
    let die_midway =
        "[[ $attempt != *_000000_0 ]] && { real; exit; }; head -n 50 | real; kill -KILL $$";
    survives(
        die_midway,
        "--io streaming --strategy reduce -D mapreduce.map.maxattempts=2",
        &["out/part-00000"],
    );
}

#[test]
#[ignore = "needs the development cluster"]
fn a_speculative_duplicate_leaves_no_trace() {
    let stall = "real || exit; [[ $attempt != *_m_000000_0 ]] || sleep 240";
    let flags =
        "--io direct --strategy reduce -D mapreduce.job.maps=2 -D mapreduce.map.speculative=true";
    survives(stall, flags, &["out/part-00000"]);
}

#[test]
#[ignore = "needs the development cluster"]
fn the_local_runner_needs_no_java_on_hdfs() {
    let stage = Stage::new();
    let expected = joined(&stage.sandbox, "s.csv r.csv").0;
    let no_java = "PATH=${PATH%%:*} HADOOP_HOME=/nowhere mrjoin";
    let by_default_name = format!("hdfs://{}", stage.folder.path("[r].csv"));
    assert_eq!(stage.run(&format!("{no_java} join s.csv '{by_default_name}'")).rows(), expected);
    stage.run(&format!("{no_java} join $H/s.csv r.csv -o $H/out.gz")).succeeds();
    stage
        .run(&format!("{no_java} join $H/s.csv $H/r.csv -o $H/out.gz"))
        .fails_naming(&["already exists"]);
    stage
        .run(&format!("{no_java} join s.csv $H/r.csv -o $H --overwrite"))
        .fails_naming(&["would replace"]);
    stage
        .run(&format!("{no_java} join s.csv <(cat r.csv; echo '1,\"') -o $H/out.gz --overwrite"))
        .fails_naming(&["quote"]);
    assert_eq!(stage.run("hadoop fs -text $H/out.gz").rows(), expected);
    assert_eq!(stage.listing(), ["out.gz", "r.csv", "s.csv"]);
}

#[test]
#[ignore = "needs the development cluster"]
fn rows_straddle_blocks_and_a_lost_datanode_is_an_error() {
    let stage = Stage::new();
    let make = "yes \"站2,$(printf '京%.0s' {1..100})\" | head -n 200000 > big";
    stage.run(&format!("{make}; hadoop fs -D dfs.blocksize=1m -put big $H")).succeeds();
    let checksum = |records| {
        stage.run(&format!("set -o pipefail; mrjoin join s.csv {records} | cksum")).rows()
    };
    assert_eq!(checksum("$H/big"), checksum("big"));

    let mut command =
        stage.sandbox.command(&format!("mrjoin join s.csv {}", stage.folder.uri("big")));
    let mut join = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // With its output unread, the join stops part of the way through the file.
    let mut rows = join.stdout.take().unwrap();
    rows.read_exact(&mut [0]).unwrap();
    let _outage = DataNodeOutage::begin();
    io::copy(&mut rows, &mut io::sink()).unwrap();
    let outcome = join.wait_with_output().unwrap();
    assert_eq!(outcome.status.code(), Some(1));
    assert!(
        outcome.stderr.contains_str("/big") && outcome.stderr.contains_str("DataNode"),
        "{}",
        outcome.stderr.as_bstr()
    );
}
