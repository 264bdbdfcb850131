//! Prepared datasets: equally partitioned, key-sorted parts and a manifest.
//!
//! A part's lines are `key TAB row`, with the shuffle's escapes. The row is whole, so one dataset
//! serves as either side of any join. docs/strategies.md describes the format.

mod lines;
mod manifest;
mod reader;

pub(crate) use lines::{write_lines, write_parts};
pub use manifest::Manifest;
pub(crate) use manifest::{keying_job, part_file};
pub use reader::open_rows;
pub(crate) use reader::{Bound, KeyHash, PartReader, Placement};
