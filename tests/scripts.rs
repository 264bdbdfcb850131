//! The scripts in `streaming-scripts/` that need no Hadoop.

use bstr::BString;

use crate::support::{Outcome, Sandbox, sorted_lines};

const LOCAL_JOIN: &str = r#""$PROJECT"/streaming-scripts/local-join.sh"#;

fn two_files() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("my stations", "1,a\n11,b\n2,c\n").write("my records", "11,x\n1,y\n3,z\n");
    sandbox
}

#[test]
fn the_pipe_joins_plain_and_packed() {
    for flag in ["", "--pack", "--pack=3"] {
        let rows =
            two_files().run(&format!("{LOCAL_JOIN} 'my stations' 'my records' {flag}")).rows();
        assert_eq!(rows, ["1\ta\t1,y", "11\tb\t11,x"], "{flag}");
    }
}

#[test]
fn the_pipe_takes_flags_or_a_job_file_and_leaves_no_files() {
    let sandbox = Sandbox::new();
    sandbox.write("s", "name;id\nOslo;1\nBergen;2\n").write("r", "id,rain\n1,5\n");
    let flags = "--key id --station-delimiter ';' --how left --format csv --fill 'no data'";
    let expected = sorted_lines("id,name,rain\n1,Oslo,5\n2,Bergen,no data\n");
    for script in [
        format!("{LOCAL_JOIN} s r {flags}"),
        format!("{LOCAL_JOIN} s r --pack {flags}"),
        format!("mrjoin job s r {flags} > 'my job' && {LOCAL_JOIN} <(cat s) r --job 'my job'"),
    ] {
        let rows =
            sandbox.run(&format!("mkdir t && export TMPDIR=t && {script} && rmdir t")).rows();
        assert_eq!(rows, expected, "{script}");
    }
}

#[test]
fn the_pipe_keeps_the_rejected_rows_of_both_sides_in_one_file() {
    let sandbox = Sandbox::new();
    sandbox.write("s", "name,id\nOslo,1\nBergen\nBodo,3\n").write("r", "rain,id\n5,1\n6\n7,4\n");
    let script = format!("{LOCAL_JOIN} s r --key id --max-bad-rows 2 --rejects 'bad rows' > out");
    assert_eq!(sandbox.run(&format!("{script} && cat 'bad rows'")).rows(), ["6", "Bergen"]);
}

#[test]
fn the_pipe_fails_with_any_of_its_commands() {
    let sandbox = two_files();
    let join = format!("{LOCAL_JOIN} 'my stations' 'my records'");
    for command in ["station-mapper", "record-mapper", "sort", "join-reducer"] {
        sandbox.write(format!("{command}/{command}"), "#!/bin/sh\necho out of luck >&2\nexit 1\n");
        sandbox
            .run(&format!("chmod +x {command}/*; PATH=$PWD/{command}:$PATH {join}"))
            .fails_naming(&["out of luck"]);
    }
}

#[test]
fn the_pipe_refuses_what_it_cannot_do_right() {
    let sandbox = two_files();
    let run = |arguments| sandbox.run(&format!("{LOCAL_JOIN} 'my stations' {arguments}"));
    assert_eq!(run("absent").fails_naming(&["absent", "not a readable file"]).stdout, "");
    run("<(cat 'my records') --how left").fails_naming(&["regular files", "--job"]);
    run("'my records' --max-bad-rows 1 --rejects 'my records'").fails_naming(&["is the input"]);
    assert_eq!(run("").code, Some(2));
    assert_eq!(run("'my records' --job j --how left").code, Some(2));
}

#[test]
fn the_pipe_ends_quietly_when_its_reader_does() {
    let outcome = Sandbox::new()
        .run(&format!("set -o pipefail; seq -f %.0f,a 500000 > s; {LOCAL_JOIN} s s | head -n 1"))
        .succeeds();
    assert_eq!((outcome.stdout, outcome.stderr), ("1\ta\t1,a\n".into(), "".into()));
}

/// Runs the dispatcher on one row, in the environment that Hadoop gives a task.
fn dispatch(sides: &str, inputs: &str, file: &str, more_variables: &str) -> Outcome {
    let quote = |text| shlex::try_quote(text).unwrap();
    Sandbox::new().run(&format!(
        "export LC_ALL=C.UTF-8 fs_defaultFS=hdfs://nn:8020 mapreduce_job_reduces=1 \
           stream_num_map_output_key_fields=2 mapreduce_input_fileinputformat_inputdir={} \
           mapreduce_map_input_file={} {more_variables}
         echo 1,a | \"$PROJECT\"/streaming-scripts/dispatch-mapper.sh {sides}",
        quote(inputs),
        quote(file),
    ))
}

