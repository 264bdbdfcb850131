//! A query in the form that the mappers and the reducer take.

use std::env;

use mrjoin_formats::options::OutputFormat;
use mrjoin_plan::checks::Checks;
use mrjoin_plan::job_file::JobFile;
use mrjoin_plan::open::{Goal, OpenQuery};
use mrjoin_plan::query::{Operation, Query, Runner};
use mrjoin_rows::{Result, bail, ensure};

use crate::filter::WRITES_LINES;

/// The job file of a join, or of an enrichment with one look-up. It carries the options and both
/// layouts to the [filters](crate::filter).
pub fn job_file(query: &Query) -> Result<String> {
    let has_checks = match &query.operation {
        Operation::Join(_, options) => options.checks != Checks::default(),
        Operation::Enrich(_, options) => {
            ensure!(options.lookups.len() == 1, Usage: "the mappers do one look-up; run `mrjoin enrich`, or pipe one job into the next");
            options.lookups[0].max_unmatched.is_some()
        }
        Operation::Prepare(_) => false,
    };
    ensure!(!has_checks, Usage: "a job file cannot carry checks, as no one process sees all rows");
    // A mapper sees lines, and not the folders that they are from.
    let mut query = query.clone();
    query
        .operation
        .inputs_mut()
        .into_iter()
        .for_each(|input| input.layout.ignores_partitions = true);
    let open = OpenQuery::new(&query, None, Runner::Local, &env::temp_dir())?;
    for table in &open.tables {
        ensure!(table.input.format.typed().is_none(), Usage: "the mappers read only text, and {} has typed columns; run `mrjoin join` or `mrjoin enrich`", table.input.name);
    }
    match open.goal {
        Goal::Join(job, _) if job.output_options.format == OutputFormat::Parquet => {
            bail!(Usage: "{WRITES_LINES}")
        }
        Goal::Enrich(job) if job.format == OutputFormat::Parquet => bail!(Usage: "{WRITES_LINES}"),
        Goal::Join(job, _) => Ok(JobFile::Join(job).to_json()),
        Goal::Enrich(job) => Ok(JobFile::Enrich(job).to_json()),
        Goal::Prepare { .. } => bail!(Usage: "the preparing of a table has no job file"),
    }
}
