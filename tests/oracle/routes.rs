//! The ways through the library.

use bstr::ByteSlice;
use mrjoin_engine::counters::Counters;
use mrjoin_engine::outlet::Destination;
use mrjoin_engine::sort::{SortSpec, whole};
use mrjoin_formats::text::blocks::Origin;
use mrjoin_formats::text::feed::TextInput;
use mrjoin_formats::text::open::TextStream;
use mrjoin_formats::text::options::InferMode;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_mapreduce::mapper::Mapper;
use mrjoin_mapreduce::reducer::Reducer;
use mrjoin_plan::job::Job;
use mrjoin_plan::output::Headed;
use mrjoin_plan::shim::{Holding, Loaded};
use mrjoin_rows::Result;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};

use crate::oracle::tables::Case;

pub enum Sort {
    Bytes,
    /// By bytes, and then with these pairs of lines swapped.
    Disturbed(Vec<(usize, usize)>),
    /// Notices, stations, records: every key is interleaved with every other.
    ByTagOnly,
}

fn open(case: &Case, side: Side) -> Result<TextStream<'static>> {
    TextStream::new(std::io::Cursor::new(case.tables[side].file()), Origin::file(side), None, false)
}

fn job(case: &Case) -> Result<Job> {
    let layouts = Sides::try_new(|side| {
        case.tables[side].options().settle(&mut open(case, side)?, InferMode::Default)
    })?;
    let job = Job::new(layouts, case.key_options.clone(), case.output_options.clone())?;
    Job::from_json(job.to_json().as_bytes())
}

fn feed(case: &Case, job: &Job, side: Side) -> Result<TextInput<'static>> {
    Ok(TextInput::of_one(&job.layouts[side], open(case, side)?))
}

pub fn in_process(
    case: &Case,
    holding: Holding,
    sorted: bool,
    resources: &Resources,
) -> Result<(Vec<u8>, Counters)> {
    let (job, rejects) = (job(case)?, Rejects::uncollected(0));
    let mut output = Headed::new(Vec::new(), &job)?;
    output.write_header()?;
    let engine = Loaded::load(&job, holding, feed(case, &job, holding.side)?, &rejects, resources)?;
    let streamed = feed(case, &job, holding.side.other())?;
    let findings = if sorted {
        let sample = engine.sample_keys(4)?;
        let arrangement = SortSpec { parts: None, sorted, sample, expected_bytes: 1 << 22 };
        engine.complete_arranged(streamed, arrangement, resources, whole(&mut output))?
    } else {
        engine.complete(streamed, &Destination::stream(&mut output))?
    };
    Ok((output.into_inner(), findings.counters))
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
        let mapper = Mapper::for_job(&job, side, buckets, None);
        counters += mapper.run(
            feed(case, &job, side)?,
            &mut mapped,
            &Rejects::uncollected(0),
            resources,
        )?;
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
    counters += reducer.run(&lines.concat()[..], &mut output, resources)?;
    Ok((output, counters))
}
