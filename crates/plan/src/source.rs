//! One side's files, with their layout settled from the head of the first that shows it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use mrjoin_formats::text::blocks::{Block, Origin};
use mrjoin_formats::text::feed::TextInput;
use mrjoin_formats::text::infer::{Inference, OtherNames};
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::open::TextStream;
use mrjoin_formats::text::options::{InferMode, LayoutOptions};
use mrjoin_rows::resources::Resources;
use mrjoin_rows::{Result, ensure};
use mrjoin_store::stdio::refuse_reading;
use mrjoin_store::{Codec, InputFile, Location, Prefetch, Reader};
use serde::{Deserialize, Serialize};

/// Enough to hold a small look-up table whole.
const HEAD_BYTES: usize = 1 << 20;
/// What text usually grows by when it is decompressed.
const COMPRESSION_RATIO: u64 = 4;
/// How many files of one row are passed over in search of a fuller one.
const LONE_ROW_FILES: usize = 256;
const SPREAD_PIECES: u64 = 32;
const SPREAD_PIECE_BYTES: u64 = 32 << 10;

pub struct Source {
    pub inputs: Vec<InputFile>,
    pub layout: Layout,
    /// The input that settled the layout, kept open because a pipe cannot be read twice.
    first: TextStream<'static>,
    /// The inputs before it have one row at most, and the pipes among them none.
    first_index: usize,
    /// Whether no other input has rows.
    is_only: bool,
    head: Vec<u8>,
    /// Absent if the layout was not read off the file.
    survey: Option<Inference>,
    opener: Opener,
}

/// A guess at a side's size once it is decompressed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub bytes: u64,
    pub rows: u64,
}

/// Turns the contents of a file that is not plain rows, and its name, into rows.
pub type Decoder = fn(Reader, String) -> Result<TextStream<'static>>;

#[derive(Clone)]
struct Opener {
    decoder: Option<Decoder>,
    encoding: Option<String>,
    detects_utf16: bool,
    progress: Arc<AtomicU64>,
}

impl Opener {
    fn open(&self, input: &InputFile) -> Result<TextStream<'static>> {
        self.read(input, input.open_counted(Arc::clone(&self.progress))?)
    }

    fn read(&self, input: &InputFile, contents: Reader) -> Result<TextStream<'static>> {
        if let Some(decode) = self.decoder {
            return decode(contents, name_of(input));
        }
        let open = if self.detects_utf16 { TextStream::detecting_utf16 } else { TextStream::new };
        open(contents, Origin::file(name_of(input)), self.encoding.as_deref())
    }
}

impl Source {
    /// Stored bytes are added to `progress` as they are read.
    pub fn open(
        inputs: Vec<InputFile>,
        options: &LayoutOptions,
        unsaid: InferMode,
        progress: Arc<AtomicU64>,
    ) -> Result<Self> {
        let opener = Opener {
            decoder: None,
            encoding: options.encoding.clone(),
            detects_utf16: unsaid == InferMode::FromSample,
            progress,
        };
        let mut survey = None;
        let mut source = Self::open_with(inputs, opener, |first| {
            first.read_head(HEAD_BYTES)?;
            let found = options.infer(first, unsaid, &OtherNames::default())?;
            Ok(survey.insert(found).layout.clone())
        })?;
        source.survey = survey;
        // Tasks know only the layout, so what the first file's mark overruled holds for all.
        if source.layout.encoding.as_deref() == Some("utf-8") {
            source.opener.encoding.clone_from(&source.layout.encoding);
        }
        // A header shows whether each file has the same titles; data does not.
        ensure!(
            source.inputs.len() == 1
                || source.layout.header.is_some()
                || source.layout.skip == options.skip.unwrap_or(0),
            "{} starts with a title; pass --skip {} if every file does, or --skip 0 to read it as data",
            source.name(),
            source.layout.skip
        );
        Ok(source)
    }

    /// Reads the layout off the file again, knowing the other side's first row.
    pub(crate) fn survey_again(
        &mut self,
        options: &LayoutOptions,
        other: &OtherNames,
    ) -> Result<()> {
        let survey = options.infer(&mut self.first, InferMode::FromSample, other)?;
        self.head = self.first.sample(&survey.layout)?.to_vec();
        self.layout = self.survey.insert(survey).layout.clone();
        Ok(())
    }

    /// For a side whose layout a job file has settled.
    pub fn with_layout(
        inputs: Vec<InputFile>,
        layout: &Layout,
        progress: Arc<AtomicU64>,
    ) -> Result<Self> {
        let opener = Opener {
            decoder: None,
            encoding: layout.encoding.clone(),
            detects_utf16: true,
            progress,
        };
        Self::open_with(inputs, opener, |_| Ok(layout.clone()))
    }

    /// For a side that is stored in a form of its own, such as prepared parts.
    pub fn with_decoder(
        inputs: Vec<InputFile>,
        layout: &Layout,
        decoder: Decoder,
        progress: Arc<AtomicU64>,
    ) -> Result<Self> {
        let opener =
            Opener { decoder: Some(decoder), encoding: None, detects_utf16: false, progress };
        Self::open_with(inputs, opener, |_| Ok(layout.clone()))
    }

