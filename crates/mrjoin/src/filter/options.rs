//! What a mapper is told.

use std::path::PathBuf;

use mrjoin_formats::options::KeyOptions;
use mrjoin_formats::text::options::LayoutOptions;
use mrjoin_rows::side::Sides;

use crate::options::Limits;

/// How a mapper reads its rows. It takes defaults for what is not said here, and infers nothing.
#[derive(Clone, Debug, Default)]
pub struct MapOptions {
    /// A [job file](crate::job_file), which takes the place of `layouts` and `key_options`.
    pub job_file: Option<PathBuf>,
    /// The layout of each side.
    pub layouts: Sides<LayoutOptions>,
    /// How keys match. Both mappers need the same.
    pub key_options: KeyOptions,
    /// How many malformed rows may be set aside. By default, the job file's number, or none.
    pub max_bad_rows: Option<u64>,
    /// A file to append malformed rows to.
    pub rejects: Option<PathBuf>,
    /// What it may use of this machine.
    pub limits: Limits,
}
