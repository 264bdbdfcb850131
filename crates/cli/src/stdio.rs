//! The commands' own words, on stdout and stderr.

use std::fmt::Display;
use std::io::{self, Write};

use crate::filter::Stdout;
use crate::{Context, Result};

pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    Stdout::open().write_all(text.as_ref()).context("cannot write to stdout")
}

/// Writes a line to stderr. Unlike `eprintln!`, it does not panic if the reader has gone.
pub fn note(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Has the library's warnings printed as they are.
pub fn print_warnings() {
    if log::set_logger(&Warnings).is_ok() {
        log::set_max_level(log::LevelFilter::Info);
    }
}

struct Warnings;

impl log::Log for Warnings {
    /// Other libraries' failures reach the user as our errors.
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("mrjoin")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            note(record.args());
        }
    }

    fn flush(&self) {}
}
