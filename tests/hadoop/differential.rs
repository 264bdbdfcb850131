//! The same arguments under the real jar and under `mrjoin streaming` give the same parts.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs;
use std::io::Read;

use bstr::{BString, ByteSlice};
use mrjoin_streaming::counters::{FRAMEWORK, HadoopCounters};

use crate::support::cluster::{HdfsFolder, streaming_jar};
use crate::support::{Sandbox, sorted_lines};

/// Hadoop's local runner has the real readers, partitioners, sort and writers, and starts quickly.
const LOCAL_RUNNER: &str = "-fs file:/// -jt local -D hadoop.tmp.dir=$PWD/hadoop-tmp \
    -D mapreduce.task.io.sort.mb=1 -D mapreduce.client.progressmonitor.pollinterval=20 \
    -D mapreduce.client.completion.pollinterval=20";

/// Shell variables that keep the jobs below short.
const NAMES: &str = "export HADOOP_CLIENT_OPTS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'
    LIB=org.apache.hadoop.mapred.lib
    BY_FIELDS=\"-partitioner $LIB.KeyFieldBasedPartitioner\"
    PARTITION=mapreduce.partition.keypartitioner.options
    ORDER=mapreduce.partition.keycomparator.options
    COMPARE=\"-D mapreduce.job.output.key.comparator.class=$LIB.KeyFieldBasedComparator\"
    FIELDS=stream.num.map.output.key.fields
    SPLIT=fs.local.block.size
    CODECS=org.apache.hadoop.io.compress
    CAT='-mapper cat -reducer cat'";

