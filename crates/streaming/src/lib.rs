//! Hadoop Streaming's contract, as a task or a runner meets it. Nothing here knows of joins.

pub mod args;
pub mod codecs;
pub mod counters;
mod grouping;
pub mod guards;
pub mod harness;
pub mod key_fields;
pub mod partition;
pub mod report;
pub mod settings;
pub mod task;