const AS_STATION: &str = "1\t0\ta";
const AS_RECORD: &str = "1\t1\t1,a";

#[test]
fn the_dispatcher_matches_the_real_input_paths() {
    for (stations, records, file, expected) in [
        ("/s.csv", "/r.csv", "/s.csv", AS_STATION),
        ("/s", "/station_study/records", "/station_study/records/part-0", AS_RECORD),
        ("/data", "/data2", "/data2/part-0", AS_RECORD),
        ("/my data/s 1", "/my data/s", "/my data/s 1", AS_STATION),
        ("/a.c", "/abc", "/abc", AS_RECORD),
        ("/d/*.csv", "/d/*/r.csv", "/d/2018/r.csv", AS_RECORD),
        ("/d/20??", "/d/20?", "/d/2018/part-0", AS_STATION),
        ("/d/[!r]*", "/d/[q-s]*", "/d/r1", AS_RECORD),
        (r"/d/{a\,b}.csv", r"/{d/c\,e/f}.csv", "/d/c.csv", AS_RECORD),
        (r"/d/\\[1\\]", "/d/[1]", "/d/[1]", AS_STATION),
        ("/d/(a|b)+$", "/d/a", "/d/(a|b)+$", AS_STATION),
        ("/北?", "/天津", "/北京", AS_STATION),
        // A job does not look into hidden folders, or below its input folder.
        ("/d/_lookup/s", "/d/*", "/d/_lookup/s", AS_STATION),
        ("/d/lookup/s", "/d", "/d/lookup/s", AS_STATION),
    ] {
        let inputs = format!("hdfs://nn:8020{stations},hdfs://nn:8020{records}");
        let rows =
            dispatch("stations,records", &inputs, &format!("hdfs://nn:8020{file}"), "").rows();
        assert_eq!(rows, [expected], "{file} in {inputs}");
    }
}

#[test]
fn the_dispatcher_tells_file_systems_apart() {
    let side_of = |file| dispatch("stations,records", "file:/d,hdfs:/d", file, "");
    assert_eq!(side_of("file:/d/x").rows(), [AS_STATION]);
    assert_eq!(side_of("hdfs://nn:8020/d/x").rows(), [AS_RECORD]);
    side_of("hdfs://other/d/x").fails_naming(&["neither"]);
}

#[test]
fn the_dispatcher_follows_recursive_inputs() {
    let recursive = "mapreduce_input_fileinputformat_input_dir_recursive=true";
    let outcome = dispatch("stations,records", "file:/s,file:/r", "file:/r/2018/01/x", recursive);
    assert_eq!(outcome.rows(), [AS_RECORD]);
}

#[test]
fn the_dispatcher_maps_a_file_of_both_sides_once_as_each() {
    let rows = dispatch("records,both", "file:/r,file:/x", "file:/x", "").rows();
    assert_eq!(rows, [AS_STATION, AS_RECORD]);
}

#[test]
fn the_dispatcher_fails_rather_than_guess() {
    let combined = "mapred_input_format_class=org.apache.hadoop.mapred.lib.CombineTextInputFormat";
    for (sides, inputs, file, variables, phrase) in [
        ("stations,records", "file:/s,file:/r", "file:/stations/s", "", "neither"),
        ("stations,records", "file:/d/s,file:/d", "file:/d/s", "", "twice"),
        ("stations", "file:/s,file:/r", "file:/s", "", "2 input paths but 1 sides"),
        ("left,right", "file:/s,file:/r", "file:/s", "", "stations,records"),
        ("stations,records", "file:/s,file:/r", "", "", "mapreduce_map_input_file"),
        ("stations,records", "file:/s,file:/r", "file:/s", combined, "-inputformat"),
    ] {
        let outcome = dispatch(sides, inputs, file, variables).fails_naming(&[phrase]);
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn a_file_name_cannot_forge_a_line_of_the_dispatcher() {
    let outcome = dispatch("both", "file:/s", "file:/x\nreporter:counter:a,b,1\x1b[2J", "");
    let lines: Vec<BString> = sorted_lines(outcome.fails_naming(&["neither"]).stderr);
    assert!(lines.len() == 1 && !lines[0].contains(&0x1b), "{lines:?}");
}
