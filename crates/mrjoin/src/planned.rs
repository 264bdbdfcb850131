//! The steps that running and explaining a query share: opening its inputs, and planning it.

use std::ffi::OsStr;

use mrjoin_mapreduce::jobs::Submission;
use mrjoin_plan::open::OpenQuery;
use mrjoin_plan::plan::Plan;
use mrjoin_plan::planner::{self, Capacity};
use mrjoin_plan::query::{Query, Runner};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::{Result, ensure};
use mrjoin_store::{
    Access, Codec, Location, allow_long_windows, codec_of_parts, memory_beside_windows,
};

use crate::options::Options;

pub(crate) struct Planned {
    pub query: OpenQuery,
    pub plan: Plan,
    pub resources: Resources,
    /// Absent for a stream.
    pub output: Option<Location>,
    /// Absent for the local runner.
    pub submission: Option<Submission>,
}

impl Planned {
    /// `access` is what will be done with the `output`.
    pub fn new(
        query: &Query,
        output: Option<&OsStr>,
        access: Access,
        options: &Options,
    ) -> Result<Self> {
        let mut resources = options.resources();
        let job_options = options.for_jobs(&resources)?;
        allow_long_windows(resources.memory);
        let query = OpenQuery::new(query, output, options.runner, &resources.temp_dir)?;
        let output = output.map(|path| options.runner.locate(path, access)).transpose()?;
        let output = output.filter(|location| !location.is_standard_stream());

        let submission =
            job_options.map(|it| Submission::new(it, &query, output.as_ref())).transpose()?;
        let capacity = match &submission {
            Some(jobs) => jobs.capacity(query.tables.iter().map(|it| it.input.bytes()).sum())?,
            None => {
                resources.memory = memory_beside_windows(resources.memory);
                let parts = options.reducers.map(usize::from);
                Capacity {
                    memory: resources.memory,
                    parts,
                    writes_directory: parts.is_some(),
                    cluster: None,
                }
            }
        };
        let plan = planner::plan(&query, options.strategy, &capacity)?;
        let plan = Plan { compression: options.compression.unwrap_or_default(), ..plan };
        check_parquet(&plan, output.as_ref(), options)?;
        Ok(Self { query, plan, resources, output, submission })
    }
}

/// Fails on a request that fits only Parquet, or only text, and has the other.
fn check_parquet(plan: &Plan, output: Option<&Location>, options: &Options) -> Result<()> {
    if !plan.last().writes_parquet() {
        ensure!(options.compression.is_none(), Usage: "--compression is for Parquet; to compress text, end the name of -o with .gz, .bz2 or .zst");
        return Ok(());
    }
    ensure!(plan.last().output_options().is_some_and(|it| it.fill.is_empty()), Usage: "Parquet has nulls for what is missing; drop --fill");
    ensure!(output.is_none_or(|it| codec_of_parts(it) == Codec::Plain), Usage: "Parquet compresses its own columns; end the name with .parquet, and pass --compression");
    ensure!(output.is_some() || options.runner == Runner::Local, Usage: "the tasks' Parquet files cannot be one stream; name a directory with -o");
    Ok(())
}
