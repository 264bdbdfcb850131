//! Flags and entry points of the four commands. They call only the library's public items.

pub mod driver;
pub mod exit;
mod flags;
pub mod mappers;
pub mod reducer;
mod signals;
mod stdio;
