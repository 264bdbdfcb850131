//! Prepared datasets: equally partitioned, key-sorted parts and a manifest.
//!
//! A part's lines are `key TAB row`, with the shuffle's escapes. The row is whole, so one dataset
//! serves as either side of any join. docs/strategies.md describes the format.

mod lines;
mod manifest;
mod reader;

pub use lines::{PartLines, push_lines};
pub use manifest::{Manifest, part_file, part_files};
pub use reader::{Bound, KeyHash, PartReader, Placement, all_rows};

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use mrjoin_rows::Result;
use mrjoin_rows::scan::Scanners;
use mrjoin_store::InputFile;

use crate::format::{Format, ScanContext};
use crate::source::Source;
use crate::split::Split;
use crate::text::format::scan_decoded;
use crate::text::options::LayoutOptions;
use crate::text::parse::ScanSpec;

impl Format for Manifest {
    fn infer(
        &mut self,
        files: Vec<InputFile>,
        options: &LayoutOptions,
        bytes_read: &Arc<AtomicU64>,
    ) -> Result<Source> {
        Source::with_layout(files, bytes_read, all_rows, &self.layout_for(options)?)
    }

    fn can_split(&self, _: &InputFile) -> bool {
        false
    }

    fn scan<'a>(
        &self,
        splits: Vec<Split>,
        spec: ScanSpec,
        context: &ScanContext<'a>,
    ) -> Result<Scanners<'a>> {
        scan_decoded(splits, all_rows, spec, context)
    }
}
