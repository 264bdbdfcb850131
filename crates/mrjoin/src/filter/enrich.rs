//! The filters under the job file of an enrichment. Its one look-up table is the stations, and its
//! main table the records.

use mrjoin_engine::counters::{Counters, JoinStats};
use mrjoin_formats::format::ScanContext;
use mrjoin_formats::split::Split;
use mrjoin_formats::text::format::TextFormat;
use mrjoin_formats::text::open::TextStream;
use mrjoin_formats::text::rejects::Rejects;
use mrjoin_mapreduce::mapper::{DEFAULT_BUCKETS, map_for_lookup};
use mrjoin_mapreduce::reducer::receive;
use mrjoin_mapreduce::wire::Seal;
use mrjoin_plan::enrich::bind::BoundEnrichment;
use mrjoin_plan::enrich::job::EnrichJob;
use mrjoin_plan::stage::{EnrichStage, Share, Work, place};
use mrjoin_rows::Result;
use mrjoin_rows::side::Side;
use mrjoin_rows::units::counted;
use mrjoin_store::stdio::{Stdin, Stdout};

use super::surroundings::{Filter, table_of};

pub(super) fn map(
    filter: &Filter,
    job: &EnrichJob,
    (side, rows): (Side, TextStream<'static>),
    buckets: Option<usize>,
    context: &ScanContext,
) -> Result<Vec<String>> {
    let share = Share {
        splits: [(table_of(side), vec![Split::Peeked(rows)])].into(),
        place: filter.task.as_ref().map_or(Vec::new(), |task| place(0, task.split_start())),
        ..Share::default()
    };
    let text = TextFormat::default();
    let stage = EnrichStage::of_job(job, &text, context.resources.memory);
    let shuffle = (buckets.unwrap_or(DEFAULT_BUCKETS), filter.task.is_some());
    let stats = map_for_lookup(&stage, (side, share), shuffle, Stdout::open(), context)?;
    Ok(filter.conclude(as_counters(&stats), context.rejects))
}

/// `splits` are those of each table.
pub(super) fn broadcast(
    filter: &Filter,
    stage: &EnrichStage,
    splits: [Vec<Split>; 2],
    context: &ScanContext,
) -> Result<Vec<String>> {
    let splits = splits.into_iter().enumerate().collect();
    write_rows(
        filter,
        stage,
        Work::All,
        Share { splits, is_first: filter.is_first(), ..Share::default() },
        context,
    )
}

pub(super) fn reduce(filter: &Filter, job: &EnrichJob) -> Result<Vec<String>> {
    let (stdin, text, rejects) =
        (Stdin::open()?, TextFormat::default(), Rejects::past_the_mappers());
    filter.task.iter().try_for_each(|task| task.check_grouping(2))?;
    let _heartbeat = filter.heartbeat(&stdin);
    let work =
        Work::Reduce(0..1, receive(stdin, Seal::of(job), filter.task.is_some(), &filter.resources));
    let stage = EnrichStage::of_job(job, &text, filter.resources.memory);
    write_rows(
        filter,
        &stage,
        work,
        Share::default(),
        &ScanContext::new(filter.resources.clone(), &rejects),
    )
}

fn write_rows(
    filter: &Filter,
    stage: &EnrichStage,
    work: Work,
    share: Share,
    context: &ScanContext,
) -> Result<Vec<String>> {
    let mut sink = filter
        .sink(BoundEnrichment::new(stage.job)?.header.bytes(), &stage.job.output_options())?;
    let counters = as_counters(&stage.run(work, share, &mut *sink, context)?);
    sink.finish()?;
    let mut notes = filter.conclude(counters, context.rejects);
    if let (None, unmatched @ 1..) = (&filter.task, counters.sides.right.unmatched) {
        let (unmatched, written) =
            (counted(unmatched, "record"), counted(counters.rows_written, "row"));
        notes.push(format!("unmatched: {unmatched} without a station; {written} written"));
    }
    Ok(notes)
}

fn as_counters(stats: &JoinStats) -> Counters {
    let (mut counters, lookup) = (stats.counters, &stats.lookups[0]);
    counters.sides.left = lookup.table;
    (counters.sides.right.matched, counters.sides.right.unmatched) =
        (lookup.matched, lookup.unmatched);
    counters
}
