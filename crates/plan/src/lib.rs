//! The join on one machine: settling layouts, choosing a strategy and running it on all cores.

pub mod bind;
pub mod columns;
pub mod hints;
pub mod job;
mod key_types;
pub mod output;
pub mod pairing;
pub mod plan;
pub mod report;
pub mod run;
pub mod shim;
pub mod skew;
pub mod source;
mod spelling;