#[rustfmt::skip]
const SCRIPTS: [(&str, &str); 8] = [
    ("words", "#!/bin/sh\nawk '{ for (i = 1; i <= NF; i++) print $i \"\\t1\"; n += NF }
        END { print \"reporter:counter:Text,words,\" n + 0 > \"/dev/stderr\" }'"),
    ("sum", "#!/bin/sh\nawk -F '\\t' 'NR > 1 && $1 != key { print key \"\\t\" n; n = 0 }
        { key = $1; n += $2 } END { print key \"\\t\" n }'"),
    ("backwards", "#!/bin/sh\nawk -F '\\t' '{ n[$1] += $2 } END { for (k in n) print k \"\\t\" n[k] }' |
        LC_ALL=C sort -r"),
    ("no-shebang", "echo reporter:counter:Tasks,heard,1 >&2; echo first; cat; echo last"),
    ("carriage", "#!/bin/sh\ncat > /dev/null; printf 'a\\t1\\rb\\t2\\r\\nc\\r\\r\\nd\\t\\t\\ntorn'"),
    ("describe", "#!/bin/sh\ncat > /dev/null; printf 'arg <%s>\\n' \"$@\"
        env | grep -E '^(my_|(mapreduce_)?map_input_|mapreduce_(job_(maps|reduces|name)|task_(ismap|partition))=|mapred_(reduce_tasks|task_is_map|task_partition|job_name)=)' |
        sed 's|=.*/|=|' | sort"),
    ("counters", "#!/bin/sh\ncat; for report in g,plain,2 g,minus,-1 g,plus,+1 g,comma,1, 'g,space, 1' \\
        g,decimal,1.0 g,a,b,1 ' two words,a=b,3 ' g,$(printf %070d 0),1 g,北京,4
        do echo \"${1}counter:$report\" >&2; done; printf 'x\\r%scounter:g,after CR,1' $1 >&2"),
    ("side-file", "#!/bin/sh\nfolder=${mapreduce_task_output_dir#file:}/side; mkdir -p $folder
        tee $folder/$mapreduce_task_ismap-$mapreduce_task_partition"),
];

/// How much of a row's order the job defines. Hadoop leaves rows with equal keys in any order.
#[derive(Clone, Copy)]
enum Key {
    Unordered,
    WholeRow,
    /// This many fields, with this separator.
    Fields(usize, u8),
}

const FIRST_FIELD: Key = Key::Fields(1, b'\t');

fn fixtures() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(5);
    let words = ["a", "ab", "abc", "B", "b", "10", "9", "北京", "Zürich", "😀", "a.b", "x-y", "_"];
    let numbers = ["-10", "-9.5", "-9", "-.25", "0", "0.5", "07", "7", "7.25", "10", "1e3", "word"];
    let [mut text, mut table, mut stations, mut records] = [const { String::new() }; 4];
    for row in 0..300 {
        let mut word = || random.choice(words).unwrap();
        let (first, second, third) = (word(), word(), word());
        writeln!(text, "{first} {second}{}  {third}", row % 17).unwrap();
        writeln!(table, "{first}\t{}\t{second}\t{row}", random.choice(numbers).unwrap()).unwrap();
        writeln!(stations, "{:05},{first}", random.u32(..400)).unwrap();
        for day in 0..5 {
            writeln!(records, "{:05},2018010{day},{row}", random.u32(..400)).unwrap();
        }
    }
    let bytes = b"\0\x01\x02\x08\x0b\x0c a\x7f\x80\xa0\xc0\xc3\xe0\xed\xf0\xf4\xff";
    let mut binary = b"\xed\xa0\x80\t0\t\n\xed\xa0\t0\t\n\xf0\x9f\x98\t0\t\n".to_vec();
    for row in 0..1500 {
        binary.extend((0..random.u8(..5)).map(|_| random.choice(bytes).unwrap()));
        binary.extend(format!("\t{}\t\0{row}\n", row % 2).bytes());
    }
    sandbox.write("text", &text).write("table", &table).write("binary", binary);
    sandbox.write("stations", stations).write("records", records).write("empty", "");
    sandbox.write("dotted", table.replace('.', "").replace('\t', "."));
    sandbox.write("colons", table.replace('\t', "::"));
    sandbox.write("line-ends", "\u{FEFF}a\t1\r\nb\t2\rc\n\n\r\r\nd\t\r\n\u{FEFF}e\r\nlast");
    sandbox.write("tabs", "plain\n\n\t\na\t\n\tb\na\tb\na\tb\tc\na\t\t\n");
    sandbox.write(
        "long",
        ["x", "y", "x"].map(|key| format!("{key}\t{}\n", key.repeat(700_000))).concat(),
    );
    for name in ["a", "bb", "_hidden", ".dot"] {
        sandbox.write(format!("folder/{name}"), format!("{name}\t1\n"));
    }
    sandbox.write("nested/top", "top\n").write("nested/in/deep", "deep\n");
    sandbox.write("nested/_logs/log", "log\n").write("odd[1]", "odd\n").write("a*b", "star\n");
    fs::create_dir(sandbox.path("nothing")).unwrap();
    for (name, script) in SCRIPTS {
        sandbox.write(format!("bin/{name}"), script);
    }
    let mut bzip2 = Vec::new();
    let level = bzip2::Compression::fast();
    bzip2::read::BzEncoder::new(table.as_bytes(), level).read_to_end(&mut bzip2).unwrap();
    sandbox.write("table.bz2", bzip2);
    sandbox.run("gzip < text > two.gz; gzip < table >> two.gz; tar -czf bin.tgz bin").succeeds();
    sandbox
}

/// The visible files under `folder`, decompressed.
fn files(sandbox: &Sandbox, folder: &str) -> BTreeMap<String, BString> {
    let names = sandbox.run(&format!("cd {folder} && find . -type f ! -name '.*'")).rows();
    let read = |name: &BString| {
        let (name, mut bytes) = (name.to_string(), Vec::new());
        let mut file = fs::File::open(sandbox.path(folder).join(&name)).unwrap();
        match name.rsplit('.').next() {
            Some("gz") => flate2::read::MultiGzDecoder::new(file).read_to_end(&mut bytes),
            Some("bz2") => bzip2::read::MultiBzDecoder::new(file).read_to_end(&mut bytes),
            _ => file.read_to_end(&mut bytes),
        }
        .unwrap();
        (name, bytes.into())
    };
    names.iter().map(read).collect()
}

fn keys(part: &[u8], key: Key) -> Vec<&bstr::BStr> {
    let end = |row: &[u8]| match key {
        Key::Unordered => Some(0),
        Key::WholeRow => None,
        Key::Fields(count, separator) => memchr::memchr_iter(separator, row).nth(count - 1),
    };
    part.lines_with_terminator().map(|row| row[..end(row).unwrap_or(row.len())].as_bstr()).collect()
}

/// The user's counters, and those of Hadoop's own that the harness keeps.
fn comparable_counters(stderr: &BString) -> Vec<(String, String, i64)> {
    let counters = HadoopCounters::parse(&stderr.to_str_lossy());
    let framework = ["Map input", "Map output", "Reduce input", "Reduce output"]
        .map(|stage| format!("{stage} records"))
        .into_iter()
        .chain(["Reduce input groups".into()])
        .map(|name| (FRAMEWORK.into(), name.clone(), counters.get(FRAMEWORK, &name).unwrap_or(0)));
    let user = counters.user().map(|(group, name, total)| (group.into(), name.into(), total));
    user.chain(framework).collect()
}

#[track_caller]
fn assert_same_parts(sandbox: &Sandbox, key: Key, job: &str) {
    let (real, ours) = (files(sandbox, "real"), files(sandbox, "ours"));
    assert_eq!(ours.keys().collect::<Vec<_>>(), real.keys().collect::<Vec<_>>(), "{job}");
    assert!(real.contains_key("./_SUCCESS"), "{job}");
    for (name, part) in &real {
        assert_eq!(sorted_lines(&ours[name]), sorted_lines(part), "rows of {name}: {job}");
        assert_eq!(keys(&ours[name], key), keys(part, key), "order of {name}: {job}");
    }
}

fn compare(reducer_counts: &[usize], key: Key, arguments: &str) {
    let (sandbox, jar) = (fixtures(), streaming_jar());
    for reducers in reducer_counts {
        let job = format!("{LOCAL_RUNNER} {arguments} -numReduceTasks {reducers}");
        let run = |runner: &str, output: &str| {
            let script = format!("{NAMES}; rm -rf {output}; {runner} {job} -output {output}");
            comparable_counters(&sandbox.run(&script).succeeds().stderr)
        };
        let real = run(&format!("hadoop jar {jar:?}"), "real");
        assert_eq!(run("mrjoin streaming", "ours"), real, "{job}");
        assert_same_parts(&sandbox, key, &job);
    }
}

macro_rules! jobs {
    ($reducer_counts:expr; $($name:ident, $key:expr, $arguments:expr;)+) => {$(
        #[test]
        #[ignore = "needs the development cluster"]
        fn $name() {
            compare(&$reducer_counts, $key, $arguments);
        }
    )+};
}

jobs! {
    [1, 3, 7];
    word_count, Key::WholeRow,
        "-D $SPLIT=1500 -files bin/words,bin/sum -input text -mapper words -reducer ./sum";
    word_count_with_a_combiner, Key::WholeRow,
        "-D $SPLIT=2500 -files bin/words,bin/sum -input text -mapper words -combiner sum -reducer sum";
    combiner_that_disorders_its_keys, FIRST_FIELD,
        "-files bin/words,bin/backwards -input text -mapper words -combiner backwards -reducer cat";
    no_reducer, FIRST_FIELD, "-input table -mapper cat";
    identity_reducer, FIRST_FIELD, "-input tabs -mapper cat -reducer $LIB.IdentityReducer";
    secondary_sort, Key::Fields(2, b'\t'),
        "-D $FIELDS=2 -D $PARTITION=-k1,1 -D $SPLIT=2000 -input table $CAT $BY_FIELDS";
    numeric_reverse_secondary_sort, Key::Fields(2, b'\t'),
        "-D $FIELDS=2 -D $PARTITION=-k1,1 $COMPARE -D $ORDER='-k1,1 -k2,2nr' -input table $CAT $BY_FIELDS";
    global_reverse, Key::Fields(3, b'\t'),
        "-D $FIELDS=3 $COMPARE -D $ORDER='-r -k3,3 -k2,2n -k 1,1' -input table $CAT";
    whole_key_numeric, FIRST_FIELD,
        "$COMPARE -D $ORDER=-n -input table -mapper 'cut -f 2,4' -reducer cat";
    byte_positions, Key::Fields(2, b'\t'),
        "-D $FIELDS=2 -D $PARTITION='-k1.2,1.4 -k2.2' $COMPARE -D $ORDER='-k1.2,2.1r -k1' \
         -input table $CAT $BY_FIELDS";
    deprecated_names, Key::Fields(3, b'\t'),
        "-D stream.map.output.field.separator=. -D $FIELDS=3 -D map.output.key.field.separator=. \
         -D mapred.text.key.partitioner.options=-k1,2 -D mapred.text.key.comparator.options='-k3,3r -k1,2' \
         -D mapred.output.key.comparator.class=$LIB.KeyFieldBasedComparator \
         -input dotted -mapper cat -reducer \"tr . '\\t'\" $BY_FIELDS";
    old_field_count_outranks_options, Key::Fields(3, b'\t'),
        "-D $FIELDS=3 -D num.key.fields.for.partition=2 -D $PARTITION=-k3,3 -input table $CAT $BY_FIELDS";
    partitioner_without_options, Key::Fields(2, b'\t'),
        "-D $FIELDS=2 -input table,binary $CAT $BY_FIELDS";
    options_without_partitioner, Key::Fields(2, b'\t'),
        "-D $FIELDS=2 -D $PARTITION=-k1,1 -input table $CAT";
    custom_separators, Key::Fields(1, b'|'),
        "-D stream.map.output.field.separator=:: -D $FIELDS=2 -D stream.reduce.input.field.separator='=>' \
         -D stream.reduce.output.field.separator='=>' -D mapreduce.output.textoutputformat.separator='|' \
         -input colons $CAT";
    empty_separator_means_the_default, FIRST_FIELD,
        "-D mapreduce.output.textoutputformat.separator= -input tabs $CAT";
    trailing_tabs, Key::Fields(2, b'\t'),
        "-D $FIELDS=2 -D stream.num.reduce.output.key.fields=3 -input tabs $CAT";
    verbatim_output, Key::WholeRow,
        "-D stream.reduce.output=keyonlytext -input tabs -mapper cat -reducer 'cut -f 1'";
    keys_without_values, Key::WholeRow, "-D stream.map.output=keyonlytext -input tabs $CAT";
    reducer_gets_only_keys, Key::WholeRow, "-D stream.reduce.input=keyonlytext -input table $CAT";
    keys_that_are_not_utf8, FIRST_FIELD, "-D $SPLIT=5000 -input binary $CAT";
    key_fields_that_are_not_utf8, Key::Fields(2, b'\t'),
        "-D $FIELDS=2 -D $PARTITION=-k1,1 -input binary $CAT $BY_FIELDS";
    compared_fields_that_are_not_utf8, Key::Fields(2, b'\t'),
        "-D $FIELDS=2 $COMPARE -D $ORDER='-k1,1r -k2,2' -input binary $CAT";
    line_ends_in_input, FIRST_FIELD, "-D $SPLIT=5 -input line-ends $CAT";
    line_ends_in_output, FIRST_FIELD, "-files bin/carriage -input tabs -mapper carriage -reducer cat";
    long_lines, FIRST_FIELD, "-D $SPLIT=500000 -input long $CAT";
    compressed_input, FIRST_FIELD, "-input two.gz -input table.bz2 $CAT";
    gzip_output, FIRST_FIELD,
        "-D mapred.output.compress=true -D mapred.output.compression.codec=$CODECS.GzipCodec -input tabs $CAT";
    empty_file, Key::WholeRow, "-files bin/no-shebang -input empty -mapper no-shebang -reducer cat";
    empty_directory, Key::WholeRow, "-input nothing $CAT";
    silent_empty_reducer, Key::WholeRow,
        "-files bin/no-shebang -input folder -mapper cat -reducer no-shebang";
    lazy_output, Key::WholeRow, "-input folder $CAT -lazyOutput";
    globs_lists_and_repeats, Key::WholeRow,
        r"-input 'folder/*' 'folder/{a,_hidden},fold?r' -input 'odd\[1\],a\*b' -input file://$PWD/nested/../folder/a $CAT";
    recursive_input, Key::WholeRow, "-D mapred.input.dir.recursive=true -input nested $CAT";
    counter_syntax, FIRST_FIELD,
        "-D stream.stderr.reporter.prefix=say: -files bin/counters#c -input folder \
         -mapper 'c say:' -reducer 'c reporter:'";
    environment_and_arguments, Key::WholeRow,
        r#"-D my.a=1 -Dmy.b-c='${my.a} 2' -D my.d=0 -D mapred.job.name=n -D $SPLIT=2500 -input table \
           -file bin/describe -cmdenv my_d=3 -cmdenv 'my_e=cut here' -jobconf my.f=4 \
           -mapper "bin/describe --x='a b' '' \"it's\" c\\ d" -reducer '"cat -v"'"#;
    input_list_in_the_environment, Key::WholeRow,
        r"-input 'folder/{a,bb}' -input 'odd\[1\]' -mapper 'printenv mapreduce_input_fileinputformat_inputdir'";
    side_files, Key::WholeRow, "-files bin/side-file -input folder -mapper side-file -reducer cat";
    archives_and_directories, Key::WholeRow,
        "-archives bin.tgz#kit -files bin#tools -input text -mapper 'sh kit/bin/words' -reducer 'sh tools/sum'";
    failing_exit_allowed, FIRST_FIELD,
        "-D stream.non.zero.exit.is.failure=false -input tabs -mapper \"sh -c 'cat; exit 3'\" -reducer cat";
}

jobs! {
    [1, 3, 7];
    our_join, FIRST_FIELD, &join_arguments("");
    our_join_packed, Key::Unordered, &join_arguments("--pack=16");
}

fn join_arguments(flags: &str) -> String {
    format!(
        "-D $FIELDS=2 -D $PARTITION=-k1,1 -D $SPLIT=9000 -D stream.reduce.output=keyonlytext \
         -files $PROJECT/streaming-scripts/dispatch-mapper.sh -input stations -input records \
         -mapper 'dispatch-mapper.sh stations,records {flags}' -reducer 'join-reducer --how full' $BY_FIELDS"
    )
}

jobs! {
    [0];
    map_only, Key::WholeRow, "-D $FIELDS=2 -D $SPLIT=1400 -input table,tabs,empty -mapper cat";
    map_only_splits_at_every_line_end, Key::WholeRow,
        "-D $SPLIT=2 -D stream.map.input.ignoreKey=false -input line-ends -mapper cat";
    map_only_least_split_size, Key::WholeRow,
        "-D $SPLIT=10 -D mapred.min.split.size=2000 -D stream.map.output=keyonlytext -input text -mapper cat";
    map_only_delimiter_lets_cr_through, Key::WholeRow,
        r"-D textinputformat.record.delimiter=$'\n' -D $SPLIT=7 -input line-ends -mapper 'cat -v'";
    map_only_long_delimiter, Key::WholeRow,
        "-D textinputformat.record.delimiter=:: -D $SPLIT=333 -input colons -mapper cat";
    map_only_lines_per_map, Key::WholeRow,
        "-D mapreduce.input.lineinputformat.linespermap=3 -input line-ends \
         -inputformat $LIB.NLineInputFormat -mapper cat";
    map_only_lazy_bzip2, Key::WholeRow,
        "-D mapred.output.compress=true -D mapred.output.compression.codec=$CODECS.BZip2Codec \
         -input folder -mapper 'sed -n /b/p' -lazyOutput";
}

/// The local runner has its own defaults for splits and a task's directory; a cluster's are ours.
#[test]
#[ignore = "needs the development cluster"]
fn defaults_are_those_of_a_cluster() {
    let (sandbox, hdfs) = (fixtures(), HdfsFolder::new());
    hdfs.put(sandbox.path("text"), "text");
    let job = "-D mapred.job.name=n -files bin/describe -mapper describe -numReduceTasks 0";
    let (jar, input, output) = (streaming_jar(), hdfs.uri("text"), hdfs.uri("out"));
    let real = format!("hadoop jar {jar:?} {job} -input {input} -output {output}");
    let real = sandbox.run(&format!("{real} && hadoop fs -get {output} real")).succeeds();
    let ours = sandbox.run(&format!("mrjoin streaming {job} -input text -output ours")).succeeds();
    assert_eq!(comparable_counters(&ours.stderr), comparable_counters(&real.stderr));
    assert_same_parts(&sandbox, Key::WholeRow, job);
    assert!(sandbox.path("real/part-00001").exists());
}
