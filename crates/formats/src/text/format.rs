//! Delimited and fixed-width text as a [`Format`].

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use mrjoin_rows::scan::Scanners;
use mrjoin_rows::{Context, Result, ensure};
use mrjoin_store::{InputFile, Prefetch};
use serde::{Deserialize, Serialize};

use super::blocks::Origin;
use super::decode;
use super::dialect::Shape;
use super::input::TextInput;
use super::layout::Layout;
use super::open::TextStream;
use super::options::{InferMode, LayoutOptions};
use super::parse::ScanSpec;
use super::scan::Marks;
use super::scanner::scan_text;
use super::select::matching;
use crate::format::{Format, ScanContext};
use crate::partitions::Partitions;
use crate::prune::Pruner;
use crate::source::{Source, ToText};
use crate::split::{FileRange, Split};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TextFormat {
    /// The encoding of the files that have no byte-order mark.
    pub encoding: Option<String>,
    /// Whether a cut at any LF leaves whole rows, as far as a sample shows.
    is_line_based: bool,
    pub partitions: Partitions,
}

impl TextFormat {
    /// For files whose folders add these columns.
    pub fn in_folders(partitions: Partitions) -> Self {
        Self { partitions, ..Self::default() }
    }

    /// Like [`Format::infer`], for a caller that may want defaults in place of guesses.
    pub fn infer_as(
        &mut self,
        mode: InferMode,
        files: Vec<InputFile>,
        options: &LayoutOptions,
        bytes_read: &Arc<AtomicU64>,
    ) -> Result<Source> {
        self.encoding.clone_from(&options.encoding);
        let open = if mode == InferMode::FromSample {
            TextStream::detecting_utf16
        } else {
            TextStream::new
        };
        let decode = |bytes, origin| open(bytes, origin, options.encoding.as_deref());
        let source = Source::infer(files, bytes_read, decode, options, mode)?;
        let layout = &source.layout;
        // A byte-order mark has overruled the flag. A later split cannot see the mark, so this
        // must hold for every file.
        if layout.encoding.as_deref() == Some("utf-8") {
            self.encoding.clone_from(&layout.encoding);
        }
        // A header shows whether each file has the same titles; data does not.
        ensure!(
            source.files.len() == 1
                || layout.header.is_some()
                || layout.skip == options.skip.unwrap_or(0),
            "{} starts with a title; pass --skip {} if every file does, or --skip 0 to read it as data",
            source.name(),
            layout.skip
        );
        let marks = Marks::of(source.head(), &layout.dialect);
        self.is_line_based = !marks.has_quoted_breaks && !is_utf16(layout);
        Ok(source)
    }

    /// For files whose layout a job file gives.
    pub fn open_as(
        &mut self,
        layout: &Layout,
        files: Vec<InputFile>,
        bytes_read: &Arc<AtomicU64>,
    ) -> Result<Source> {
        self.encoding.clone_from(&layout.encoding);
        Source::with_layout(files, bytes_read, self.decoder(), layout)
    }

    /// Whether Hadoop, which cuts at any LF, may cut the files.
    pub fn is_line_based(&self) -> bool {
        self.is_line_based
    }

    fn decoder(&self) -> impl ToText + use<> {
        let format = Arc::new(self.clone());
        move |bytes, origin| {
            let mut stream =
                TextStream::detecting_utf16(bytes, origin, format.encoding.as_deref())?;
            stream.folders = format.partitions.values_of(&stream.origin().name);
            Ok(stream)
        }
    }
}

