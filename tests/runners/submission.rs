//! `--runner hadoop` against stand-ins for `hadoop` and `yarn`.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::{assert_tidy, joined, with_tables, write_script};
use crate::support::Sandbox;

const JOIN: &str =
    "unset HADOOP_CONF_DIR HADOOP_STREAMING_JAR; export HADOOP_HOME=$PWD/home here=$PWD
    mrjoin join s.csv r.csv --runner hadoop --temp-dir . -o out";

/// `hadoop` records its words, names a job, and then runs `body`.
fn with_hadoop(body: &str) -> Sandbox {
    let sandbox = with_tables();
    let record = "printf '%s\\n' \"$@\" > \"$here/words\"; echo 'INFO mapreduce.Job: Running job: job_1_0007' >&2";
    write_script(&sandbox, "home/bin/hadoop", &format!("{record}\n{body}"));
    write_script(
        &sandbox,
        "home/bin/yarn",
        "echo \"$@\" >> \"$here/yarn-calls\"; echo LogType:stderr; cat \"$here/task-log\" || true",
    );
    sandbox
        .write("home/share/hadoop/tools/lib/hadoop-streaming-9.9.jar", "")
        .write("home/etc/hadoop/unused", "");
    sandbox
}

const RUN_IN_HARNESS: &str = "shift 2; exec mrjoin streaming \"$@\"";
const FAIL: &str = "echo 'Error: java.lang.RuntimeException: subprocess failed with code 1
\tat org.apache.hadoop.streaming.PipeMapRed
Job job_1_0007 failed with state FAILED due to: Task failed task_1_0007_m_000000
ERROR streaming.StreamJob: Job not successful!' >&2; exit 1";

#[test]
fn the_jar_is_found_and_generic_options_come_first() {
    let sandbox = with_hadoop(RUN_IN_HARNESS);
    let outcome = sandbox
        .run(&format!("{JOIN} --strategy reduce -D 'a=b c$北' -D mapreduce.task.io.sort.mb=77"))
        .succeeds();
    assert!(
        outcome.stderr.contains_str("job_1_0007") && outcome.stderr.contains_str("902 read"),
        "{outcome:?}"
    );
    assert_eq!(sandbox.run("cat out/part-*").rows(), joined(&sandbox, "s.csv r.csv").0);
    let words = sandbox.read("words");
    let words: Vec<_> = words.lines().map(|word| word.to_str().unwrap()).collect();
    assert!(words[0] == "jar" && words[1].ends_with("hadoop-streaming-9.9.jar"));
    let (generic, rest) = words.split_at(words.iter().position(|&word| word == "-input").unwrap());
    assert!(generic.contains(&"a=b c$北") && generic.contains(&"-files") && !rest.contains(&"-D"));
    let sort_buffers: Vec<_> = generic.iter().filter(|word| word.contains("sort.mb")).collect();
    assert_eq!(sort_buffers, [&"mapreduce.task.io.sort.mb=77"]);
    assert_tidy(&sandbox);
}

#[test]
fn a_missing_hadoop_or_jar_is_named_with_its_remedy() {
    let sandbox = with_hadoop(RUN_IN_HARNESS);
    sandbox
        .run(&format!("rm -r home/share; unset HADOOP_MAPRED_HOME; {JOIN}"))
        .fails_naming(&["HADOOP_STREAMING_JAR"]);
    sandbox.run(&format!("rm -r home; PATH=${{PATH%%:*}}; {JOIN}")).fails_naming(&["HADOOP_HOME"]);
}

#[test]
fn a_failure_shows_the_tasks_own_message_and_no_trace() {
    let sandbox = with_hadoop(FAIL);
    for (log, cause) in [
        (
            "log4j:WARN noise\nmrjoin: r.csv, line 9: it has 1 column\n",
            "r.csv, line 9: it has 1 column",
        ),
        (
            "./mrjoin: /lib64/libc.so.6: version `GLIBC_2.34' not found\n",
            "too new for the node's glibc",
        ),
        ("", "yarn logs -applicationId application_1_0007"),
    ] {
        let outcome = sandbox.write("task-log", log).run(JOIN).fails_naming(&[cause]);
        assert!(!outcome.stderr.contains_str("at org.apache") && !sandbox.path("out").exists());
        assert_tidy(&sandbox);
    }
}

#[test]
fn a_task_that_dies_in_uber_mode_gets_containers() {
    let uber = format!(
        "if [[ $* == *ubertask.enable=true* ]]; then echo NUM_FAILED_UBERTASKS=1; {FAIL}; fi"
    );
    let sandbox = with_hadoop(&format!("{uber}\n{RUN_IN_HARNESS}"));
    assert!(sandbox.run(JOIN).succeeds().stderr.contains_str("starting again"));
    assert_eq!(sandbox.run("cat out/part-*").rows(), joined(&sandbox, "s.csv r.csv").0);
}

