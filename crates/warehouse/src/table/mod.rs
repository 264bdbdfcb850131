//! Files of typed columns as one table of rows.
//!
//! The files line up by the names of their columns, and their folders add more. They are read in
//! pieces, several at a time on threads of their own. Only the columns in use are decoded,
//! and the others are left empty.

mod piece;
mod survey;

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mrjoin_formats::format::{Format, ScanContext};
use mrjoin_formats::partitions::Partitions;
use mrjoin_formats::prune::Pruner;
use mrjoin_formats::source::{self, Estimate, Source};
use mrjoin_formats::split::{FileRange, Split};
use mrjoin_formats::text::dialect::Dialect;
use mrjoin_formats::text::input::TextInput;
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::open::TextStream;
use mrjoin_formats::text::options::{LayoutOptions, TypedFormat};
use mrjoin_formats::text::parse::ScanSpec;
use mrjoin_formats::text::scan::Marks;
use mrjoin_formats::text::scanner::scan_text;
use mrjoin_formats::types::CellType;
use mrjoin_rows::scan::Scanners;
use mrjoin_rows::strings::Text;
use mrjoin_rows::{Context, Result, ensure};
use mrjoin_store::{InputFile, Prefetch};
use serde::{Deserialize, Serialize};

pub(crate) use self::piece::Piece;

const HEAD_BYTES: u64 = source::HEAD_BYTES as u64;
/// A smaller piece takes less time to decode than a thread takes to start.
const LEAST_BYTES_FOR_A_THREAD: u64 = 32 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TypedTable {
    pub format: TypedFormat,
    /// What the files call their columns.
    names: Vec<Text>,
    /// The types of those, and then of the partitions.
    pub(crate) types: Vec<CellType>,
    /// For each of the files' columns, whether every file declares that it has no nulls.
    required: Vec<bool>,
    partitions: Partitions,
    /// Whether the user has listed the members of JSON objects that are columns.
    is_closed: bool,
}

impl TypedTable {
    pub(crate) fn new(format: TypedFormat, partitions: Partitions) -> Self {
        Self {
            format,
            names: Vec::new(),
            types: Vec::new(),
            required: Vec::new(),
            partitions,
            is_closed: false,
        }
    }

    pub fn is_required(&self, column: usize) -> bool {
        self.required.get(column) == Some(&true)
    }

    /// The first rows, and how many there are. `is_whole` if there are no others.
    fn head(&self, files: &[InputFile]) -> Result<(Vec<u8>, u64, bool)> {
        let (mut head, table) = (Vec::new(), Arc::new(self.clone()));
        let used: Arc<[bool]> = self.types.iter().map(is_supported).collect();
        let ranges = files.iter().map(FileRange::whole);
        for piece in ranges.flat_map(|range| Piece::all(&table, range, None)) {
            piece?.rows(&used, 0)?.take(HEAD_BYTES - head.len() as u64).read_to_end(&mut head)?;
            if head.len() as u64 == HEAD_BYTES {
                break;
            }
        }
        let (is_whole, marks) =
            ((head.len() as u64) < HEAD_BYTES, Marks::of(&head, &Dialect::default()));
        head.truncate(marks.last_row_end(head.len()).map_or(0, |last| last + 1));
        Ok((head, marks.rows().count() as u64, is_whole))
    }
}

fn is_supported(cell_type: &CellType) -> bool {
    match cell_type {
        CellType::Unsupported(_) => false,
        CellType::List(item) => is_supported(item),
        CellType::Map(key, value) => is_supported(key) && is_supported(value),
        CellType::Struct(fields) => fields.iter().all(|(_, it)| is_supported(it)),
        _ => true,
    }
}

impl Format for TypedTable {
    fn infer(
        &mut self,
        files: Vec<InputFile>,
        options: &LayoutOptions,
        _: &Arc<AtomicU64>,
    ) -> Result<Source> {
        let rows = self.survey(&files, options)?;
        let name = files.first().map_or(String::new(), |file| file.location.to_string());
        let names = options.names.clone().unwrap_or(self.names.clone());
        ensure!(
            names.len() == self.names.len(),
            "{name}: --names has {} names for {} columns",
            names.len(),
            self.names.len()
        );
        ensure!(
            !self.types.is_empty(),
            "{name} has no columns; did the command that wrote it fail?"
        );
        let mut layout = Layout {
            given_names: Some([names, self.partitions.names.clone()].concat()),
            width: Some(self.types.len()),
            types: Some(self.types.clone()),
            nulls: options.nulls.clone(),
            is_text: true,
            ..Layout::default()
        };
        layout.apply_choices(options).context(name)?;
        let (head, head_rows, is_whole) = self.head(&files)?;
        let row_bytes = (head.len() as u64).checked_div(head_rows).unwrap_or(HEAD_BYTES);
        let stored: u64 = files.iter().filter_map(|file| file.size).sum();
        let rows = rows.unwrap_or(stored * 3 / row_bytes).max(head_rows);
        Source::of_sample(
            files,
            layout,
            head,
            (!is_whole).then_some(Estimate { bytes: rows.saturating_mul(row_bytes), rows }),
        )
    }

    fn can_split(&self, file: &InputFile) -> bool {
        self.format != TypedFormat::Avro && file.is_splittable()
    }

    fn scan<'a>(
        &self,
        splits: Vec<Split>,
        spec: ScanSpec,
        context: &ScanContext<'a>,
    ) -> Result<Scanners<'a>> {
        let (table, used) = (Arc::new(self.clone()), Arc::<[bool]>::from(spec.used_columns()));
        let (mut sampled, mut ranges, mut pruner) = (Vec::new(), Vec::new(), Pruner::new(&spec)?);
        for split in splits {
            match split {
                Split::Range(range) => ranges
                    .extend(pruner.keeps_partition(&self.partitions, &range.name).then_some(range)),
                Split::Peeked(head) => sampled.push(Ok(head)),
                Split::Stream(_, origin) => mrjoin_rows::bail!(
                    "{} is no text, so Java cannot read it for a task",
                    origin.name
                ),
            }
        }
        let pieces =
            ranges.into_iter().flat_map(move |range| Piece::all(&table, range, Some(&mut pruner)));
        let (resources, bytes_read) = (&context.resources, Arc::clone(&context.bytes_read));
        let memory = resources.memory / 16 / resources.threads;
        let is_large = |piece: &Piece| piece.stored_bytes() >= LEAST_BYTES_FOR_A_THREAD;
        let opened = Prefetch::new(resources.threads, resources.memory).open_all(
            pieces,
            is_large,
            move |piece| piece.rows(&used, memory),
        );
        let streams = opened.map(move |opened| {
            let (piece, rows) = opened?;
            bytes_read.fetch_add(piece.stored_bytes(), Ordering::Relaxed);
            TextStream::new(rows, piece.origin(), None)
        });
        scan_text(
            TextInput::new(spec.layout, sampled.into_iter().chain(streams)),
            spec,
            context.rejects,
            resources,
        )
    }
}