impl Format for TextFormat {
    fn infer(
        &mut self,
        files: Vec<InputFile>,
        options: &LayoutOptions,
        bytes_read: &Arc<AtomicU64>,
    ) -> Result<Source> {
        if self.partitions.names.is_empty() || matches!(options.shape, Some(Shape::Fixed(_))) {
            self.partitions = Partitions::default();
            return self.infer_as(InferMode::FromSample, files, options, bytes_read);
        }
        // The flags may name folders, so the files are first read without them.
        let names_a_column = options
            .header_names()
            .iter()
            .any(|name| matching(&self.partitions.names, name).is_empty());
        let header = options.header.or(names_a_column.then_some(true));
        let own = LayoutOptions {
            key: None,
            columns: None,
            order_column: None,
            key_kinds: None,
            date_format: None,
            header,
            ..options.clone()
        };
        let mut source = self.infer_as(InferMode::FromSample, files.clone(), &own, bytes_read)?;
        self.partitions =
            std::mem::take(&mut self.partitions).beside(&source.layout.names().unwrap_or_default());
        if source.layout.width.is_none() || self.partitions.names.is_empty() {
            self.partitions = Partitions::default();
            return self.infer_as(InferMode::FromSample, files, options, bytes_read);
        }
        source.append_columns(&self.partitions)?;
        source.layout.apply_choices(options).context(source.name().to_owned())?;
        Ok(source)
    }

    fn can_split(&self, file: &InputFile) -> bool {
        self.is_line_based && file.is_splittable()
    }

    fn scan<'a>(
        &self,
        mut splits: Vec<Split>,
        spec: ScanSpec,
        context: &ScanContext<'a>,
    ) -> Result<Scanners<'a>> {
        let mut pruner = Pruner::new(&spec)?;
        // Java insists that its stream is read to the end, and a sample's rows are not of one file.
        splits.retain(|split| match split {
            Split::Range(range) => pruner.keeps_partition(&self.partitions, &range.name),
            Split::Stream(..) | Split::Peeked(_) => true,
        });
        scan_decoded(splits, self.decoder(), spec, context)
    }
}

/// In UTF-16 the byte of an LF can be half of another character.
pub fn is_utf16(layout: &Layout) -> bool {
    layout.source_encoding().is_ok_and(|encoding| encoding.is_some_and(decode::is_utf16))
}

type Streams = Box<dyn Iterator<Item = Result<TextStream<'static>>> + Send>;

/// Scans the text that `decode` makes of each split's bytes.
pub(crate) fn scan_decoded<'a>(
    splits: Vec<Split>,
    decode: impl ToText,
    spec: ScanSpec,
    context: &ScanContext<'a>,
) -> Result<Scanners<'a>> {
    let (mut streams, mut ranges) = (Vec::<Streams>::new(), Vec::new());
    for split in splits {
        let stream = match split {
            Split::Range(range) => {
                ranges.push(range);
                continue;
            }
            Split::Stream(bytes, origin) => decode(bytes, origin),
            Split::Peeked(stream) => Ok(stream),
        };
        streams.push(open_ranges(std::mem::take(&mut ranges), decode.clone(), context));
        streams.push(Box::new(std::iter::once(stream)));
    }
    streams.push(open_ranges(ranges, decode, context));
    let input = TextInput::new(spec.layout, streams.into_iter().flatten());
    scan_text(input, spec, context.rejects, &context.resources)
}

/// Opens the ranges one at a time, apart from compressed files, which start on threads of their own.
fn open_ranges(ranges: Vec<FileRange>, decode: impl ToText, context: &ScanContext) -> Streams {
    let bytes_read = Arc::clone(&context.bytes_read);
    let open = move |range: &FileRange| match range.is_whole() {
        true => range.file.open_counted(Arc::clone(&bytes_read)),
        false => range.file.open_lines(range.range.clone()),
    };
    let prefetch = Prefetch::new(context.resources.threads, context.resources.memory);
    Box::new(
        prefetch
            .open_all(ranges.into_iter().map(Ok), |range| Prefetch::suits(&range.file), open)
            .map(move |opened| {
                let (range, bytes) = opened?;
                if range.is_whole() {
                    decode(bytes, Origin::file(range.name))
                } else {
                    decode(bytes, Origin::split(range.name, range.range.start))
                }
            }),
    )
}
