//! Joins tables on a key.

#[doc(hidden)]
#[path = "../../cli/src/lib.rs"]
pub mod cli;
