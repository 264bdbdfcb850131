//! The files of one input, with the layout that the first of them shows.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use mrjoin_rows::Result;
use mrjoin_rows::strings::Text;
use mrjoin_store::stdio::refuse_reading;
use mrjoin_store::{Codec, InputFile, Location, Reader};
use serde::{Deserialize, Serialize};

use crate::partitions::Partitions;
use crate::split::Split;
use crate::text::blocks::Origin;
use crate::text::infer::{Inference, OtherNames};
use crate::text::layout::Layout;
use crate::text::open::TextStream;
use crate::text::options::{InferMode, LayoutOptions};
use crate::text::reorder::Rewriter;

/// Enough to hold a small look-up table whole.
pub const HEAD_BYTES: usize = 1 << 20;
/// What text usually grows by when it is decompressed.
const COMPRESSION_RATIO: u64 = 4;
/// How many files of one row are passed over in search of a fuller one.
const LONE_ROW_FILES: usize = 256;

pub struct Source {
    pub files: Vec<InputFile>,
    pub layout: Layout,
    /// The file that showed the layout.
    first: TextStream<'static>,
    /// The files before it have one row at most, and the pipes among them none.
    first_index: usize,
    /// Whether no other file has rows.
    is_only: bool,
    head: Vec<u8>,
    /// Absent if the layout was given.
    inference: Option<Inference>,
    /// Whether the head is a copy of the first rows, and not the start of a file that is being read.
    is_sampled: bool,
    /// Given if the files' sizes do not show it.
    estimate: Option<Estimate>,
}

/// A guess at an input's size once it is decompressed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub bytes: u64,
    pub rows: u64,
}

/// Turns the decompressed bytes of a split into rows of text.
pub(crate) trait ToText:
    Fn(Reader, Origin) -> Result<TextStream<'static>> + Clone + Send + 'static
{
}

impl<F: Fn(Reader, Origin) -> Result<TextStream<'static>> + Clone + Send + 'static> ToText for F {}

impl Source {
    pub(crate) fn infer(
        files: Vec<InputFile>,
        bytes_read: &Arc<AtomicU64>,
        decode: impl Fn(Reader, Origin) -> Result<TextStream<'static>>,
        options: &LayoutOptions,
        mode: InferMode,
    ) -> Result<Self> {
        let mut inference = None;
        let source = Self::open(files, bytes_read, &decode, &mut |first| {
            first.read_head(HEAD_BYTES)?;
            let found = options.infer(first, mode, &OtherNames::default())?;
            Ok(inference.insert(found).layout.clone())
        })?;
        Ok(Self { inference, ..source })
    }

    pub(crate) fn with_layout(
        files: Vec<InputFile>,
        bytes_read: &Arc<AtomicU64>,
        decode: impl ToText,
        layout: &Layout,
    ) -> Result<Self> {
        Self::open(files, bytes_read, &decode, &mut |_| Ok(layout.clone()))
    }

    /// For files that are not text, whose first rows are `head`. There is an `estimate` if they have more.
    pub fn of_sample(
        files: Vec<InputFile>,
        layout: Layout,
        head: Vec<u8>,
        estimate: Option<Estimate>,
    ) -> Result<Self> {
        refuse_reading(io::stdout(), "stdout", &files)?;
        let name = files.first().map_or(String::new(), |file| file.location.to_string());
        let first = TextStream::new(io::empty(), Origin::rows(name, 0), None)?;
        let is_only = estimate.is_none();
        Ok(Self {
            files,
            layout,
            first,
            first_index: 0,
            is_only,
            head,
            inference: None,
            is_sampled: true,
            estimate,
        })
    }

    /// Adds the columns of the `partitions` after the files' own.
    pub(crate) fn append_columns(&mut self, partitions: &Partitions) -> Result<()> {
        let layout = &mut self.layout;
        let width = layout.width.unwrap_or(0);
        let numbered =
            || (1..=width).map(|number| Text::from(&format!("column_{number}"))).collect();
        layout.given_names =
            Some([layout.names().unwrap_or_else(numbered), partitions.names.clone()].concat());
        layout.width = Some(width + partitions.names.len());
        self.first.folders = partitions.values_of(&self.first.origin().name);
        if let Some(rewriter) = Rewriter::new(layout, None, &self.first.folders)? {
            rewriter.rewrite(&std::mem::take(&mut self.head), &mut self.head);
        }
        Ok(())
    }

