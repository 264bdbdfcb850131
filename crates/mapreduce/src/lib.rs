//! The join as Streaming jobs, on Hadoop or in the harness, and the merge join of prepared parts.
//!
//! A [`Goal`] and the [`Options`] become a plan: files to put in place, then a list of jobs. Both
//! runners run the same argument lists. Each job's commands are the three small binaries or
//! `mrjoin task`.

pub mod counters;
mod dataset;
mod gather;
mod hadoop;
pub mod in_process;
pub mod mapper;
mod merge;
mod options;
pub mod output;
mod plan;
pub mod prepared;
mod ranges;
pub mod reducer;
mod run;
mod script;
pub mod strategy;
pub mod task;
pub mod wire;

pub use dataset::Dataset;
pub use gather::{Finished, Sink};
pub use options::{Io, Options, Runner};
pub use plan::Goal;
pub use run::{Progress, run};
pub use script::{Explanation, explain};
