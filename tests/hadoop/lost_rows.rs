//! States of a cluster in which Hadoop, or the native client, would lose rows without a word.

use std::io::Write;

use flate2::write::ZlibEncoder;

use super::stage::{JOIN, Stage};
use crate::runners::joined;
use crate::support::cluster::{HDFS, streaming_jar};
use crate::support::sorted_lines;

/// Gives the clients of the script that follows a copy of the configuration, with `xml` added.
fn with_site(stage: &Stage, xml: &str) -> &'static str {
    let include = r#"<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="more.xml"/>"#;
    let edit = format!("sed -i 's|</configuration>|{include}&|' conf/core-site.xml");
    stage.run(&format!("rm -rf conf; cp -r $HADOOP_CONF_DIR conf && {edit}")).succeeds();
    stage.sandbox.write("conf/more.xml", format!("<configuration>{xml}</configuration>"));
    "export HADOOP_CONF_DIR=$PWD/conf;"
}

fn property(name: &str, value: &str) -> String {
    format!("<property><name>{name}</name><value>{value}</value></property>")
}

/// Leaves three files open, as a writer that has crashed does, and closes one of two whole blocks.
const WRITER: &str = r#"
import org.apache.hadoop.fs.*;

class Writer {
    public static void main(String[] folder) throws Exception {
        FileSystem fs = FileSystem.get(new org.apache.hadoop.conf.Configuration());
        for (String name : new String[] {"closed", "short", "flushed", "unflushed"}) {
            Path path = new Path(folder[0], name);
            FSDataOutputStream out = fs.create(path, true, 4096, (short) 1, 1 << 20);
            out.writeBytes("1,x\n".repeat(name == "short" ? 1000 : name == "closed" ? 1 << 19 : 400_000));
            if (name == "closed") out.close();
            else if (name != "unflushed") out.hflush();
            else while (fs.getFileStatus(path).getLen() == 0) Thread.sleep(50);
        }
        Runtime.getRuntime().halt(0);
    }
}"#;

#[test]
#[ignore = "needs the development cluster"]
fn a_file_that_is_open_for_writing_stops_the_join_until_it_is_closed() {
    let stage = Stage::new();
    stage.sandbox.write("Writer.java", WRITER).write("S", "1,a\n");
    stage.run("java -cp \"$(hadoop classpath)\" Writer.java $H").succeeds();
    for name in ["short", "flushed", "unflushed"] {
        for runner in ["local", "hadoop", "hadoop --io streaming"] {
            stage.run(&format!("mrjoin join S $H/{name} --runner {runner}")).fails_naming(&[
                name,
                "open for writing",
                "recoverLease",
            ]);
        }
    }
    stage.run("mrjoin join S $H/closed | wc -l").prints("524288\n");
    stage.run("hdfs debug recoverLease -path $H/flushed -retries 5").succeeds();
    stage.run("mrjoin join S $H/flushed | wc -l").prints("400000\n");
}

#[test]
#[ignore = "needs the development cluster"]
fn the_sites_settings_drop_no_rows_from_the_drivers_jobs() {
    let stage = Stage::new();
    let xml = property("mapred.linerecordreader.maxlength", "16")
        + &property("mapreduce.map.failures.maxpercent", "60");
    let join = format!("{} {JOIN}", with_site(&stage, &xml));
    stage.assert_like_local(
        &format!("{join} --io streaming --strategy reduce"),
        "--how full --format text",
    );
    stage.run("sed '800i short' r.csv | hadoop fs -put -f - $H/r.csv").succeeds();
    let containers = "-D mapreduce.job.maps=2 -D mapreduce.map.maxattempts=1";
    stage.run(&format!("{join} --format csv {containers}")).fails_naming(&["short"]);
}

#[test]
#[ignore = "needs the development cluster"]
fn a_hand_built_job_that_could_lose_rows_fails() {
    let stage = Stage::new();
    stage.sandbox.write("S", "1,a\n").write("R", "1,x\n1,a line that is longer\n");
    let job = |site: &str, options: &str, format: &str| {
        stage.run(&format!(
            "{site} rm -rf out; hadoop jar {:?} -fs file:/// -jt local {options} -input R \
             -output out {format} -mapper \"record-mapper --stations $PWD/S\" -reducer NONE \
             && cat out/part-*",
            streaming_jar()
        ))
    };
    let by_lines = "-inputformat org.apache.hadoop.mapred.lib.NLineInputFormat";
    let all_rows = ["1\ta\t1,a line that is longer", "1\ta\t1,x"];
    let remedy = "-D stream.map.input.ignoreKey=true";
    job("", "", by_lines).fails_naming(&[remedy]);
    assert_eq!(job("", remedy, by_lines).rows(), all_rows);
    let xml = property("mapred.linerecordreader.maxlength", "16")
        + &property("stream.non.zero.exit.is.failure", "false");
    let site = with_site(&stage, &xml);
    let remedies = [
        "-D mapreduce.input.linerecordreader.line.maxlength=2147483647",
        "-D stream.non.zero.exit.is.failure=true",
    ];
    job(site, "", "").fails_naming(&remedies);
    assert_eq!(job(site, &remedies.join(" "), "").rows(), all_rows);
    let script = "$PROJECT/streaming-scripts/hadoop-join.sh S R out -fs file:/// -jt local";
    let rows = stage.run(&format!("{site} rm -rf out; {script} && cat out/part-*")).rows();
    assert_eq!(rows, all_rows);
}

