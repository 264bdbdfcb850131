//! The three binaries under a plain `hadoop jar` call, with no driver.

use std::fmt::Write;

use bstr::{BString, ByteSlice};
use mrjoin_streaming::counters::HadoopCounters;

use crate::support::cluster::{HdfsFolder, hadoop, hadoop_home, streaming_jar};
use crate::support::{Outcome, Sandbox, sorted_lines};

const HADOOP_JOIN: &str = r#""$PROJECT"/streaming-scripts/hadoop-join.sh"#;
const LOCAL_RUNNER: &str = "-fs file:/// -jt local";

/// Stations of which some are missing and some repeated, and records for all the ids.
fn generate() -> (String, String) {
    let mut random = fastrand::Rng::with_seed(3);
    let (mut stations, mut records) = (String::new(), String::new());
    for id in 1..=400 {
        for copy in 0..[0, 1, 1, 1, 2, 3][random.usize(..6)] {
            writeln!(stations, "{id},北京 {id}.{copy}").unwrap();
        }
    }
    for day in 0..6000 {
        writeln!(records, "{},{day},{}", random.u32(20..450), random.i32(-40..40)).unwrap();
    }
    (stations, records)
}

fn nested_loop_join(stations: &str, records: &str) -> Vec<BString> {
    let mut joined = String::new();
    for (id, name) in stations.lines().map(|station| station.split_once(',').unwrap()) {
        for record in records.lines().filter(|record| record.split(',').next() == Some(id)) {
            writeln!(joined, "{id}\t{name}\t{record}").unwrap();
        }
    }
    sorted_lines(joined)
}

/// Runs `hadoop-join.sh` under Hadoop's local runner, which has the real partitioner and sort.
fn join_locally(sandbox: &Sandbox, inputs: &str, options: &str) -> Outcome {
    hadoop_home();
    sandbox.run(&format!(
        "rm -rf out && {HADOOP_JOIN} {inputs} out {LOCAL_RUNNER} {options} && cat out/part-*"
    ))
}

#[test]
#[ignore = "needs the development cluster"]
fn the_example_runs_on_the_cluster() {
    hadoop_home();
    let outcome = Sandbox::new().run(r#""$PROJECT"/streaming-scripts/run-example.sh"#);
    let expected = [
        "00001\t北京\t00001,20180101,15",
        "00001\t北京\t00001,20180102,16",
        "00002\t天津\t00002,20180101,25",
        "00002\t天津\t00002,20180102,26",
        "00003\t山东\t00003,20180101,35",
        "00003\t山东\t00003,20180102,36",
    ];
    assert_eq!(outcome.rows(), expected);
}

#[test]
#[ignore = "needs the development cluster"]
fn split_inputs_and_three_reducers_give_the_rows_of_a_nested_loop() {
    let (stations, records) = generate();
    let (sandbox, folder) = (Sandbox::new(), HdfsFolder::new());
    sandbox.write("in/站 list.csv", &stations);
    sandbox.write("in/station study/part-0", &records).write("in/station study/_SUCCESS", "");
    folder.put(sandbox.path("in"), "my data");

    // One input has a host and the other has not, as Hadoop spells these differently to a task.
    let inputs = format!(
        "'{}' 'hdfs://{}'",
        folder.uri("my data/站 *.csv"),
        folder.path("my data/station study")
    );
    for (output, flag) in [("plain rows", ""), ("packed rows", "--pack")] {
        let options = format!("--reducers 3 -D mapreduce.job.maps=3 {flag}");
        let script = format!("{HADOOP_JOIN} {inputs} '{}' {options}", folder.path(output));
        let log = sandbox.run(&script).succeeds().stderr;
        assert_eq!(sorted_lines(folder.parts(output)), nested_loop_join(&stations, &records));

        let counters = HadoopCounters::parse(&log.to_str_lossy());
        assert!(counters.get("Job Counters", "Launched map tasks") >= Some(4), "{log}");
        assert!(counters.user().count() > 0, "the tasks reported no counters:\n{log}");
        let sizes = hadoop(&["fs", "-stat", "%b", &format!("{}/part-*", folder.path(output))]);
        assert_eq!(sizes.lines().filter(|size| size != b"0").count(), 3, "{sizes}");
    }
}

#[test]
#[ignore = "needs the development cluster"]
fn a_file_on_both_sides_is_read_once_as_each() {
    let sandbox = Sandbox::new();
    let (shared, other) = ("1,a\n2,b\n", "1,c\n3,d\n");
    sandbox.write("my data/s, [1].csv", shared).write("my data/r.txt", other);
    sandbox.write("my data/_temporary/part-0", "1,hidden\n");

    let all = format!("{shared}{other}");
    for (inputs, stations) in
        [("'my data/s, *' 'my data/*'", shared), ("'my data' 'my data'", &all)]
    {
        let rows = join_locally(&sandbox, inputs, "--reducers 2").rows();
        assert_eq!(rows, nested_loop_join(stations, &all), "{inputs}");
    }
}

#[test]
#[ignore = "needs the development cluster"]
fn a_job_file_carries_headers_and_order_by_across_splits() {
    let sandbox = Sandbox::new();
    let days = (1..=300).map(|day| format!("{},{day}\r\n", day % 2));
    sandbox.write("s", "id,name\n0,even\n1,odd\n");
    sandbox.write("r", format!("id,day\r\n{}", days.collect::<String>()));
    sandbox.run("mrjoin job s r --key id --order-by day:n:r --format csv > 'my job'").succeeds();

    let mut expected = "id,name,day\n".to_owned();
    for (id, name) in ["even", "odd"].into_iter().enumerate() {
        for day in (1..=300).rev().filter(|day| day % 2 == id) {
            writeln!(expected, "{id},{name},{day}").unwrap();
        }
    }
    for pack in ["", "--pack"] {
        let flags = format!("--job 'my job' {pack} -D fs.local.block.size=512");
        assert_eq!(join_locally(&sandbox, "s r", &flags).succeeds().stdout, expected, "{pack}");
    }
}

#[test]
#[ignore = "needs the development cluster"]
fn a_job_without_the_partitioner_fails_naming_it() {
    let sandbox = Sandbox::new();
    sandbox.write("s", "1,a\n").write("r", "1,b\n");
    let outcome = sandbox.run(&format!(
        "hadoop jar {} {LOCAL_RUNNER} -D mapreduce.job.reduces=2 \
           -D stream.num.map.output.key.fields=2 -D mapreduce.partition.keypartitioner.options=-k1,1 \
           -input s -input r -output out -reducer join-reducer \
           -mapper \"'$PROJECT/streaming-scripts/dispatch-mapper.sh' stations,records\"",
        streaming_jar().display()
    ));
    outcome
        .fails_naming(&["add -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"]);
    assert!(!sandbox.path("out/_SUCCESS").exists());
}
