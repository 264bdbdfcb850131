//! The file that `mrjoin job` writes for the mappers and the reducer.

use mrjoin_rows::{Context, Result, bail, ensure};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::enrich::job::EnrichJob;
use crate::job::{JOB_VERSION, Job};

const NOT_A_JOB: &str = "not a job file; write one with `mrjoin job`";

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum JobFile {
    Join(Box<Job>),
    Enrich(Box<EnrichJob>),
}

/// What tells how to read the rest of a file.
#[derive(Deserialize)]
struct Outline {
    version: u32,
    lookups: Option<IgnoredAny>,
}

impl JobFile {
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let Outline { version, lookups } = serde_json::from_slice(json).context(NOT_A_JOB)?;
        ensure!(
            (1..=JOB_VERSION).contains(&version),
            "job file version {version} needs a newer mrjoin"
        );
        if lookups.is_none() {
            let job: Box<Job> = serde_json::from_slice(json).context(NOT_A_JOB)?;
            return job.check().map(|()| Self::Join(job));
        }
        let job: Box<EnrichJob> = serde_json::from_slice(json).context(NOT_A_JOB)?;
        job.check()?;
        ensure!(
            job.lookups.len() == 1,
            "the mappers do one look-up, not {}; run `mrjoin enrich`, or pipe one job into the next",
            job.lookups.len()
        );
        Ok(Self::Enrich(job))
    }

    /// Fails if it is an enrichment's.
    pub fn into_join(self) -> Result<Job> {
        let Self::Join(job) = self else { bail!("this is not the job file of a join") };
        Ok(*job)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a job has only string keys") + "\n"
    }
}
