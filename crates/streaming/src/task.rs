//! What a running task can learn about its job from the environment.

use std::collections::HashMap;
use std::env;

use crate::settings::{self, REDUCERS};

const IS_MAP: &str = "mapreduce.task.ismap";

#[derive(Clone, Debug)]
pub struct Task {
    variables: HashMap<String, String>,
}

impl Task {
    /// The task that this process runs as, or `None` outside Hadoop and the harness.
    pub fn from_env() -> Option<Self> {
        let text = |os: std::ffi::OsString| os.to_string_lossy().into_owned();
        Self::from_variables(env::vars_os().map(|(name, value)| (text(name), text(value))))
    }

    /// As [`Task::from_env`], for a given environment.
    pub fn from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Option<Self> {
        let task = Self { variables: variables.into_iter().collect() };
        // Any one will do: people set these by hand to try a task's behaviour in a shell.
        let marks = [IS_MAP, "mapreduce.task.id", "mapreduce.map.input.file", REDUCERS];
        marks.iter().any(|name| task.setting(name).is_some()).then_some(task)
    }

    /// A job setting, by its current or deprecated name.
    pub fn setting(&self, dotted_name: &str) -> Option<&str> {
        settings::names(dotted_name)
            .find_map(|name| self.variables.get(&settings::variable_name(name)))
            .map(String::as_str)
    }

    /// The split's file as a qualified path, such as `hdfs://host/dir/name` or `file:/dir/name`.
    pub fn input_file(&self) -> Option<&str> {
        self.setting("mapreduce.map.input.file")
    }

    /// The split's byte offset in its file.
    pub fn split_start(&self) -> u64 {
        self.number("mapreduce.map.input.start").unwrap_or(0)
    }

    pub fn reducers(&self) -> usize {
        self.number(REDUCERS).unwrap_or(1)
    }

    pub fn is_map(&self) -> bool {
        self.setting(IS_MAP).map_or(self.input_file().is_some(), |value| value == "true")
    }

    pub(crate) fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.setting(name)?.trim().parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(pairs: &[(&str, &str)]) -> Option<Task> {
        Task::from_variables(
            pairs.iter().map(|(name, value)| (settings::variable_name(name), value.to_string())),
        )
    }

    #[test]
    fn reads_deprecated_names() {
        assert!(task(&[("PATH", "/bin")]).is_none());
        let task = task(&[("map.input.file", "file:/a"), ("map.input.start", "12")]).unwrap();
        assert_eq!((task.input_file(), task.split_start()), (Some("file:/a"), 12));
        assert!(task.is_map());
    }
}
