//! `join-reducer`.

use std::path::PathBuf;

use clap::Parser;
use mrjoin_engine::counters::Counters;
use mrjoin_mapreduce::counters::report_counters;
use mrjoin_mapreduce::output::ThroughHadoop;
use mrjoin_mapreduce::reducer::Reducer;
use mrjoin_rows::Result;
use mrjoin_rows::units::counted;
use mrjoin_store::stdio::{Stdin, Stdout};
use mrjoin_streaming::task::Task;

use super::flags::{OutputFlags, ResourceFlags, read_job};
use super::stdio::{heartbeat, note};
use super::{exit, machine};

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

pub fn run() -> Result<()> {
    let flags =
        JoinReducer::try_parse().unwrap_or_else(|usage| crate::cli::exit::with_usage(usage));
    let (job, task) = (flags.job.as_deref().map(read_job).transpose()?, Task::checked()?);
    let output_options = job
        .as_ref()
        .map_or(flags.output_options.output_options(), |job| job.output_options.clone());
    let resources = flags.resources.or(machine::filter_resources(task.is_some()));
    let (stdin, stdout) = (Stdin::open()?, Stdout::open()?);
    let reducer = Reducer { job: job.as_ref(), output_options, is_task: task.is_some() };
    let Some(task) = task else {
        note_unmatched("join-reducer", reducer.run(stdin, stdout, &resources)?);
        return Ok(());
    };
    // Only the mappers know whether their lines have a third key field, and they check for it.
    let may_have_third = job.as_ref().is_none_or(|job| job.key_options.order_by.is_some());
    let has_third = may_have_third && task.setting("stream.num.map.output.key.fields") == Some("3");
    task.check_grouping(2 + usize::from(has_third))?;
    let _heartbeat = heartbeat(&stdin);
    report_counters(reducer.run(
        stdin,
        ThroughHadoop::new(stdout, &task, &reducer.output_options)?,
        &resources,
    )?);
    Ok(())
}

pub fn note_unmatched(program: &str, counters: Counters) {
    let (records, stations) = (counters.sides.right.unmatched, counters.sides.left.unmatched);
    if records + stations > 0 {
        note(format!(
            "{program}: unmatched: {} without a station, {} without a record; {} written",
            counted(records, "record"),
            counted(stations, "station"),
            counted(counters.rows_written, "row")
        ));
    }
}
