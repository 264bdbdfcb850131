//! Random enrichments on Hadoop, against nested loops.

use crate::enrich::oracle::{Case, check, check_parts};
use crate::support::Sandbox;
use crate::support::cluster::{HdfsFolder, hadoop_home, streaming_jar};

/// The first case with this many look-ups that has many rows, in a folder of its own.
fn case(lookups: u64) -> (Case, Sandbox) {
    hadoop_home();
    let mut cases = (0..).map(|number| Case::new(number * lookups + lookups - 1, lookups as usize));
    let is_telling = |case: &Case| {
        case.words("").contains("--asof") && case.expected().is_some_and(|rows| rows.len() > 50)
    };
    let (case, sandbox) = (cases.find(is_telling).unwrap(), Sandbox::new());
    case.write(&sandbox);
    (case, sandbox)
}

#[test]
#[ignore = "needs the development cluster"]
fn lookups_that_fit_make_one_map_only_job() {
    let (case, sandbox) = case(3);
    let words = format!("{} --runner hadoop", case.words(""));
    check(&case, &sandbox, &format!("mrjoin enrich {words} 2> log"));
    assert_eq!(sandbox.read("log").to_string().matches("Running job_").count(), 1);
    sandbox.run(&format!("mrjoin explain {words} | grep -e '-numReduceTasks 0'")).succeeds();
}

#[test]
#[ignore = "needs the development cluster"]
fn lookups_that_do_not_fit_are_shuffled_in_either_io_mode() {
    let ((case, sandbox), folder) = (case(2), HdfsFolder::new());
    folder.put(sandbox.path(""), "in");
    let words = format!("{} --runner hadoop --strategy reduce", case.words(&folder.uri("in/")));
    check(&case, &sandbox, &format!("mrjoin enrich {words} --io streaming"));
    sandbox.run(&format!("mrjoin enrich {words} --io direct --reducers 2 -o out")).succeeds();
    check_parts(&case, &sandbox, 2);
}

#[test]
#[ignore = "needs the development cluster"]
fn the_three_binaries_do_a_lookup_under_the_plain_jar() {
    let (case, sandbox) = case(1);
    let (words, jar) = (case.words(""), streaming_jar());
    let mapper = r#"case $mapreduce_map_input_file in *t1) side=station;; *) side=record;; esac; exec $side-mapper --job job"#;
    sandbox.write("mapper", mapper);
    sandbox
        .run(&format!(
            "mrjoin job {words} > job && hadoop jar {} -fs file:/// -jt local \
             -D stream.num.map.output.key.fields=2 -D mapreduce.partition.keypartitioner.options=-k1,1 \
             -D stream.reduce.output=keyonlytext -D textinputformat.record.delimiter=$'\\n' \
             -input t0 -input t1 -output out -mapper 'sh mapper' -reducer 'join-reducer --job job' \
             -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner -numReduceTasks 3",
            jar.display()
        ))
        .succeeds();
    check_parts(&case, &sandbox, 3);
}