#[test]
fn a_job_without_counters_is_not_taken_on_trust() {
    let sandbox = with_hadoop("shift 2; mrjoin streaming \"$@\" 2> /dev/null");
    sandbox.run(JOIN).fails_naming(&["no counters"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn ctrl_c_kills_the_job_even_if_it_has_closed_stderr() {
    let sandbox = with_hadoop("exec sleep 100");
    let outcome = sandbox.run(&format!("{JOIN} 2> >(grep -qm 1 Running; exec <&-; touch running) & until [ -e running ]; do kill -0 $! || exit; sleep 0.02; done; kill -INT $!; wait $!"));
    assert_eq!(outcome.code, Some(130), "{outcome:?}");
    assert_eq!(sandbox.read("yarn-calls"), "application -kill application_1_0007\n");
    assert_tidy(&sandbox);
}

/// The words that `hadoop` was last given.
fn words(sandbox: &Sandbox) -> Vec<String> {
    sandbox.read("words").to_string().lines().map(String::from).collect()
}

#[test]
fn the_sites_settings_are_overruled_or_refused_if_final() {
    let sandbox = with_hadoop(RUN_IN_HARNESS);
    for (name, value, overruled) in [
        ("mapreduce.map.failures.maxpercent", "50", "mapreduce.map.failures.maxpercent=0"),
        ("mapred.max.reduce.failures.percent", "50", "mapreduce.reduce.failures.maxpercent=0"),
        (
            "mapred.textoutputformat.separator",
            ",",
            "mapreduce.output.textoutputformat.separator=\t",
        ),
        ("textinputformat.record.delimiter", "|", "textinputformat.record.delimiter="),
    ] {
        let join = |is_final: bool| {
            let property =
                format!("<name>{name}</name><value>{value}</value><final>{is_final}</final>");
            let site = format!("<configuration><property>{property}</property></configuration>");
            sandbox.write("home/etc/hadoop/mapred-site.xml", site);
            sandbox.run(&format!("{JOIN} --io streaming --strategy reduce --overwrite"))
        };
        join(true).fails_naming(&[name, "final"]);
        join(false).succeeds();
        assert!(words(&sandbox).contains(&overruled.into()), "{name}");
    }
}

#[test]
fn a_job_that_succeeds_with_none_of_its_tasks_is_a_failure() {
    let counters = r"Counters: 1\n\tJob Counters \n\t\tFailed map tasks=4\n";
    let sandbox = with_hadoop(&format!(
        "echo 'mrjoin: the task refuses' >&2; printf 'INFO mapreduce.Job: {counters}' >&2"
    ));
    sandbox.run(JOIN).fails_naming(&["the task refuses", "failures.maxpercent"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn no_two_shipped_files_have_one_name() {
    let sandbox = with_hadoop(RUN_IN_HARNESS);
    sandbox.write("r.csv", "1,x\n2,y\n");
    sandbox.write("dt=1/000000_0", "1,a\n").write("_c0=2/000000_0", "2,b\n");
    sandbox.write("dt=1/mrjoin", "1,a\n").write("dt=1/1-task.json", "2,b\n");
    for stations in ["{dt=1,_c0=2}/000000_0", "dt=1/{mrjoin,1-task.json}"] {
        for way in ["broadcast --io direct", "broadcast --io streaming", "reduce --io streaming"] {
            let join = JOIN.replace("s.csv", &format!("'{stations}'"));
            let outcome = sandbox
                .run(&format!("{join} --strategy {way} --no-partitions --overwrite && cat out/p*"));
            assert_eq!(outcome.rows(), ["1\ta\t1,x", "2\tb\t2,y"], "{stations} {way}");
            let words = words(&sandbox);
            let files = words.iter().skip_while(|word| *word != "-files").nth(1).unwrap();
            let names: Vec<_> = files.split(',').map(|it| it.rsplit(['/', '#']).nth(1)).collect();
            assert_eq!(names.len(), BTreeSet::from_iter(&names).len(), "{files}");
        }
    }
}

#[test]
fn java_is_not_let_to_cut_bzip2() {
    let sandbox = with_hadoop(RUN_IN_HARNESS);
    let join = JOIN.replace("r.csv", "r.csv.bz2");
    sandbox.run(&format!("bzip2 r.csv; {join} --io streaming -D mapreduce.job.maps=8")).succeeds();
    let least =
        words(&sandbox).iter().find_map(|it| it.split_once("split.minsize=")?.1.parse().ok());
    assert!(least >= Some(sandbox.read("r.csv.bz2").len()), "{least:?}");
}

#[test]
fn a_part_that_java_would_not_decode_is_refused() {
    for (part, bytes, phrase) in [
        ("r/1.xz", &b"\xfd7zXZ\0...."[..], "no codec"),
        ("r/1.lzo", b"\x89LZO\0....", "lzo format"),
        ("r/1.lz4", b"\x04\x22\x4d\x18....", "no codec"),
    ] {
        let sandbox = with_hadoop(RUN_IN_HARNESS);
        // Among many, so that it is not one of those that show the layout.
        for number in 0..40 {
            sandbox
                .write(format!("r/0{number}"), "1,x\n1,z\n")
                .write(format!("r/2{number}"), "2,y\n");
        }
        sandbox.write(part, bytes);
        sandbox
            .run(&(JOIN.replace("r.csv", "r") + " --io streaming"))
            .fails_naming(&[part, phrase]);
        assert!(!sandbox.path("words").exists(), "{part}");
    }
}
