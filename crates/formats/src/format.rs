//! What the rest of the program needs from a file format.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use mrjoin_rows::Result;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::scan::Scanners;
use mrjoin_store::InputFile;

use crate::source::Source;
use crate::split::Split;
use crate::text::options::LayoutOptions;
use crate::text::parse::ScanSpec;
use crate::text::rejects::Rejects;

/// A way of storing rows in files.
pub trait Format {
    /// Reads the start of `files` to find their layout, as far as `options` leave it open. The
    /// stored bytes that it reads are added to `bytes_read`.
    fn infer(
        &mut self,
        files: Vec<InputFile>,
        options: &LayoutOptions,
        bytes_read: &Arc<AtomicU64>,
    ) -> Result<Source>;

    /// Whether tasks can share `file` among them, each reading a range of its bytes.
    fn can_split(&self, file: &InputFile) -> bool;

    /// A scanner for each thread, which together give the rows of `splits` in their order.
    fn scan<'a>(
        &self,
        splits: Vec<Split>,
        spec: ScanSpec,
        context: &ScanContext<'a>,
    ) -> Result<Scanners<'a>>;
}

/// What the scans of one run share.
#[derive(Clone)]
pub struct ScanContext<'a> {
    pub resources: Resources,
    pub rejects: &'a Rejects<'a>,
    /// The stored bytes that have been read so far.
    pub bytes_read: Arc<AtomicU64>,
}

impl<'a> ScanContext<'a> {
    pub fn new(resources: Resources, rejects: &'a Rejects<'a>) -> Self {
        Self { resources, rejects, bytes_read: Arc::default() }
    }
}