#[test]
#[ignore = "needs the development cluster"]
fn broadcast_files_with_one_base_name_arrive_whole() {
    let stage = Stage::new();
    stage.sandbox.write("dt=1/000000_0", "1,a\n").write("dt=2/000000_0", "2,b\n");
    stage.sandbox.write("R", "1,x\n2,y\n");
    for io in ["direct", "streaming"] {
        let join = format!(
            "mrjoin join 'dt=*' R --runner hadoop --strategy broadcast --io {io} --format text"
        );
        assert_eq!(stage.run(&join).rows(), ["1\ta,1\t1,x", "2\tb,2\t2,y"], "{io}");
    }
}

#[test]
#[ignore = "needs the development cluster"]
fn java_is_given_its_codecs_only_in_its_own_framing() {
    let stage = Stage::new();
    let mut deflated = ZlibEncoder::new(Vec::new(), Default::default());
    deflated.write_all(b"2,y\n").unwrap();
    stage.sandbox.write("S", "1,a\n2,b\n");
    stage.sandbox.write("r/0", "1,x\n").write("r/1.deflate", deflated.finish().unwrap());
    let join = "mrjoin join S $H/r --runner hadoop --io streaming";
    let rows = stage.run(&format!("hadoop fs -put r $H && {join}")).rows();
    assert_eq!(rows, ["1\ta\t1,x", "2\tb\t2,y"]);
    // One uncompressed chunk in the framing format, with no true checksum.
    stage.sandbox.write("2.snappy", b"\xff\x06\0\0sNaPpY\x01\x08\0\0\0\0\0\x002,z\n");
    stage.run(&format!("hadoop fs -put 2.snappy $H/r && {join}")).fails_naming(&["2.snappy"]);
}

#[test]
#[ignore = "needs the development cluster"]
fn java_reads_every_partition_and_cuts_no_bzip2() {
    let stage = Stage::after("sed -i 1d s.csv r.csv");
    let expected = joined(&stage.sandbox, "s.csv r.csv").0;
    let make = "mkdir -p r/{dt=1,_c0=2,_logs}; head -n 400 r.csv | tee r/_logs/0 > r/dt=1/0
        tail -n +401 r.csv | bzip2 > r/_c0=2/0.bz2; hadoop fs -put r $H";
    stage.run(make).succeeds();
    let join = "mrjoin join $H/s.csv \"$H/r/{dt=1,_c0=2}/*\" --runner hadoop --io streaming --no-partitions";
    assert_eq!(stage.run(join).rows(), expected);
    let script = "$PROJECT/streaming-scripts/hadoop-join.sh s.csv r out -fs file:/// -jt local";
    stage.run(&format!("{script} -D fs.local.block.size=512")).notes(&["number of splits:3"]);
    assert_eq!(stage.run("cat out/part-*").rows(), expected);
}

#[test]
#[ignore = "needs the development cluster"]
fn a_viewfs_glob_finds_mount_points() {
    let stage = Stage::new();
    stage.sandbox.write("S", "1,a\n");
    for (file, row) in [("root/d/2017", "fallback"), ("root/d/2018", "hidden"), ("new", "mounted")]
    {
        stage.sandbox.write(format!("tree/{file}/part"), format!("1,{row}\n"));
    }
    stage.folder.put(stage.sandbox.path("tree"), "tree");
    let link = |name: &str, target: &str| {
        let target = format!("{HDFS}{}", stage.folder.path(target));
        property(&format!("fs.viewfs.mounttable.lake.{name}"), &target)
    };
    let xml = link("linkFallback", "tree/root")
        + &link("link./d/2018", "tree/new")
        + &link("link./only/mounts/2019", "tree/new");
    let site = with_site(&stage, &xml);
    for (glob, rows) in [("d/*", "1,fallback\n1,mounted\n"), ("*/mounts/20*/part", "1,mounted\n")] {
        let join = format!("{site} mrjoin join S 'viewfs://lake/{glob}' | cut -f3");
        assert_eq!(stage.run(&join).rows(), sorted_lines(rows), "{glob}");
    }
}
