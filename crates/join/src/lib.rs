//! The join itself: keys, shuffle lines, the look-up table and output formats.
//!
//! Every route ends in the same three steps: [`parse`] turns rows into keys and finished output
//! cells, one side goes into a look-up table, and the other is matched against it. The [`engine`]
//! does that in process; the [`mapper`] and [`reducer`] put a shuffle in the middle.

pub mod counters;
pub mod engine;
mod format;
mod index;
pub mod job;
mod joiner;
mod late;
mod lookup;
pub mod mapper;
mod matcher;
mod narrow;
pub mod output;
pub mod parse;
mod partitions;
pub mod reducer;
pub mod rejects;
pub mod wire;
