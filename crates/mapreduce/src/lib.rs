//! The join as MapReduce: shuffle lines, the mapper and the reducer, and a plan as Streaming jobs.
//!
//! [`jobs`] turns each stage of a plan into the arguments of one Streaming job, which Hadoop or the
//! harness runs. The mapper and the reducer of every such job are the [`task`] command.

pub mod counters;
pub mod jobs;
pub mod mapper;
pub mod output;
pub mod reducer;
pub mod task;
pub mod wire;
