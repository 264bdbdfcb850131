//! Joins tables on a key: on this machine, or on Hadoop.
//!
//! A [`Query`] says what to join, an [`Output`] where the rows go, and [`Options`] how the work is
//! done. [`run`] does it and returns a [`Report`] that accounts for every row.
//!
//! ```
//! use mrjoin::{Input, JoinOptions, Options, Output, Query};
//!
//! let cities = Input::new("examples/cities.csv");
//! let weather = Input::new("examples/weather.csv");
//! let query = Query::join(cities, weather, JoinOptions::default());
//!
//! let mut csv = Vec::new();
//! let report = mrjoin::run(&query, Output::writer(&mut csv), &Options::default())?;
//! assert_eq!(csv.split_inclusive(|&byte| byte == b'\n').count() as u64, 1 + report.rows_written);
//! # Ok::<(), mrjoin::Error>(())
//! ```
//!
//! The library does not print, exit or handle signals. Failures are [`Error`]s with a
//! [kind](ErrorKind), and warnings go to the `log` crate. [`Options::cancel`] stops a run from
//! another thread, and [`Options::on_progress`] follows it.
//!
//! The default feature `cli` builds the four commands. A program that uses only the library can
//! turn it off.

#![warn(missing_docs)]

mod cgroup;
#[cfg(feature = "cli")]
#[doc(hidden)]
#[path = "../../cli/src/lib.rs"]
pub mod cli;
mod explain;
pub mod filter;
mod job_file;
pub mod layout;
mod machine;
mod options;
mod outputs;
mod planned;
mod run;
pub mod streaming;

pub use explain::{Explanation, explain};
pub use job_file::job_file;
pub use mrjoin_engine::enrich::Direction;
pub use mrjoin_formats::filter::Comparison;
pub use mrjoin_formats::options::{KeyOptions, OrderBy, OutputFormat};
pub use mrjoin_mapreduce::jobs::Io;
pub use mrjoin_plan::checks::{Checks, RowLimit};
pub use mrjoin_plan::condition::Condition;
pub use mrjoin_plan::enrich::query::{EnrichOptions, Lookup, RangeMatch};
pub use mrjoin_plan::plan::Strategy;
pub use mrjoin_plan::planner::DEFAULT_PARTITIONS;
pub use mrjoin_plan::progress::Progress;
pub use mrjoin_plan::query::{Input, JoinOptions, Operation, Query, Runner};
pub use mrjoin_plan::report::{InputReport, LookupReport, Outcome, Report};
pub use mrjoin_plan::selection::Selection;
pub use mrjoin_rows::cancel::Cancel;
pub use mrjoin_rows::counts::RowCounts;
pub use mrjoin_rows::side::{JoinKind, Side, Sides};
pub use mrjoin_rows::strings::{Text, printable};
pub use mrjoin_rows::{Context, Error, ErrorKind, Result};
pub use mrjoin_store::cleanup;
pub use mrjoin_warehouse::parquet::Compression;
pub use options::{Limits, OnProgress, Options};
pub use outputs::{Output, Target};
pub use run::run;

/// Runs the example in the manual as a test.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