    fn open_with(
        inputs: Vec<InputFile>,
        opener: Opener,
        mut settle: impl FnMut(&mut TextStream) -> Result<Layout>,
    ) -> Result<Self> {
        refuse_reading(io::stdout(), "stdout", &inputs)?;
        // One row may be the header of a part with no data, so a fuller file is looked for.
        let (mut lone_rows, mut first_index) = (Vec::new(), 0);
        let mut open = |index: usize| {
            let mut opened = match inputs.get(index) {
                Some(input) => opener.open(input)?,
                None => TextStream::new(io::empty(), Origin::file("an empty directory"), None)?,
            };
            settle(&mut opened).map(|layout| (opened, layout))
        };
        let (mut first, layout) = loop {
            let (mut opened, layout) = open(first_index)?;
            let rows = layout.splitter()?.rows(opened.sample(&layout)?, 2).len();
            let is_last = first_index + 1 >= inputs.len();
            if layout.width.is_some() {
                let is_telling = rows + usize::from(layout.header.is_some()) > 1;
                let cannot_wait = is_last || inputs[first_index].size.is_none();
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
        let is_only = first_index + 1 >= inputs.len() && lone_rows.is_empty();
        first.read_head(HEAD_BYTES)?;
        let head = first.sample(&layout)?.to_vec();
        Ok(Self { inputs, layout, first, first_index, is_only, head, survey: None, opener })
    }

    /// The name of the input that settled the layout.
    pub fn name(&self) -> &str {
        &self.first.origin().name
    }

    pub fn survey(&self) -> Option<&Inference> {
        self.survey.as_ref()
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
        let growth =
            |input: &InputFile| if input.codec == Codec::Plain { 1 } else { COMPRESSION_RATIO };
        let sizes = self.inputs.iter().map(|input| Some(input.size? * growth(input)));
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

    /// Pieces of whole rows from all over the side, as far as its files can be read out of order.
    pub fn spread_sample(&self) -> Result<Vec<Vec<u8>>> {
        let files = self.inputs.iter().filter(|input| input.size.is_some());
        let total = files.clone().filter_map(|input| input.size).sum::<u64>();
        let is_dear = self.inputs.iter().any(|input| input.location.file_system.is_slow());
        if self.is_all_in_head() || total == 0 || is_dear {
            return Ok(vec![self.head.clone()]);
        }
        let (mut pieces, mut next_mark, mut passed) = (Vec::new(), 0, 0);
        for input in files {
            let size = input.size.unwrap_or(0);
            let can_split = input.is_splittable() && self.layout.encoding.is_none();
            let mut sampled = false;
            while next_mark < passed + size {
                let offset = if can_split { next_mark - passed } else { 0 };
                if can_split || !sampled {
                    pieces.extend(self.piece_at(input, offset)?);
                }
                sampled = true;
                next_mark += (total / SPREAD_PIECES).max(SPREAD_PIECE_BYTES);
            }
            passed += size;
        }
        Ok(pieces)
    }

    /// None where the offset falls among line breaks in quotes.
    fn piece_at(&self, input: &InputFile, offset: u64) -> Result<Option<Vec<u8>>> {
        let opened = match offset {
            0 => Opener { progress: Arc::default(), ..self.opener.clone() }.open(input)?,
            _ => TextStream::new(
                input.open_lines(offset..offset + SPREAD_PIECE_BYTES)?,
                Origin::split(&input.location, offset),
                None,
            )?,
        };
        let mut block = Block::default();
        let read =
            TextInput::of_one(&self.layout, opened).read(&mut block, SPREAD_PIECE_BYTES as usize);
        Ok(read.is_ok().then(|| block.rows.bytes().to_vec()))
    }

    pub fn into_feed(self, resources: &Resources) -> TextInput<'static> {
        let Self { mut inputs, layout, first, first_index, opener, .. } = self;
        let later = inputs.split_off(inputs.len().min(first_index + 1));
        inputs.truncate(first_index);
        inputs.retain(|input| input.size.is_some());
        let open_all = |inputs: Vec<InputFile>| {
            let (opener, progress) = (opener.clone(), Arc::clone(&opener.progress));
            let open = move |input: &InputFile, (): &()| input.open_counted(Arc::clone(&progress));
            let inputs = inputs.into_iter().map(|input| Ok((input, ())));
            let opened = Prefetch::new(resources.threads, resources.memory).open_all(inputs, open);
            opened.map(move |next| {
                next.and_then(|(input, (), contents)| opener.read(&input, contents))
            })
        };
        let opened = open_all(inputs).chain([Ok(first)]).chain(open_all(later));
        TextInput::new(&layout, opened)
    }
}

/// Whether `inputs` are the parts of a job's output, and not one file that `location` names.
pub fn are_parts(location: &Location, inputs: &[InputFile]) -> bool {
    let name = location.path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b"part-") || !matches!(inputs, [only] if only.location.path == location.path)
}

fn name_of(input: &InputFile) -> String {
    if input.location.is_standard_stream() {
        "stdin".to_owned()
    } else {
        input.location.to_string()
    }
}
