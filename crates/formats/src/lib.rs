//! File formats: how each is inferred, split, scanned and written.
//!
//! A format is a module that implements [`format::Format`], and a line in the registry of the
//! `warehouse` crate, which has the formats that need large libraries.

pub mod calendar;
pub mod filter;
pub mod format;
pub mod options;
pub mod partitions;
pub mod prepared;
pub mod prune;
pub mod sinks;
pub mod source;
pub mod split;
pub mod text;
pub mod types;
