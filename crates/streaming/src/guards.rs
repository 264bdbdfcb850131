//! The settings under which Hadoop loses or garbles rows and still calls the job a success.
//!
//! A site can set them for every job, and `final` in a node's own files overrules the job. Only a
//! task sees the values that are in force, so each one checks them.

use mrjoin_rows::{Result, bail, ensure};

use crate::report;
use crate::settings::{INPUT_FORMAT, PATH_FILTER};
use crate::task::Task;

const EXIT_IS_FAILURE: &str = "stream.non.zero.exit.is.failure";
const IGNORE_KEY: &str = "stream.map.input.ignoreKey";

pub struct GuardedSetting {
    pub name: &'static str,
    /// Hadoop's own default, at which no row is lost.
    pub safe: &'static str,
    /// What any other value lets Hadoop do.
    harm: &'static str,
}

pub const GUARDS: [GuardedSetting; 7] = [
    GuardedSetting {
        name: "mapreduce.map.failures.maxpercent",
        safe: "0",
        harm: "drop the rows of a failed task",
    },
    GuardedSetting {
        name: "mapreduce.reduce.failures.maxpercent",
        safe: "0",
        harm: "drop the rows of a failed task",
    },
    GuardedSetting {
        name: "mapreduce.map.skip.maxrecords",
        safe: "0",
        harm: "skip rows after a failure",
    },
    GuardedSetting {
        name: "mapreduce.reduce.skip.maxgroups",
        safe: "0",
        harm: "skip keys after a failure",
    },
    GuardedSetting {
        name: "mapreduce.input.linerecordreader.line.maxlength",
        safe: "2147483647",
        harm: "drop long lines",
    },
    GuardedSetting {
        name: "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs",
        safe: "false",
        harm: "leave out an input's subfolders",
    },
    GuardedSetting {
        name: EXIT_IS_FAILURE,
        safe: "true",
        harm: "keep the partial output of a failed task",
    },
];

impl GuardedSetting {
    pub fn allows(&self, value: &str) -> bool {
        value.trim().eq_ignore_ascii_case(self.safe)
    }
}

impl Task {
    /// As [`Task::from_env`], but fails if the job's settings let Hadoop lose rows.
    pub fn checked() -> Result<Option<Self>> {
        let task = Self::from_env();
        if let Some(task) = &task {
            check_settings(task)?;
            if task.is_map() {
                check_map_input(task)?;
            }
        }
        Ok(task)
    }
}

/// Fails, naming the options to add, if the job's settings let Hadoop lose rows.
fn check_settings(task: &Task) -> Result<()> {
    let mut faults = Vec::new();
    for guard @ GuardedSetting { name, safe, harm } in &GUARDS {
        if let Some(value) = task.setting(name).filter(|value| !guard.allows(value)) {
            faults.push(format!("{name}={value:?} lets Hadoop {harm}: add -D {name}={safe}"));
        }
    }
    if let Some(class) = task.setting(PATH_FILTER) {
        faults.push(format!(
            "{PATH_FILTER}={class:?} lets Hadoop leave out files: remove it from the job and from \
             the site's files"
        ));
    }
    if faults.is_empty() {
        return Ok(());
    }
    let message = faults.join("; also, ")
        + ". A value that the site has marked final can be changed only in its files";
    if flag(task, EXIT_IS_FAILURE) == Some(false) {
        fail_without_an_exit_code(task, &message);
    }
    bail!(message)
}

/// Where exit codes are ignored, Streaming still fails a task that has too many counters.
fn fail_without_an_exit_code(task: &Task, message: &str) {
    // Streaming reads no more of stderr after the counter that is one too many.
    report::write_to_stderr(&format!("mrjoin: {message}\n"));
    let limit = task.setting("mapreduce.job.counters.max").and_then(|it| it.trim().parse().ok());
    for number in 0..=limit.unwrap_or(120u32) {
        report::counter(EXIT_IS_FAILURE, &number.to_string(), 1);
    }
}

/// Fails unless a mapper's stdin holds the input's rows and nothing else.
fn check_map_input(task: &Task) -> Result<()> {
    if let Some(kind) = task.setting("stream.map.input") {
        ensure!(
            kind.trim().eq_ignore_ascii_case("text"),
            "the job does not give its mappers lines of text: \
             remove -D stream.map.input={kind:?} and any -io"
        );
    }
    let class = task.setting(INPUT_FORMAT).map_or("TextInputFormat", str::trim);
    let format = class.rsplit('.').next().unwrap_or(class);
    ensure!(
        format != "KeyValueTextInputFormat",
        "KeyValueTextInputFormat adds a TAB to a line that has none, or with {IGNORE_KEY} drops \
         its first field: remove -inputformat"
    );
    let has_offsets =
        matches!(format, "TextInputFormat" | "NLineInputFormat" | "CombineTextInputFormat");
    match flag(task, IGNORE_KEY) {
        Some(true) => Ok(()),
        None if format == "TextInputFormat" => Ok(()),
        _ if has_offsets => bail!(
            "Hadoop puts each line's byte offset before it, which would be read as data: \
             add -D {IGNORE_KEY}=true before -input"
        ),
        Some(false) => Ok(()),
        None => bail!(
            "with {format:?}, Hadoop puts a key and a TAB before each row: add \
             -D {IGNORE_KEY}=true before -input, or =false if that key is the row's first field"
        ),
    }
}

/// A boolean setting. As in Hadoop, a word other than `true` or `false` counts as unset.
fn flag(task: &Task, name: &str) -> Option<bool> {
    task.setting(name)?.trim().to_ascii_lowercase().parse().ok()
}
