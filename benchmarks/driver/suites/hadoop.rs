//! Joins from HDFS to HDFS on the development cluster, against Java jobs and Spark.

use crate::case::Target::{Faster, FasterThan, TimeOfBaseline};
use crate::case::{Case, Check, Contender};
use crate::data::{DEFAULT, Data, LARGE};

const JAVA_REDUCE: &str = "Java reduce-side";
const SPARK: &str = "Spark";

pub fn cases() -> Vec<Case> {
    let than_java = |times| FasterThan(JAVA_REDUCE.into(), times);

    let data = DEFAULT.records(100_000_000);
    let peers = [java_reduce(data, 4), java_broadcast(data), spark(data, "")];
    let case = |name, ours| Case::new(name, ours, Check::Generator).against(peers.clone());
    let mut cases = vec![
        case("100m-auto-streaming", job(data, "auto", "streaming")).target(than_java(2.5)),
        case("100m-reduce-streaming", job(data, "reduce", "streaming")).target(than_java(2.5)),
        case("100m-auto-direct", job(data, "auto", "direct")).target(Faster(2.0)),
        case("100m-reduce-direct", job(data, "reduce", "direct")).target(than_java(4.0)),
        case("100m-local", join(data, "").read_by("hadoop fs -cat $HDFS/out")).target(Faster(4.0)),
    ];

    let peers = [java_reduce(LARGE, 2), spark(LARGE, "")];
    let case = |name, ours| Case::new(name, ours, Check::Generator).against(peers.clone());
    let reduce = job(LARGE, "reduce", "streaming");
    cases.extend([
        case("10m-reduce-streaming", reduce.clone()).target(than_java(1.5)),
        case("10m-reduce-direct", job(LARGE, "reduce", "direct")),
        case("10m-merge-streaming", merge(LARGE)).baseline(reduce).target(TimeOfBaseline(1.0)),
    ]);

    let data = LARGE.size(20_000_000, 40_000_000);
    cases.push(
        Case::new("40m-auto-direct", job(data, "auto", "direct"), Check::Generator)
            .against([java_reduce(data, 2), spark(data, "")])
            .target(than_java(3.0))
            .target(FasterThan(SPARK.into(), 1.0)),
    );
    cases
}

/// A command that writes parts to `$HDFS/out`. The inputs are uploaded once in a cluster's life.
fn on_hdfs(label: &'static str, data: Data, command: String) -> Contender {
    let clear = "hadoop fs -rm -r -f -skipTrash $HDFS/out";
    // The records come last, and a file gets its name only when it is whole.
    let upload = "if ! hadoop fs -test -e $HDFS/$R; then \
                  hadoop fs -mkdir -p $HDFS; hadoop fs -put -f $S $R $HDFS; sync; fi";
    let warm = "find $S $R -type f -printf $HDFS/'%p\\n' | xargs hadoop fs -cat >/dev/null";
    Contender { clear: Some(clear.into()), ..Contender::new(label, data, command) }
        .after(format!("{upload}; {clear}; {warm}"))
        .read_by("hadoop fs -cat $HDFS/out/part-'*'")
}

pub fn join(data: Data, flags: &str) -> Contender {
    on_hdfs("mrjoin", data, format!("mrjoin join $HDFS/$S $HDFS/$R -o $HDFS/out {flags}"))
}

fn job(data: Data, strategy: &str, io: &str) -> Contender {
    join(data, &format!("--runner hadoop --strategy {strategy} --io {io}"))
}

fn merge(data: Data) -> Contender {
    let command = "mrjoin join $HDFS/prepared-$S $HDFS/prepared-$R -o $HDFS/out \
                   --runner hadoop --strategy merge --io streaming";
    on_hdfs("mrjoin", data, command.into()).after(
        "for side in $S $R; do \
         mrjoin prepare $HDFS/$side -o $HDFS/prepared-$side --reducers 2 --overwrite; done",
    )
}

fn java(label: &'static str, data: Data, arguments: &str) -> Contender {
    let command =
        format!("hadoop jar $WORK/join.jar JavaJoin {arguments} $HDFS/$S $HDFS/$R $HDFS/out");
    on_hdfs(label, data, command).after("build-java-join.sh $WORK/join.jar")
}

fn java_reduce(data: Data, record_splits: u32) -> Contender {
    java(JAVA_REDUCE, data, &format!("reduce {record_splits}"))
}

/// One split for each task slot.
fn java_broadcast(data: Data) -> Contender {
    java("Java broadcast", data, "broadcast 2")
}

pub fn spark(data: Data, flags: &str) -> Contender {
    let (left, right) = data.rows.widths();
    let places = "--copies $HDFS -o $HDFS/out";
    on_hdfs(
        SPARK,
        data,
        format!("engines.py {SPARK} $S $R {flags} --widths {left} {right} {places}"),
    )
}
