//! How the user wants the jobs to be run.

use std::fmt;
use std::path::PathBuf;

use mrjoin_plan::query::Runner;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::strings::printable;
use mrjoin_rows::{Result, bail, ensure};
use mrjoin_store::Codec;
use mrjoin_streaming::codecs::{CODEC, COMPRESS, GZIP_CLASS, class_of};
use mrjoin_streaming::guards::GUARDS;
use mrjoin_streaming::settings::{self, Settings};

/// With this, a task's program and its JVM fit in Hadoop's default container.
pub const TASK_MEMORY: usize = 160 << 20;

const BYTE_ORDER: Option<&str> = Some(settings::TEXT_COMPARATOR);
const TAB: Option<&str> = Some("\t");

/// The settings that the join's result rests on, beside the [`GUARDS`]. Where a job may not set
/// one itself, the value is what it then relies on.
pub(crate) const RESERVED: [(&str, Option<&str>); 20] = [
    (settings::MAP_KEY_FIELDS, None),
    (settings::MAP_SEPARATOR, TAB),
    (settings::KEY_FIELD_SEPARATOR, TAB),
    (settings::PARTITIONER, None),
    (settings::PARTITIONER_OPTIONS, None),
    (settings::PARTITIONER_FIELDS, Some("1")),
    (settings::COMPARATOR, BYTE_ORDER),
    (settings::GROUPING_COMPARATOR, BYTE_ORDER),
    (settings::INPUT_FORMAT, None),
    (settings::PATH_FILTER, None),
    ("mapreduce.input.fileinputformat.inputdir", None),
    ("mapreduce.output.textoutputformat.separator", TAB),
    ("stream.map.input", Some("text")),
    ("stream.map.input.ignoreKey", Some("true")),
    ("stream.map.output", Some("text")),
    ("stream.reduce.input", Some("text")),
    ("stream.reduce.input.field.separator", TAB),
    ("stream.reduce.output", None),
    ("stream.stderr.reporter.prefix", Some("reporter:")),
    ("textinputformat.record.delimiter", None),
];

/// Who reads and writes the files of a Streaming job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Io {
    /// Direct on Hadoop, wherever the native client can reach the files.
    #[default]
    Auto,
    /// Java does, on any file system that Hadoop has.
    Streaming,
    /// The tasks do, which is faster.
    Direct,
}

impl fmt::Display for Io {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["auto", "streaming", "direct"][*self as usize])
    }
}

pub struct JobOptions {
    pub runner: Runner,
    pub io: Io,
    /// The `mrjoin` program, which the tasks run.
    pub program: PathBuf,
    pub reducers: Option<usize>,
    /// This machine's.
    pub resources: Resources,
    /// What each task's program may use.
    pub task_memory: usize,
    /// The user's `-D`, without those that have become fields here.
    pub(crate) settings: Settings,
    /// The class of the codec for the output's parts.
    pub(crate) codec_class: Option<String>,
}

impl JobOptions {
    /// `definitions` are `NAME=VALUE`. `memory` is the user's budget: for each task on Hadoop, and
    /// for the whole job in the harness.
    pub fn new(
        runner: Runner,
        definitions: &[String],
        resources: Resources,
        memory: Option<usize>,
    ) -> Result<Self> {
        let task_memory = match (runner, memory) {
            (_, None) => TASK_MEMORY,
            (Runner::Hadoop, Some(memory)) => memory,
            (_, Some(memory)) => memory / 2 / resources.threads,
        };
        let mut options = Self {
            runner,
            io: Io::Auto,
            program: "mrjoin".into(),
            reducers: None,
            resources,
            task_memory,
            settings: Settings::default(),
            codec_class: None,
        };
        let mut given = Settings::default();
        for definition in definitions {
            let shown = printable(definition);
            let Some((name, value)) =
                definition.split_once('=').filter(|(name, _)| !name.trim().is_empty())
            else {
                bail!("-D {shown} is not NAME=VALUE");
            };
            ensure!(
                !definition.contains(char::is_control),
                "-D {shown} holds a control character, which Hadoop cannot store"
            );
            given.set(name.trim(), value);
        }
        for (name, value) in given.iter() {
            let is_reserved = RESERVED.iter().any(|&(reserved, _)| reserved == name);
            let is_unsafe = GUARDS.iter().any(|guard| guard.name == name && !guard.allows(value));
            ensure!(
                !is_reserved && !is_unsafe,
                "-D {name} could change or drop the join's rows; leave it out"
            );
            if ![settings::REDUCERS, COMPRESS, CODEC].contains(&name) {
                options.settings.set(name, value);
            }
        }
        options.reducers = given
            .number::<std::num::NonZero<u16>>(settings::REDUCERS)?
            .map(|count| count.get().into());
        if given.flag(COMPRESS)? == Some(true) {
            options.codec_class = Some(given.get(CODEC).unwrap_or(GZIP_CLASS).trim().to_owned());
        }
        Ok(options)
    }

    /// Asks for compressed parts, unless a setting has.
    pub fn compress(&mut self, codec: Codec) {
        self.codec_class = self.codec_class.take().or(class_of(codec).map(String::from));
    }

    /// A setting from `-D`, or else from the cluster's configuration.
    pub(crate) fn setting(&self, name: &str) -> Option<&str> {
        let configured = || {
            mrjoin_store::hdfs::setting(name)
                .ok()
                .flatten()
                .filter(|_| self.runner == Runner::Hadoop)
        };
        self.settings.get(name).map(str::trim).or_else(configured)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(definition: &str) -> Result<JobOptions> {
        JobOptions::new(Runner::Sort, &[definition.into()], Resources::new(1 << 30, 1), None)
    }

    #[test]
    fn settings_that_would_lose_rows_are_refused_under_any_name() {
        assert!(options("mapreduce.map.failures.maxpercent=5").is_err());
        assert!(options("mapred.max.map.failures.percent=5").is_err());
        assert!(options("mapreduce.map.failures.maxpercent=0").is_ok());
        assert!(options("no-value").is_err());
        assert_eq!(options("mapred.reduce.tasks=3").unwrap().reducers, Some(3));
    }
}
