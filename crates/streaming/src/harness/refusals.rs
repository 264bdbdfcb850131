//! The options and settings that would change a job's result and that the harness cannot emulate.

use mrjoin_rows::{Error, Result, bail, ensure, error};

use crate::args::StreamingJob;
use crate::settings::{COMPARATOR, GROUPING_COMPARATOR, PARTITIONER};

const USE_D: &str = "give its settings with -D";
const USE_FILES: &str = "ship files with -files or -archives";
const USE_CMDENV: &str = "set variables with -cmdenv";
const USE_COMMANDS: &str = "name programs with -mapper, -combiner and -reducer";
const DROPS_ROWS: &str = "it lets Hadoop drop rows";
pub const NEEDS_JAVA: &str = "it needs Java, so run this job on Hadoop";

const OPTIONS: [(&str, &str); 3] =
    [("conf", USE_D), ("additionalconfspec", USE_D), ("inputreader", NEEDS_JAVA)];

/// Name, the value at which it has no effect, and advice.
const SETTINGS: [(&str, &str, &str); 23] = [
    ("io.compression.codecs", "", NEEDS_JAVA),
    ("mapred.child.env", "", USE_CMDENV),
    ("mapred.mapper.new-api", "false", NEEDS_JAVA),
    ("mapred.reducer.new-api", "false", NEEDS_JAVA),
    ("mapreduce.admin.user.env", "", USE_CMDENV),
    ("mapreduce.fileoutputcommitter.marksuccessfuljobs", "true", "it always writes _SUCCESS"),
    ("mapreduce.input.fileinputformat.inputdir", "", "name inputs with -input"),
    ("mapreduce.input.linerecordreader.line.maxlength", "2147483647", DROPS_ROWS),
    ("mapreduce.job.cache.archives", "", USE_FILES),
    ("mapreduce.job.cache.files", "", USE_FILES),
    ("mapreduce.job.working.dir", "", "change directory first"),
    ("mapreduce.map.env", "", USE_CMDENV),
    ("mapreduce.map.failures.maxpercent", "0", DROPS_ROWS),
    ("mapreduce.map.skip.maxrecords", "0", DROPS_ROWS),
    ("mapreduce.reduce.env", "", USE_CMDENV),
    ("mapreduce.reduce.failures.maxpercent", "0", DROPS_ROWS),
    ("mapreduce.reduce.skip.maxgroups", "0", DROPS_ROWS),
    ("stream.combine.streamprocessor", "", USE_COMMANDS),
    ("stream.map.streamprocessor", "", USE_COMMANDS),
    ("stream.minRecWrittenToEnableSkip_", "", DROPS_ROWS),
    ("stream.reduce.streamprocessor", "", USE_COMMANDS),
    ("tmparchives", "", USE_FILES),
    ("tmpfiles", "", USE_FILES),
];

/// Settings that name a class and are judged where they are used.
const EMULATED_CLASSES: [&str; 3] = [PARTITIONER, COMPARATOR, GROUPING_COMPARATOR];

pub fn refusal(what: impl std::fmt::Display, advice: &str) -> Error {
    error!("the harness cannot emulate {what}: {advice}")
}

pub fn check(job: &StreamingJob) -> Result<()> {
    for (name, value) in &job.others {
        if let Some((_, advice)) = OPTIONS.iter().find(|(refused, _)| refused == name) {
            bail!(refusal(format_args!("-{name} {value:?}"), advice));
        }
    }
    let variables = job.environment.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    for (name, value) in job.settings.iter().chain(variables) {
        ensure!(
            !value.contains(|c| c < ' ' && !matches!(c, '\t' | '\n' | '\r')),
            "Hadoop keeps a job in XML, which cannot hold the control character in {name:?}={value:?}"
        );
    }
    for (name, value) in job.settings.iter() {
        if let Some(advice) = objection(name, value.trim()) {
            bail!(refusal(format_args!("-D {}={value:?}", name.escape_debug()), advice));
        }
    }
    Ok(())
}

fn objection(name: &str, value: &str) -> Option<&'static str> {
    let starts_with_any =
        |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    if let Some((_, harmless, advice)) = SETTINGS.iter().find(|(refused, ..)| *refused == name) {
        (!value.eq_ignore_ascii_case(harmless)).then_some(advice)
    } else if starts_with_any(&["mapreduce.map.env.", "mapreduce.reduce.env."]) {
        Some(USE_CMDENV)
    } else if name == "fs.defaultFS" {
        (value != "local" && !value.starts_with("file:")).then_some("it uses local files only")
    } else {
        let names_a_class = name.ends_with(".class")
            && starts_with_any(&["mapred.", "mapreduce.", "stream."])
            && !EMULATED_CLASSES.contains(&name)
            && value != "org.apache.hadoop.io.Text";
        names_a_class.then_some(NEEDS_JAVA)
    }
}
