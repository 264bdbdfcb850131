//! Job settings: their current and deprecated names, and the form they take in a task's
//! environment.

use std::collections::BTreeMap;
use std::str::FromStr;

use mrjoin_rows::{Result, bail, error};

pub const REDUCERS: &str = "mapreduce.job.reduces";
pub const INPUT_FORMAT: &str = "mapred.input.format.class";
pub const PATH_FILTER: &str = "mapreduce.input.pathFilter.class";
pub const MAP_KEY_FIELDS: &str = "stream.num.map.output.key.fields";
pub const MAP_SEPARATOR: &str = "stream.map.output.field.separator";
pub const KEY_FIELD_SEPARATOR: &str = "mapreduce.map.output.key.field.separator";
pub const PARTITIONER: &str = "mapred.partitioner.class";
pub const PARTITIONER_OPTIONS: &str = "mapreduce.partition.keypartitioner.options";
/// Deprecated, yet it wins over [`PARTITIONER_OPTIONS`].
pub const PARTITIONER_FIELDS: &str = "num.key.fields.for.partition";
pub const COMPARATOR: &str = "mapreduce.job.output.key.comparator.class";
pub const COMPARATOR_OPTIONS: &str = "mapreduce.partition.keycomparator.options";
pub const GROUPING_COMPARATOR: &str = "mapreduce.job.output.group.comparator.class";

/// The default comparator, which orders keys by their bytes.
pub const TEXT_COMPARATOR: &str = "org.apache.hadoop.io.Text$Comparator";
pub const KEY_FIELD_PARTITIONER: &str = "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";

/// Deprecated and current names, for the settings that bear on a result or that tasks read.
#[rustfmt::skip]
const RENAMED: &[(&str, &str)] = &[
    ("dfs.block.size", "dfs.blocksize"),
    ("fs.default.name", "fs.defaultFS"),
    ("io.sort.mb", "mapreduce.task.io.sort.mb"),
    ("key.value.separator.in.input.line",
        "mapreduce.input.keyvaluelinerecordreader.key.value.separator"),
    ("map.input.file", "mapreduce.map.input.file"),
    ("map.input.length", "mapreduce.map.input.length"),
    ("map.input.start", "mapreduce.map.input.start"),
    ("map.output.key.field.separator", KEY_FIELD_SEPARATOR),
    ("mapred.cache.archives", "mapreduce.job.cache.archives"),
    ("mapred.cache.files", "mapreduce.job.cache.files"),
    ("mapred.input.dir", "mapreduce.input.fileinputformat.inputdir"),
    ("mapred.input.dir.recursive", "mapreduce.input.fileinputformat.input.dir.recursive"),
    ("mapred.input.pathFilter.class", PATH_FILTER),
    ("mapred.job.id", "mapreduce.job.id"),
    ("mapred.job.name", "mapreduce.job.name"),
    ("mapred.line.input.format.linespermap", "mapreduce.input.lineinputformat.linespermap"),
    ("mapred.linerecordreader.maxlength", "mapreduce.input.linerecordreader.line.maxlength"),
    ("mapred.map.child.env", "mapreduce.map.env"),
    ("mapred.map.tasks", "mapreduce.job.maps"),
    ("mapred.mapoutput.key.class", "mapreduce.map.output.key.class"),
    ("mapred.max.map.failures.percent", "mapreduce.map.failures.maxpercent"),
    ("mapred.max.reduce.failures.percent", "mapreduce.reduce.failures.maxpercent"),
    ("mapred.min.split.size", "mapreduce.input.fileinputformat.split.minsize"),
    ("mapred.output.compress", "mapreduce.output.fileoutputformat.compress"),
    ("mapred.output.compression.codec", "mapreduce.output.fileoutputformat.compress.codec"),
    ("mapred.output.dir", "mapreduce.output.fileoutputformat.outputdir"),
    ("mapred.output.key.comparator.class", COMPARATOR),
    ("mapred.output.value.groupfn.class", GROUPING_COMPARATOR),
    ("mapred.reduce.child.env", "mapreduce.reduce.env"),
    ("mapred.reduce.tasks", REDUCERS),
    ("mapred.skip.map.max.skip.records", "mapreduce.map.skip.maxrecords"),
    ("mapred.skip.reduce.max.skip.groups", "mapreduce.reduce.skip.maxgroups"),
    ("mapred.task.id", "mapreduce.task.attempt.id"),
    ("mapred.task.is.map", "mapreduce.task.ismap"),
    ("mapred.task.partition", "mapreduce.task.partition"),
    ("mapred.task.timeout", "mapreduce.task.timeout"),
    ("mapred.text.key.comparator.options", COMPARATOR_OPTIONS),
    ("mapred.text.key.partitioner.options", PARTITIONER_OPTIONS),
    ("mapred.textoutputformat.separator", "mapreduce.output.textoutputformat.separator"),
    ("mapred.tip.id", "mapreduce.task.id"),
    ("mapred.work.output.dir", "mapreduce.task.output.dir"),
    ("mapred.working.dir", "mapreduce.job.working.dir"),
    ("mapreduce.job.counters.limit", "mapreduce.job.counters.max"),
];

/// Every name of a setting, the current one first.
pub fn names(name: &str) -> impl Iterator<Item = &str> {
    let current = current_name(name);
    let deprecated = RENAMED.iter().filter(move |(_, new)| *new == current).map(|(old, _)| *old);
    [current].into_iter().chain(deprecated)
}

fn current_name(name: &str) -> &str {
    RENAMED.iter().find(|(old, _)| *old == name).map_or(name, |(_, new)| new)
}

/// The environment variable under which a task sees a setting.
pub fn variable_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// Whether `class` is KeyFieldBasedComparator, from either of Hadoop's two APIs.
pub fn is_key_field_comparator(class: &str) -> bool {
    matches!(
        class.trim(),
        "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator"
            | "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator"
    )
}

/// A job's settings. A deprecated name and its successor are one setting, and the last value wins.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(current_name(name).to_owned(), value.to_string());
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(current_name(name)).map(String::as_str)
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let parse = |value: &str| {
            let bad = |_| error!("{name} must be a whole number in range, not {value:?}");
            value.trim().parse().map_err(bad)
        };
        self.get(name).map(parse).transpose()
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        match self.get(name).map(|value| value.trim().to_ascii_lowercase()).as_deref() {
            None => Ok(None),
            Some("true") => Ok(Some(true)),
            Some("false") => Ok(Some(false)),
            Some(other) => bail!("{name} must be true or false, not {other:?}"),
        }
    }

    /// Current names and their values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deprecated_name_and_its_successor_are_one_setting() {
        let mut settings = Settings::default();
        settings.set(REDUCERS, 2);
        settings.set("mapred.reduce.tasks", " 3");
        assert_eq!(settings.number(REDUCERS).unwrap(), Some(3));
        let variables: Vec<_> = names("mapred.reduce.tasks").map(variable_name).collect();
        assert_eq!(variables, ["mapreduce_job_reduces", "mapred_reduce_tasks"]);
    }
}
