//! File formats: how each is inferred, split, scanned and written.
//!
//! A format is a module that implements [`format::Format`], and a line in the [`registry`].

pub mod filter;
pub mod format;
pub mod options;
pub mod prepared;
pub mod registry;
pub mod sinks;
pub mod source;
pub mod split;
pub mod text;
