//! The ways through the library.

use bstr::ByteSlice;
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
use mrjoin_plan::job_file::JobFile;
use mrjoin_plan::plan::Build;
use mrjoin_plan::stage::{HashStage, Share};
use mrjoin_rows::Result;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::sink::Sink;

use crate::oracle::tables::Case;

pub enum Sort {
    Bytes,
    /// By bytes, and then with these pairs of lines swapped.
    Disturbed(Vec<(usize, usize)>),
    /// Notices, stations, records: every key is interleaved with every other.
    ByTagOnly,
}

fn open(case: &Case, side: Side) -> Result<TextStream<'static>> {
    TextStream::new(std::io::Cursor::new(case.tables[side].file()), Origin::file(side), None)
}

fn job(case: &Case) -> Result<Job> {
    let layouts = Sides::try_new(|side| {
        case.tables[side].options().infer_layout(&mut open(case, side)?, InferMode::Default)
    })?;
    let job = Job::new(layouts, case.key_options.clone(), case.output_options.clone())?;
    JobFile::from_json(JobFile::Join(Box::new(job.clone())).to_json().as_bytes())
        .and_then(JobFile::into_join)
}

fn split(case: &Case, side: Side) -> Result<Vec<Split>> {
    Ok(vec![Split::Peeked(open(case, side)?)])
}

pub fn in_process(
    case: &Case,
    build: Build,
    sorted: bool,
    resources: &Resources,
) -> Result<(Vec<u8>, Counters)> {
    let (mut job, rejects) = (job(case)?, Rejects::uncollected(0));
    job.sorted = sorted;
    let memory = MemoryGrant { join: resources.memory, sort: resources.memory };
    let stage =
        HashStage { job: &job, build, is_broadcast: false, memory, expected_bytes: 1 << 22 };
    let mut output = Vec::new();
    let mut sink = StreamSink::whole(&mut output, BoundJob::new(&job)?.header());
    let (text, splits) = (TextFormat::default(), Sides::try_new(|side| split(case, side))?);
    let context = ScanContext::new(resources.clone(), &rejects);
    let stats =
        stage.run(Sides::new(|_| &text as _), splits, Share::default(), &mut sink, &context)?;
    sink.finish()?;
    Ok((output, stats.join.counters))
}

pub fn through_lines(
    case: &Case,
    buckets: Option<usize>,
    with_job: bool,
    sort: Sort,
    resources: &Resources,
) -> Result<(Vec<u8>, Counters)> {
    let (job, mut mapped, mut counters) = (job(case)?, Vec::new(), Counters::default());
    for side in Side::BOTH {
        let mapper = Mapper { input: BoundInput::of_job(&job, side)?, buckets, reducers: None };
        let rejects = Rejects::uncollected(0);
        let context = ScanContext::new(resources.clone(), &rejects);
        let scan = |spec: ScanSpec| TextFormat::default().scan(split(case, side)?, spec, &context);
        counters.sides[side] = mapper.run(scan, &mut mapped, rejects.limit(), resources)?;
    }
    assert!(!mapped.contains(&b'\r'));
    let mut lines: Vec<_> = mapped.lines_with_terminator().collect();
    lines.sort();
    match sort {
        Sort::Bytes => {}
        Sort::ByTagOnly => lines.sort_by_key(|line| (line.split_str("\t").nth(1), line.len())),
        Sort::Disturbed(swaps) => {
            let count = lines.len();
            swaps.iter().filter(|_| count > 0).for_each(|(a, b)| lines.swap(a % count, b % count));
        }
    }
    let reducer = Reducer {
        job: with_job.then_some(&job),
        output_options: case.output_options.clone(),
        is_task: false,
    };
    let mut output = Vec::new();
    counters += reducer.run(&lines.concat()[..], &mut output, resources)?.counters;
    Ok((output, counters))
}
