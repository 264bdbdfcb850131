//! A table as a query names it.

use std::ffi::OsString;

use mrjoin_formats::text::options::LayoutOptions;
use mrjoin_formats::text::select::Selector;

/// A table to read.
#[derive(Clone, Debug)]
pub struct Input {
    /// A file, a directory, a glob, a URL, or `-` for stdin.
    pub path: OsString,
    /// What is known of its layout. The rest is inferred.
    pub layout: LayoutOptions,
}

impl Input {
    /// A table whose whole layout is to be inferred.
    pub fn new(path: impl Into<OsString>) -> Self {
        Self { path: path.into(), layout: LayoutOptions::default() }
    }

    /// Names the key's columns as `--key` does: `id`, `year,month` or `2-4`.
    pub fn with_key(mut self, columns: &str) -> Self {
        self.layout.key = Some(Selector(columns.into()));
        self
    }
}
