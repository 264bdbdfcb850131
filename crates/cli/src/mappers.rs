//! `station-mapper` and `record-mapper`.

use crate::cli::signals;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser};

use super::exit;
use super::flags::layout::{self, LayoutFlags};
use super::flags::{KeyFlags, OutputFlags, RejectFlags, ResourceFlags};
use crate::filter::{self, DEFAULT_BUCKETS, MAX_BUCKETS, MapOptions};
use crate::{Error, ErrorKind, Result, Side, Sides};

/// Tags stations for a join: rows on stdin become `key TAB 0 TAB value` on stdout.
#[derive(Parser)]
#[command(name = "station-mapper", version, after_help = exit::CODES)]
#[command(before_help = "\
Examples:
  { station-mapper < stations.csv; record-mapper < records.csv; } | sort | join-reducer
  station-mapper --pack --delimiter ';' --key id < stations.csv")]
pub struct StationMapper {
    #[command(flatten)]
    flags: MapperFlags<false>,
}

/// Tags records for a join: rows on stdin become `key TAB 1 TAB row` on stdout.
/// With --stations it writes the joined rows at once.
#[derive(Parser)]
#[command(name = "record-mapper", version, after_help = exit::CODES)]
#[command(before_help = "\
Examples:
  { station-mapper < stations.csv; record-mapper < records.csv; } | sort | join-reducer
  zcat records.csv.gz | record-mapper --stations stations.csv --format csv")]
#[command(mut_group("shaping", |group| group.requires("stations").conflicts_with("job")))]
#[command(mut_group(layout::STATION_GROUP, |group| group.requires("stations")))]
pub struct RecordMapper {
    /// Join with these stations, with no shuffle: a file, a compressed file, a pipe or a directory
    #[arg(long, value_name = "PATH", conflicts_with = "pack")]
    stations: Option<PathBuf>,
    #[command(flatten)]
    flags: MapperFlags<true>,
    #[command(flatten)]
    output_options: OutputFlags,
}

#[derive(Args)]
struct MapperFlags<const SIDED: bool> {
    /// Send many rows in each line, hashed into N buckets; both mappers need the same N
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = DEFAULT_BUCKETS.to_string())]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_BUCKETS as i64))]
    pack: Option<u32>,
    /// Take the layout and join flags from a file that `mrjoin job` wrote
    #[arg(long, value_name = "FILE", conflicts_with_all = [layout::GROUP, "keying"])]
    job: Option<PathBuf>,
    #[command(flatten)]
    layout: LayoutFlags<SIDED>,
    #[command(flatten)]
    key_options: KeyFlags,
    #[command(flatten)]
    rejects: RejectFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

impl<const SIDED: bool> MapperFlags<SIDED> {
    fn options(&self) -> MapOptions {
        MapOptions {
            job_file: self.job.clone(),
            layouts: Sides::new(|side| self.layout.options(side)),
            key_options: self.key_options.options(),
            max_bad_rows: self.rejects.max_bad_rows,
            rejects: self.rejects.rejects.clone(),
            limits: self.resources.limits(),
        }
    }

    fn map(&self, side: Side) -> Result<Vec<String>> {
        let buckets = self.pack.map(|count| count as usize);
        telling_the_reducer(side, || filter::map(side, buckets, &self.options()))
    }
}

pub fn station_mapper() -> Result<Vec<String>> {
    let parsed = StationMapper::try_parse().unwrap_or_else(|usage| refuse(Side::Left, usage));
    parsed.flags.map(Side::Left)
}

pub fn record_mapper() -> Result<Vec<String>> {
    let RecordMapper { stations, flags, output_options } = RecordMapper::try_parse()
        .unwrap_or_else(|usage| {
            // With --stations no reducer follows, and a line for one would land among the joined rows.
            // Clap stops at the first mistake, which may come before that flag.
            if std::env::args_os().any(|arg| arg.as_encoded_bytes().starts_with(b"--stations")) {
                exit::with_usage(usage)
            }
            refuse(Side::Right, usage)
        });
    match stations {
        Some(stations) => filter::broadcast(&stations, &output_options.options(), &flags.options()),
        None => flags.map(Side::Right),
    }
}

pub fn commands() -> [clap::Command; 2] {
    [StationMapper::command(), RecordMapper::command()]
}

fn refuse(side: Side, usage: clap::Error) -> ! {
    if usage.use_stderr() && filter::is_unwatched() {
        let _ = filter::tell_reducer(side, &usage.to_string(), false);
    }
    exit::with_usage(usage)
}

/// Runs `map` so that an error, a panic or a signal also makes the reducer fail.
fn telling_the_reducer<T>(side: Side, map: impl FnOnce() -> Result<T>) -> Result<T> {
    if !filter::is_unwatched() {
        return map();
    }
    let _guard = signals::try_on_signal(move || {
        drop(filter::tell_reducer(side, "it was stopped by a signal", true))
    });
    let run = || signals::install().map_err(Into::into).and_then(|()| map());
    let outcome = panic::catch_unwind(AssertUnwindSafe(run))
        .unwrap_or_else(|_| Err(Error::new(ErrorKind::Invalid, "internal error")));
    if let Err(error) = &outcome
        && error.kind() != ErrorKind::ClosedPipe
    {
        let _ = filter::tell_reducer(side, &error.to_string(), false);
    }
    outcome
}