    /// Reads the layout off the file again, knowing the other side's first row.
    pub fn infer_again(&mut self, options: &LayoutOptions, other: &OtherNames) -> Result<()> {
        if !self.first.folders.is_empty() {
            return Ok(());
        }
        let inference = options.infer(&mut self.first, InferMode::FromSample, other)?;
        self.head = self.first.sample(&inference.layout)?.to_vec();
        self.layout = self.inference.insert(inference).layout.clone();
        Ok(())
    }

    /// Opens files until one shows the layout.
    fn open(
        files: Vec<InputFile>,
        bytes_read: &Arc<AtomicU64>,
        decode: &dyn Fn(Reader, Origin) -> Result<TextStream<'static>>,
        infer: &mut dyn FnMut(&mut TextStream) -> Result<Layout>,
    ) -> Result<Self> {
        refuse_reading(io::stdout(), "stdout", &files)?;
        // One row may be the header of a part with no data, so a fuller file is looked for.
        let (mut lone_rows, mut first_index) = (Vec::new(), 0);
        let mut open = |index: usize| {
            let mut opened = match files.get(index) {
                Some(file) => decode(
                    file.open_counted(Arc::clone(bytes_read))?,
                    Origin::file(&file.location),
                )?,
                None => TextStream::new(io::empty(), Origin::file("an empty directory"), None)?,
            };
            infer(&mut opened).map(|layout| (opened, layout))
        };
        let (mut first, layout) = loop {
            let (mut opened, layout) = open(first_index)?;
            let rows = layout.splitter()?.rows(opened.sample(&layout)?, 2).len();
            let is_last = first_index + 1 >= files.len();
            if layout.width.is_some() {
                let is_telling = rows + usize::from(layout.header.is_some()) > 1;
                let cannot_wait = is_last || files[first_index].size.is_none();
                if is_telling || cannot_wait || lone_rows.len() == LONE_ROW_FILES {
                    break (opened, layout);
                }
                lone_rows.push(first_index);
            } else if is_last {
                let Some(&index) = lone_rows.last() else { break (opened, layout) };
                first_index = index;
                break open(index)?;
            }
            first_index += 1;
        };
        let is_only = first_index + 1 >= files.len() && lone_rows.is_empty();
        first.read_head(HEAD_BYTES)?;
        let head = first.sample(&layout)?.to_vec();
        Ok(Self {
            files,
            layout,
            first,
            first_index,
            is_only,
            head,
            inference: None,
            is_sampled: false,
            estimate: None,
        })
    }

    /// The name of the file that showed the layout.
    pub fn name(&self) -> &str {
        &self.first.origin().name
    }

    pub fn inference(&self) -> Option<&Inference> {
        self.inference.as_ref()
    }

    /// The first data rows.
    pub fn head(&self) -> &[u8] {
        &self.head
    }

    /// Whether [`Self::head`] holds every row.
    pub fn is_all_in_head(&self) -> bool {
        self.first.is_complete() && self.is_only
    }

    /// None for a pipe that outlasts the head.
    pub fn estimate(&self) -> Option<Estimate> {
        if self.estimate.is_some() {
            return self.estimate;
        }
        let growth =
            |file: &InputFile| if file.codec == Codec::Plain { 1 } else { COMPRESSION_RATIO };
        let sizes = self.files.iter().map(|file| Some(file.size? * growth(file)));
        let head_bytes = self.head.len() as u64;
        let bytes = if self.is_all_in_head() {
            head_bytes
        } else {
            sizes.sum::<Option<u64>>()?.max(head_bytes)
        };
        let head_rows = memchr::memchr_iter(b'\n', &self.head).count().max(1);
        Some(Estimate {
            bytes,
            rows: (bytes as f64 * head_rows as f64 / head_bytes.max(1) as f64) as u64,
        })
    }

    /// All of the rows, in the order of the files.
    pub fn into_splits(self) -> Vec<Split> {
        if self.is_sampled {
            return self.files.iter().map(Split::whole).collect();
        }
        let (before, after) = self.files.split_at(self.first_index);
        // A pipe that was passed over is empty, and cannot be opened again.
        let mut splits: Vec<_> =
            before.iter().filter(|file| file.size.is_some()).map(Split::whole).collect();
        splits.push(Split::Peeked(self.first));
        splits.extend(after.iter().skip(1).map(Split::whole));
        splits
    }
}

/// Whether `files` are the parts of a job's output, and not one file that `location` names.
pub fn are_parts(location: &Location, files: &[InputFile]) -> bool {
    let name = location.path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b"part-") || !matches!(files, [only] if only.location.path == location.path)
}
