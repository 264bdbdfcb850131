//! Partitions and order.

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};
use mrjoin_rows::partition::{of_hash, text_hash};

use super::{output, streaming, with_input};
use crate::support::sorted_lines;

const COMPARATOR: &str = "-D mapreduce.job.output.key.comparator.class=\
    org.apache.hadoop.mapred.lib.KeyFieldBasedComparator";

#[test]
fn keys_go_where_hadoop_sends_them() {
    let sandbox = with_input("011990-99999\t0\n012650-99999\t1\nZürich\t0\n");
    let job = "-D stream.num.map.output.key.fields=2 -D mapred.text.key.partitioner.options=-k1,1 \
        -input in -mapper cat -reducer 'cut -f 1' -numReduceTasks 7 -lazyOutput \
        -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";
    streaming(&sandbox, job).succeeds();
    assert_eq!(
        sandbox.run("cd out; grep . part-*").stdout,
        "part-00000:012650-99999\t\npart-00001:Zürich\t\npart-00002:011990-99999\t\n"
    );
}

#[test]
fn the_comparator_sorts_by_number_and_in_reverse() {
    let sandbox = with_input("a\t9\nb\t-1\na\t10\nab\t2\na\t9.5\nb\t-2\n");
    let job = format!(
        "{COMPARATOR} -D mapreduce.partition.keycomparator.options='-k1,1r -k2,2n' \
         -D stream.num.map.output.key.fields=2 -input in -mapper cat -reducer 'tr -d \"\\t\\n\"'"
    );
    assert_eq!(output(&sandbox, &job), "b-2b-1ab2a9a9.5a10\t\n");
}

#[test]
fn values_are_not_sorted_and_a_seed_shuffles_them() {
    let rows: String = (0..40).map(|n| format!("{}\t{}\n", n / 20, 99 - n)).collect();
    let sandbox = with_input(&rows);
    let run = |setting: &str| output(&sandbox, &format!("{setting} -input in -mapper cat"));
    assert_eq!(run(""), rows);

    let shuffled = run("-D mrjoin.shuffle.seed=1");
    assert_ne!(shuffled, rows);
    assert_eq!(sorted_lines(&shuffled), sorted_lines(&rows));
    assert!(shuffled.lines().is_sorted_by_key(|row| row[0]));
    assert_eq!(run("-D mrjoin.shuffle.seed=1 -D mrjoin.parallel.tasks=1"), shuffled);
    assert_ne!(run("-D mrjoin.shuffle.seed=2"), shuffled);
}

#[test]
fn a_combiner_runs_on_each_map_tasks_output() {
    let sandbox = with_input("a\nb\na\nb\na\nb\n");
    let job = "-input in -mapper cat -combiner uniq -reducer cat";
    assert_eq!(output(&sandbox, job), "a\t\na\t\nb\t\nb\t\n");
}

/// Enough for several spills a task, and for `sort` to use temporary files.
#[test]
fn any_bytes_survive_a_shuffle_in_little_memory() {
    let mut random = fastrand::Rng::with_seed(5);
    let (mut input, mut groups) = (Vec::new(), BTreeMap::<Vec<u8>, Vec<u8>>::new());
    for row in 0..60_000 {
        let key: Vec<u8> =
            (0..random.u8(..7)).map(|_| *random.choice(b"\0\x01\x02\x0b a\xff").unwrap()).collect();
        let padding = if row % 20_000 == 0 { 600_000 } else { 40 };
        let value = format!("\t\0\x01{}\t{}\n", random.u32(..), "x".repeat(padding));
        let line = [&key, value.as_bytes()].concat();
        input.extend(&line);
        groups.entry(key).or_default().extend(line);
    }
    let sandbox = with_input(input);
    let job = "-D mrjoin.memory.mb=1 -D mapreduce.job.maps=1 -input in -mapper cat -reducer cat";
    streaming(&sandbox, &format!("{job} -numReduceTasks 3")).succeeds();
    for part in 0..3 {
        let ours = groups.iter().filter(|(key, _)| of_hash(text_hash(key), 3) == part);
        let expected: BString = ours.flat_map(|(_, lines)| lines).copied().collect();
        assert!(sandbox.read(format!("out/part-0000{part}")) == expected, "part {part} differs");
    }
}

#[test]
fn tasks_run_in_parallel() {
    let sandbox = with_input("a\nb\n");
    let meet =
        "cd $1; touch $mapred_task_partition; until [ -e 0 -a -e 1 ]; do sleep 0.01; done; cat";
    sandbox.write("meet", meet);
    let job = "-D mrjoin.parallel.tasks=2 -D mapred.task.timeout=30000 -files meet -input in \
        -mapper \"meet $PWD\"";
    assert_eq!(output(&sandbox, job), "a\t\nb\t\n");
}
