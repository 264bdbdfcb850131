//! `join-reducer`.

use std::path::PathBuf;

use clap::Parser;

use super::exit;
use super::flags::{OutputFlags, ResourceFlags};
use crate::{Result, filter};

/// Joins the sorted output of station-mapper and record-mapper, plain or packed.
#[derive(Parser)]
#[command(name = "join-reducer", version, after_help = exit::CODES)]
#[command(before_help = "\
Examples:
  { station-mapper < stations.csv; record-mapper < records.csv; } | sort | join-reducer
  { station-mapper --pack < stations.csv; record-mapper --pack < records.csv; } |
    LC_ALL=C sort | join-reducer --how full --format csv")]
pub struct JoinReducer {
    /// Take the join flags and both layouts from a file that `mrjoin job` wrote
    #[arg(long, value_name = "FILE", conflicts_with = "shaping")]
    job: Option<PathBuf>,
    #[command(flatten)]
    output_options: OutputFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

pub fn run() -> Result<Vec<String>> {
    let flags = JoinReducer::try_parse().unwrap_or_else(|usage| exit::with_usage(usage));
    filter::reduce(flags.job.as_deref(), &flags.output_options.options(), &flags.resources.limits())
}
