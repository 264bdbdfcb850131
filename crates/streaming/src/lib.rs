//! Hadoop Streaming's contract, as a task or a runner meets it. Nothing here knows of joins.

pub mod args;
pub mod counters;
pub mod guards;
pub mod harness;
pub mod key_fields;
pub mod partition;
pub mod report;
pub mod settings;
pub mod task;
