//! Flags and entry points of the four commands.

mod cgroup;
pub mod driver;
pub mod exit;
mod flags;
mod machine;
pub mod mappers;
pub mod reducer;
mod signals;
mod stdio;
