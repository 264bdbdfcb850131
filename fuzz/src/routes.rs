//! The ways from two files to joined rows.

use std::io::{self, Write};

use bstr::{BString, ByteSlice};
use mrjoin_engine::counters::Counters;
use mrjoin_engine::memory::MemoryGrant;
use mrjoin_formats::format::{Format, ScanContext};
use mrjoin_formats::sinks::StreamSink;
use mrjoin_formats::split::Split;
use mrjoin_formats::text::blocks::Origin;
use mrjoin_formats::text::format::TextFormat;
use mrjoin_formats::text::open::TextStream;
use mrjoin_formats::text::options::InferMode;
use mrjoin_formats::text::parse::ScanSpec;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_mapreduce::mapper::Mapper;
use mrjoin_mapreduce::reducer::Reducer;
use mrjoin_plan::bind::{BoundInput, BoundJob};
use mrjoin_plan::job::Job;
use mrjoin_plan::plan::Build;
use mrjoin_plan::stage::{HashStage, Share};
use mrjoin_rows::Result;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::sink::Sink;

use crate::flags::{Flags, roomy};

/// Equal keys and wide layouts multiply a small input. Beyond this, writing fails on every route.
const OUTPUT_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Output(Vec<u8>);

impl Output {
    /// The order of rows is no part of the result.
    pub fn sorted_lines(&self) -> Vec<BString> {
        let mut lines: Vec<_> = self.0.split_str("\n").map(BString::from).collect();
        lines.sort();
        lines
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > OUTPUT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub type Joined = Result<(Output, Counters)>;

pub struct Join<'a> {
    pub job: Job,
    files: Sides<&'a [u8]>,
}

impl<'a> Join<'a> {
    pub fn settle(flags: &Flags, files: Sides<&'a [u8]>) -> Result<Self> {
        if let Some(job) = flags.job.clone() {
            return Ok(Self { job, files });
        }
        let unsaid = if flags.detects { InferMode::FromSample } else { InferMode::Default };
        let layouts = Sides::try_new(|side| {
            let (options, origin) = (&flags.layouts[side], Origin::file(side));
            let encoding = options.encoding.as_deref();
            let open = if flags.detects { TextStream::detecting_utf16 } else { TextStream::new };
            options.infer_layout(&mut open(files[side], origin, encoding)?, unsaid)
        })?;
        let mut job = Job::new(layouts, flags.key_options.clone(), flags.output_options.clone())?;
        job.max_bad_rows = flags.max_bad_rows;
        Ok(Self { job, files })
    }

    fn split(&self, side: Side) -> Result<Vec<Split>> {
        let (file, encoding) =
            (io::Cursor::new(self.files[side].to_vec()), &self.job.layouts[side].encoding);
        Ok(vec![Split::Peeked(TextStream::new(file, Origin::file(side), encoding.as_deref())?)])
    }

    pub fn in_process(&self, side: Side, partitioned: bool, resources: &Resources) -> Joined {
        let rejects = Rejects::uncollected(self.job.max_bad_rows);
        let build = Build { side, expected_bytes: Some(0), partitioned };
        let memory = MemoryGrant { join: resources.memory, sort: resources.memory };
        let stage =
            HashStage { job: &self.job, build, is_broadcast: false, memory, expected_bytes: 0 };
        let mut output = Output::default();
        let mut sink = StreamSink::whole(&mut output, BoundJob::new(&self.job)?.header());
        let (text, splits) = (TextFormat::default(), Sides::try_new(|side| self.split(side))?);
        let context = ScanContext::new(resources.clone(), &rejects);
        let stats =
            stage.run(Sides::new(|_| &text as _), splits, Share::default(), &mut sink, &context)?;
        sink.finish()?;
        Ok((output, stats.join.counters))
    }

    /// Both mappers' lines, sorted.
    pub fn map(
        &self,
        buckets: Option<usize>,
        resources: &Resources,
    ) -> Result<(Vec<u8>, Counters)> {
        let (mut mapped, mut counters) = (Vec::new(), Counters::default());
        for side in Side::BOTH {
            let rejects = Rejects::uncollected(self.job.max_bad_rows);
            let mapper =
                Mapper { input: BoundInput::of_job(&self.job, side)?, buckets, reducers: None };
            let context = ScanContext::new(resources.clone(), &rejects);
            let scan =
                |spec: ScanSpec| TextFormat::default().scan(self.split(side)?, spec, &context);
            counters.sides[side] = mapper.run(scan, &mut mapped, rejects.limit(), resources)?;
        }
        assert!(!mapped.contains(&b'\r'), "Hadoop would end a line at this CR");
        let mut lines: Vec<_> = mapped.lines_with_terminator().collect();
        lines.sort();
        Ok((lines.concat(), counters))
    }

    /// Whether any station's plain line has a value.
    pub fn has_values(&self) -> bool {
        let is_filled = |line: &[u8]| match line.split_once_str("\t") {
            Some((_, rest)) => matches!(rest, [b'0', b'\t', _, ..]),
            None => false,
        };
        self.map(None, &roomy()).is_ok_and(|(lines, _)| lines.lines().any(is_filled))
    }

    /// Unless `has_job`, the reducer knows only what the lines tell it.
    pub fn through_lines(
        &self,
        buckets: Option<usize>,
        has_job: bool,
        resources: &Resources,
    ) -> Joined {
        let (lines, mut counters) = self.map(buckets, resources)?;
        let output_options = self.job.output_options.clone();
        let mut output = Output::default();
        let reducer = Reducer { job: has_job.then_some(&self.job), output_options, is_task: false };
        counters += reducer.run(&lines[..], &mut output, resources)?.counters;
        Ok((output, counters))
    }
}
