//! Hadoop's small languages. Each line of the input is a word of the jar's arguments, and is also
//! read as a command, as key options and as a counter report.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;
use mrjoin_rows::Result;
use mrjoin_streaming::args::{StreamingJob, split_command};
use mrjoin_streaming::counters::HadoopCounters;
use mrjoin_streaming::key_fields::KeySpec;
use mrjoin_streaming::partition::Partitioner;
use mrjoin_streaming::settings::{PARTITIONER_FIELDS, PARTITIONER_OPTIONS, variable_name};
use mrjoin_streaming::task::Task;

pub fn check(input: &[u8]) -> Result<()> {
    let text = input.to_str_lossy();
    let mut counters = HadoopCounters::parse(&text);
    for line in text.split('\n') {
        check_command(line);
        counters.add_report(line);
        if let Ok(specs) = KeySpec::parse_all(line) {
            Partitioner::KeyFields { specs, separator: b'\t' }.hash(input);
        }
    }
    check_counters(&counters);

    let words: Vec<_> = input.split_str("\n").map(OsStr::from_bytes).collect();
    let job = StreamingJob::parse(&words).inspect_err(|error| check_text(&format!("{error}")))?;
    job.warnings.iter().for_each(|warning| check_text(warning));
    assert!(!job.inputs.is_empty() && job.inputs.iter().all(|path| !path.is_empty()));
    check_grouping(&job)
}

fn check_text(message: &str) {
    assert!(!message.contains(char::is_control), "a message can drive a terminal: {message:?}");
}

fn check_command(command: &str) {
    let words = split_command(command);
    let kept = |text: &str| text.replace([' ', '\'', '"'], "");
    assert_eq!(kept(&words.concat()), kept(command), "only spaces and quotes may be lost");
    assert!(!words.contains(&""));
}

/// Printing may respell a name once, but loses no count.
fn check_counters(counters: &HadoopCounters) {
    let sum =
        |all: &HadoopCounters| all.iter().fold(0i64, |sum, (.., total)| sum.wrapping_add(total));
    let read_back = HadoopCounters::parse(&counters.to_string());
    assert_eq!(sum(&read_back), sum(counters));
    assert_eq!(HadoopCounters::parse(&read_back.to_string()), read_back);
}

/// Settings that a task accepts must bring a key's stations and records to one reducer.
fn check_grouping(job: &StreamingJob) -> Result<()> {
    let variables = job.settings.iter().map(|(name, value)| (variable_name(name), value.into()));
    let Some(task) = Task::from_variables(variables) else { return Ok(()) };
    task.check_grouping(2).inspect_err(|error| check_text(&format!("{error}")))?;
    if task.reducers() > 1 && task.setting(PARTITIONER_FIELDS).is_none() {
        let specs = KeySpec::parse_all(task.setting(PARTITIONER_OPTIONS).unwrap_or(""))?;
        let partitioner = Partitioner::KeyFields { specs, separator: b'\t' };
        for key in ["", "a", "00001", "北京"] {
            let hash = |tag: u8| partitioner.hash(format!("{key}\t{tag}").as_bytes());
            assert_eq!(hash(0), hash(1), "{partitioner:?} parts the sides of {key:?}");
        }
    }
    Ok(())
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "-input|a,{b,c}|d|-output|out|-mapper|sh -c 'cut -f1' \"x y\"|-reducer|NONE|-lazyOutput",
        "-files|a#b,c%20d|-archives=t.zip|-fs|file:///|-input|\"a\"|--output|o|-cmdenv|A=1 B|\
         -file|f|-cacheFile|x#y|-combiner|cat|-combiner|cat|-inputformat|F|-jobconf|a=b",
        "-D|stream.num.map.output.key.fields=2|-Dmapred.text.key.partitioner.options=-k1,1|\
         -D|mapreduce.partition.keycomparator.options=-k1.1,1.0 -k 2|\
         -Dmapred.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator|\
         -input|a|-output|o|-numReduceTasks|3|-io|text|\
         -partitioner|org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner",
        "-input|group,name,-12|-output|-nr -k2.3n,4.5r|-file|INFO Job: Counters: 2|\
         \tJob Counters |\t\tLaunched map tasks=2|\tmrjoin|\t\tRows=written=6",
    ];
    seeds.map(|seed| seed.replace('|', "\n").into_bytes()).into()
}
