//! What a plan needs to know about one side.

use mrjoin_engine::memory::table_size;
use mrjoin_formats::text::encoding_for;
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::scan::Marks;
use mrjoin_plan::source::{Estimate, Source};
use mrjoin_rows::{Result, ensure};
use mrjoin_store::{Codec, InputFile};

use crate::prepared::Manifest;
use crate::ranges::Extent;

#[derive(Clone, Debug, Default)]
pub struct Dataset {
    /// What messages call it.
    pub name: String,
    pub inputs: Vec<InputFile>,
    /// About how many bytes its rows take, uncompressed.
    pub bytes: u64,
    /// About how many rows it has.
    pub rows: u64,
    /// Whether a cut at any LF leaves whole rows, as far as a sample shows.
    pub is_line_based: bool,
    pub manifest: Option<Manifest>,
}

impl Dataset {
    /// The size of a pipe's contents is taken to be what has been seen of it.
    pub fn new(name: String, source: &Source, manifest: Option<Manifest>) -> Self {
        let estimate =
            source.estimate().unwrap_or(Estimate { bytes: source.head().len() as u64, rows: 0 });
        let (bytes, rows) =
            manifest.as_ref().map_or((estimate.bytes, estimate.rows), |it| (it.bytes, it.rows));
        let mut marks = Marks::default();
        marks.scan(source.head(), &source.layout.dialect);
        let is_line_based = !marks.has_quoted_breaks && !is_utf16(&source.layout);
        Self { name, inputs: source.inputs.clone(), bytes, rows, is_line_based, manifest }
    }

    /// Fails unless a whole reading of a prepared dataset found as many rows as were written.
    pub fn check_rows(&self, rows_read: u64) -> Result<()> {
        let written = self.manifest.as_ref().map_or(rows_read, |manifest| manifest.rows);
        ensure!(
            rows_read == written,
            "{} holds {rows_read} rows, but its manifest says {written}: a part is truncated or was changed",
            self.name
        );
        Ok(())
    }

    pub fn estimate(&self) -> Estimate {
        Estimate { bytes: self.bytes, rows: self.rows }
    }

    /// The memory that a look-up table of it takes.
    pub(crate) fn table_bytes(&self) -> u64 {
        table_size(self.bytes, self.rows)
    }

    pub(crate) fn stored_bytes(&self) -> u64 {
        self.inputs.iter().filter_map(|input| input.size).sum()
    }

    pub(crate) fn extents(&self, may_split: bool) -> impl Iterator<Item = Extent> {
        let splits = may_split && self.is_line_based && self.manifest.is_none();
        let expansion = (self.bytes / self.stored_bytes().max(1)).max(1);
        self.inputs.iter().map(move |input| Extent {
            size: input.size.unwrap_or(0),
            splittable: splits && input.is_splittable(),
            expansion: if input.codec == Codec::Plain { 1 } else { expansion },
        })
    }
}

/// In UTF-16 the byte of an LF can be half of another character.
pub(crate) fn is_utf16(layout: &Layout) -> bool {
    let encoding = layout.encoding.as_deref().and_then(|label| encoding_for(label).ok());
    encoding.is_some_and(|encoding| encoding.name().starts_with("UTF-16"))
}
