//! Everything that a task knows.

use mrjoin_plan::plan::Stage;
use mrjoin_rows::{Context, Result};
use mrjoin_store::url::Url;
use mrjoin_store::{Location, through_shell};
use mrjoin_streaming::task::Task;

use super::spec::TaskSpec;

pub(super) struct Setting {
    pub spec: TaskSpec,
    pub task: Task,
}

impl Setting {
    pub fn stage(&self) -> &Stage {
        &self.spec.plan.stages[self.spec.stage]
    }

    pub fn locate(&self, url: &str) -> Result<Location> {
        match Url::parse(url) {
            Some(url) if self.spec.through_shell.contains(&url.prefix()) => through_shell(url),
            _ => mrjoin_store::locate(url.as_ref()),
        }
    }

    /// A name that starts with `prefix`, and that no other task of the job gives a file.
    pub fn own_name(&self, prefix: &str) -> Result<String> {
        Ok(format!(
            "{prefix}{}{:05}",
            if self.task.is_map() { "" } else { "r-" },
            self.partition()?
        ))
    }

    pub fn partition(&self) -> Result<usize> {
        let number = self.task.setting("mapreduce.task.partition").and_then(|it| it.parse().ok());
        number.context("Hadoop did not give this task a number")
    }
}
